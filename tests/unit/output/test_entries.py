import pytest
from drawn_app import AppRecordingBuilder

from testcam import manifest
from testcam.manifest import Cause, Chapter, Step
from testcam.output.report import timeline_items
from testcam.output.report.entries import split_title
from testcam.output.report.videos import ReportVideo


@pytest.mark.parametrize(
    ("suite", "separator", "name"),
    [
        ("", "", "parses std::vector"),
        ("", "", "std::vector is parsed"),
        ("", "", "reads a.txt with std::ifstream"),
        ("a.spec.js › types", " › ", "parses std::vector"),
        ("tests/t.py::TestCart", "::", "test_pay[a::b › c]"),
        ("t.py", "::", "test_long" + "x" * 100_000),
    ],
    ids=lambda text: text[:20],
)
def test_a_title_is_split_only_after_its_suite(suite, separator, name):
    assert split_title(suite + separator + name) == (suite, name)


def test_steps_and_causes_get_times_in_the_clip():
    steps = [
        Step("Too early", 1.0, id=1),
        Step("Buy", 2.0, heading=True, id=2),
        Step("Click", 2.0, clip_s=0, id=3, clip_result_s=0.988),
        Step("Expect", 2.1, failed=True, clip_s=0.99, id=4, clip_result_s=3),
    ]
    causes = [
        Cause("request", "503 /pay", 2.11, before_s=1, clip_s=0.5, step=3),
        Cause("request", "404 /a.ico", 2.05, before_s=2, common=True, step=3),
        Cause("console", "old", 1.5, before_s=9, step=1),
    ]
    clip = ReportVideo(0, "a.mp4", None, None, (2, 2), [0, 500, 1000, 3000])
    items = timeline_items.build_clip_items(
        Chapter("t", "failed", 1, steps=steps, causes=causes), clip
    )
    assert [(item.text, item.video_t, item.display_t) for item in items] == [
        ("Too early", None, None),
        ("old", None, None),
        ("Buy", 0, 0),
        ("Click", 0, 0.988),
        ("404 /a.ico", 0.988, 0.988),
        ("503 /pay", 0.5, 0.5),
        ("Expect", 1, 3),
    ]


def test_a_step_outside_the_clip_links_to_its_result_in_the_recording():
    steps = [Step("Has a frame", 1.0, id=1, result_s=1.4), Step("Has none", 1.5, id=2)]
    clip = ReportVideo(0, "a.mp4", None, None, (2, 2), [0, 500])
    items = timeline_items.build_clip_items(Chapter("t", "failed", 1, steps=steps), clip)
    assert [item.recording_t for item in items] == [1.4, None]


def test_a_cause_keeps_its_order_among_steps_that_share_one_frame(tmp_path):
    builder = (
        AppRecordingBuilder(tmp_path)
        .add_screen()
        .advance_time(0.5)
        .add_mark("start", "t")
        .add_step("Go")
        .add_cause("404 /a.ico")
    )
    builder.advance_time(0.02).add_step("Click").add_step("Expect").advance_time(0.5).add_mark(
        "end", "t", "failed", "No"
    )
    (chapter,) = manifest.load_manifest(builder.render_run(1).directory).recordings[0].chapters
    for item in (*chapter.steps, *chapter.causes):
        item.t_s = chapter.start_s
    assert [item.text for item in timeline_items.build_untimed_items(chapter)] == [
        "Go",
        "404 /a.ico",
        "Click",
        "Expect",
    ]
