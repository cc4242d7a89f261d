"""Complete runs compared with a baseline: their manifests, clips and comments."""

import json
import os
import random
import shutil

import numpy as np
import pytest
from drawn_app import AppRecordingBuilder
from PIL import Image
from support import COLORS, FIXTURES

from testcam import manifest
from testcam.comparison.baseline import index
from testcam.comparison.baseline.reader import BadBaselineError, open_baseline
from testcam.geometry import Box
from testcam.github import markdown
from testcam.github.run_summary import ArtifactLinks, summarize_manifest
from testcam.render.queue import RenderQueue
from testcam.session.recovery import render_run
from testcam.storage.records import RecordingHeader

SECRET_BOX = Box(400, 260, 201, 81)
OUTLINE_COLOR = 255, 84, 56


@pytest.fixture(scope="module")
def baseline_directory(tmp_path_factory):
    """The directory of a passing run with the tests "pays" and "other"."""
    builder = AppRecordingBuilder(tmp_path_factory.mktemp("base")).simulate_payment_test(
        causes=["404 /metrics/17"], patch="purple"
    )
    return builder.simulate_payment_test("other").render_run().directory


@pytest.fixture
def baseline_copy(baseline_directory, tmp_path):
    return shutil.copytree(baseline_directory, tmp_path / "copy")


def render_failing_run(directory, baseline, masked_boxes=(), **options):
    """Render a run in which "pays" fails, compared with the run directory `baseline`."""
    builder = AppRecordingBuilder(directory, baseline=str(baseline), **options)
    causes = ["503 /pay", "404 /metrics/18"]
    return builder.simulate_payment_test(
        is_paid=False, causes=causes, patch="purple", masked_boxes=masked_boxes
    ).render_run(1)


def count_color_pixels(pixels, color):
    return int((np.abs(np.asarray(pixels, int) - color).max(axis=2) < 24).sum())


def iter_comparison_frames(run):
    """Yield every frame of the comparison's clip, still and preview."""
    comparison = run.find_chapter("pays")["versus"]
    yield from (pixels for _, pixels in run.open_video(comparison["clip"]).iter_frames())
    for name in ("still", "preview"):
        with Image.open(run.directory / comparison[name]) as image:
            for frame_index in range(image.n_frames):
                image.seek(frame_index)
                yield np.asarray(image.convert("RGB"))


def render_comment(run):
    summary = summarize_manifest(
        manifest.load_manifest(run.directory), "key", "e2e", ArtifactLinks("https://gh/report")
    )
    return markdown.render_visible_text([summary], "")


def test_failure_gets_a_comparison_with_its_baseline_pass(baseline_directory, tmp_path):
    run = render_failing_run(tmp_path, baseline_directory)
    chapter = run.find_chapter("pays")
    assert (chapter["history"], chapter["versus"]["step"]) == ("passed-on-base", "Click button Pay")
    assert [(cause["text"], cause.get("in_pass")) for cause in chapter["causes"]] == [
        ("503 /pay", None),
        ("404 /metrics/18", True),
    ]
    assert (run.manifest["baseline"]["commit"], run.warnings) == ("abc1234def", {})
    clip = run.open_video(chapter["versus"]["clip"])
    first_frame, last_frame = clip.get_frame_at(0), clip.get_last_frame()
    assert clip.duration_s > 3.5 and first_frame.shape[0] > first_frame.shape[1]
    assert count_color_pixels(first_frame, COLORS["purple"]) > SECRET_BOX.area * 1.8
    split_y = len(last_frame) * 6 // 10
    assert (
        count_color_pixels(first_frame, OUTLINE_COLOR)
        < 20
        < min(count_color_pixels(panel, OUTLINE_COLOR) for panel in np.split(last_frame, [split_y]))
    )


def test_comparison_is_rendered_with_overlays_disabled(baseline_directory, tmp_path):
    run = render_failing_run(tmp_path, baseline_directory, overlays=False)
    assert (
        run.warnings == {}
        and count_color_pixels(next(iter_comparison_frames(run)), COLORS["purple"])
        > SECRET_BOX.area
    )


def test_immediate_cause_is_shown_after_the_click_that_triggered_it(tmp_path):
    builder = (
        AppRecordingBuilder(tmp_path)
        .advance_time(0.1)
        .add_mark("start", "pays")
        .add_step("Go to /")
        .add_screen()
        .advance_time(0.1)
    )
    builder.add_step("Click button Pay", (100, 250)).advance_time(-0.016).add_cause(
        "503 /pay"
    ).advance_time(0.6)
    chapter = (
        builder.add_mark("end", "pays", "failed", "Not paid").render_run(1).find_chapter("pays")
    )
    assert chapter["causes"][0]["clip_s"] > chapter["steps"][1]["clip_s"] + 0.4


def test_baseline_stores_no_titles_or_causes_as_plain_text(baseline_directory):
    stored_bytes = b"".join(
        path.read_bytes() for path in (baseline_directory / "baseline").iterdir()
    )
    assert [word for word in (b"pays", b"Click", b"metrics") if word in stored_bytes] == []


def test_flaky_test_is_compared_with_its_retry_without_a_baseline(tmp_path):
    builder = AppRecordingBuilder(tmp_path).simulate_payment_test(is_paid=False).advance_time(2)
    queue = RenderQueue(
        builder.run_directory, builder.run_directory, builder.run_info, is_unedited=False
    )
    while queue.run_step():
        pass
    run = builder.simulate_payment_test(attempt=2).render_run(queue=queue)
    comparison = run.find_chapter("pays")["versus"]
    assert (comparison["against"], comparison["step"]) == ("retry", "Click button Pay")
    assert "history" not in run.find_chapter("pays") and "[Beside the retry](" in render_comment(
        run
    )


def test_portrait_screens_without_steps_are_side_by_side_with_no_difference_reported(tmp_path):
    def render_portrait_run(last_color, exit_code, **options):
        builder = AppRecordingBuilder(tmp_path, **options)
        builder.size = 240, 480
        return (
            builder.add_frame("white")
            .advance_time(1)
            .add_frame(last_color)
            .advance_time(0.3)
            .render_run(exit_code)
        )

    result = render_portrait_run(
        "yellow", 1, baseline=str(render_portrait_run("blue", 0).directory)
    )
    (chapter,) = result.chapters
    assert chapter["history"] == "passed-on-base" and "step" not in chapter["versus"]
    left_panel, right_panel = np.array_split(
        result.open_video(chapter["versus"]["clip"]).get_last_frame(), 2, axis=1
    )
    assert (
        count_color_pixels(left_panel, COLORS["blue"])
        > 90_000
        < count_color_pixels(right_panel, COLORS["yellow"])
    )
    assert count_color_pixels(left_panel, OUTLINE_COLOR) < 20


def test_comparison_shows_a_note_if_the_last_frame_of_the_pass_may_be_missing(
    baseline_directory, tmp_path
):
    builder = AppRecordingBuilder(tmp_path, baseline=str(baseline_directory)).simulate_payment_test(
        patch="purple", status="failed"
    )
    run = builder.render_run(1)
    comparison = run.find_chapter("pays")["versus"]
    clip, note_color = run.open_video(comparison["clip"]), (255, 196, 71)
    assert "step" not in comparison and count_color_pixels(
        clip.get_frame_at(0), note_color
    ) == 0 < count_color_pixels(clip.get_last_frame(), note_color)


def test_current_mask_is_applied_to_the_baseline_frames(baseline_directory, tmp_path):
    run = render_failing_run(tmp_path, baseline_directory, mask=(SECRET_BOX,))
    assert run.find_chapter("pays")["versus"]["step"] == "Click button Pay"
    assert {
        count_color_pixels(pixels, COLORS["purple"]) for pixels in iter_comparison_frames(run)
    } == {0}


@pytest.mark.parametrize(
    "mask_options",
    [{"mask_selector": (".card",)}, {"masked_boxes": (SECRET_BOX,)}, {"window": "a"}],
)
def test_baseline_with_weaker_mask_settings_is_withheld(baseline_directory, tmp_path, mask_options):
    run = render_failing_run(tmp_path, baseline_directory, **mask_options)
    assert run.find_chapter("pays")["history"] == "passed-on-base" and [*run.warnings] == [
        "baseline-withheld"
    ]
    assert "versus" not in run.find_chapter("pays") and not [*run.directory.rglob("*versus*")]


def test_baseline_is_withheld_if_a_newly_masked_element_was_not_masked_in_it(tmp_path):
    baseline_directory = (
        AppRecordingBuilder(tmp_path)
        .simulate_payment_test(patch="purple", masked_boxes=(Box(20, 60, 90, 30),))
        .render_run()
        .directory
    )
    assert "versus" in render_failing_run(
        tmp_path, baseline_directory, masked_boxes=(Box(24, 64, 90, 30),)
    ).find_chapter("pays")
    run = render_failing_run(tmp_path, baseline_directory, masked_boxes=(Box(400, 120, 200, 80),))
    assert "versus" not in run.find_chapter("pays") and [*run.warnings] == ["baseline-withheld"]


def test_baseline_without_automatic_masks_is_withheld(tmp_path):
    run = render_failing_run(
        tmp_path,
        AppRecordingBuilder(tmp_path, auto_mask=False)
        .simulate_payment_test()
        .render_run()
        .directory,
    )
    assert "automatic masks" in run.warnings["baseline-withheld"]


def test_mask_passed_to_render_applies_to_the_baseline_of_the_new_run(tmp_path):
    original_directory = (
        AppRecordingBuilder(tmp_path, keep_take=True)
        .simulate_payment_test(patch="purple")
        .render_run()
        .directory
    )
    _, masked_directory = render_run(
        original_directory, {"mask": (SECRET_BOX,)}, has_cli_overrides=True
    )
    first_frame = next(iter_comparison_frames(render_failing_run(tmp_path, masked_directory)))
    assert count_color_pixels(first_frame[: len(first_frame) * 6 // 10], COLORS["purple"]) == 0


def test_baseline_with_only_a_video_is_aligned_at_the_end(baseline_copy, tmp_path):
    shutil.rmtree(baseline_copy / "baseline")
    run = render_failing_run(tmp_path, baseline_copy, auto_mask=False)
    assert "step" not in run.find_chapter("pays")["versus"]
    assert (
        count_color_pixels(next(iter_comparison_frames(run)), COLORS["purple"])
        > SECRET_BOX.area * 1.8
    )
    warning = render_failing_run(tmp_path, baseline_copy).warnings["baseline-withheld"]
    assert "it is not known whether it had automatic masks" in warning


def test_output_directory_resolves_to_its_only_run(baseline_copy, tmp_path):
    assert open_baseline(tmp_path).find_tests("pays")
    shutil.copytree(baseline_copy, tmp_path / "second")
    with pytest.raises(BadBaselineError, match="2 runs, so give --baseline the directory of one"):
        open_baseline(tmp_path)


def test_comment_reports_a_baseline_that_crashed_before_its_tests(tmp_path):
    text = render_comment(
        render_failing_run(
            tmp_path,
            AppRecordingBuilder(tmp_path).add_screen().advance_time(0.2).render_run(1).directory,
        )
    )
    assert "(it stopped early): 1 failing with no clear result there." in text


def test_run_of_format_1_provides_its_outcomes_and_last_frame(tmp_path):
    run = render_failing_run(tmp_path, FIXTURES / "run-v1-finished", auto_mask=False)
    assert count_color_pixels([*iter_comparison_frames(run)][-1], COLORS["green"]) > 200_000
    assert (run.find_chapter("pays")["history"], run.manifest["baseline"]["commit"]) == (
        "passed-on-base",
        "abc1234def",
    )


def test_passing_run_gets_clips_for_up_to_three_new_tests(baseline_directory, tmp_path):
    builder = AppRecordingBuilder(
        tmp_path, baseline=str(baseline_directory)
    ).simulate_payment_test()
    for title, color in zip("wxyz", ("green", "blue", "yellow", "red"), strict=True):
        builder.simulate_payment_test(title, patch=color)
    run = builder.render_run()
    assert [(chapter.get("history"), "clip" in chapter) for chapter in run.chapters] == [
        (None, False),
        *[("new-test", True)] * 3,
        ("new-test", False),
    ]
    chapters_html = (run.directory / "report.html").read_text().partition('id="chapters"')[2]
    assert run.warnings == {} and chapters_html.count(">new test<") == 4
    assert run.recording["preview"] == run.find_chapter("w")["preview"]
    clip = run.open_video(run.find_chapter("x")["clip"])
    assert (
        clip.duration_s > 2.5
        and count_color_pixels(clip.get_last_frame(), COLORS["blue"]) > SECRET_BOX.area * 0.9
    )
    text = render_comment(run)
    assert text.count("· new test") == 3 and "And 1 more new test." in text
    assert "`Click button Pay` → `Expect the status to have text`" in text


def test_comment_is_one_line_for_a_passing_run_without_new_tests(baseline_directory, tmp_path):
    run = (
        AppRecordingBuilder(tmp_path, baseline=str(baseline_directory))
        .simulate_payment_test()
        .render_run()
    )
    assert render_comment(run) == (
        "✅ Passed at abc1234: 1 passed · no new tests against the base at abc1234 · "
        "[Player](https://gh/report)"
    )
    assert not [*run.directory.rglob("*.webp")]


def test_comment_of_the_first_run_reports_that_there_is_no_baseline_yet(tmp_path):
    (tmp_path / "origin.json").write_text('{"branch": "main", "parts": [], "whole": false}')
    text = render_comment(
        AppRecordingBuilder(tmp_path, baseline=str(tmp_path)).simulate_payment_test().render_run()
    )
    assert text.count("There is no baseline yet. A run of this job on main saves one.") == 1
    assert "⚠️" not in text


def test_discarded_passing_run_still_writes_baseline_output(tmp_path):
    assert (
        not AppRecordingBuilder(tmp_path, keep="failures", baseline_output=str(tmp_path / "saved"))
        .simulate_payment_test()
        .render_run()
        .directory.exists()
    )
    ((shard, test),) = open_baseline(tmp_path / "saved").find_tests("pays")
    assert len(shard.pass_reader.load_snapshots(test, RecordingHeader("x11", "screen")).steps) == 2


@pytest.mark.parametrize(
    "interrupt_capture",
    [lambda builder: builder.writer.close("limit"), lambda builder: builder.simulate_stall(5)],
)
def test_pass_that_was_not_captured_has_no_snapshots(tmp_path, interrupt_capture):
    builder = (
        AppRecordingBuilder(tmp_path)
        .add_screen(status="Another test's")
        .advance_time(0.6)
        .add_mark("start", "pays")
    )
    interrupt_capture(builder)
    ((_, test),) = open_baseline(
        builder.advance_time(0.2).add_mark("end", "pays").render_run().directory
    ).find_tests("pays")
    assert (test.outcome, test.passes) == ("passed", [])


def test_new_failure_has_clip_priority_over_tests_that_failed_in_the_baseline(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("testcam.render.clip_planner.MAX_CLIPS", 1)
    baseline_directory = (
        AppRecordingBuilder(tmp_path)
        .simulate_payment_test("old", is_paid=False)
        .simulate_payment_test()
        .render_run(1)
        .directory
    )
    builder = (
        AppRecordingBuilder(tmp_path, baseline=str(baseline_directory))
        .simulate_payment_test("old", is_paid=False)
        .simulate_payment_test(is_paid=False)
    )
    run = builder.simulate_payment_test("added", is_paid=False).render_run(1)
    assert "versus" in run.find_chapter("pays")
    expected_order = [
        "`pays` · passed on the base",
        "`added` · new test",
        "<details>",
        "`old` · also fails",
    ]
    assert sorted(expected_order, key=render_comment(run).index) == expected_order


def test_image_size_limit_drops_snapshots_but_keeps_every_outcome(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "MAX_IMAGES_BYTES", 120_000)
    builder = AppRecordingBuilder(tmp_path)
    for number in range(12):
        builder.simulate_payment_test(f"test {number}", clock=str(number))
    directory = builder.render_run().directory
    shard_test_pairs = [
        open_baseline(directory).find_tests(f"test {number}")[0] for number in range(12)
    ]
    loaded_snapshots = [
        shard.pass_reader.load_snapshots(test, RecordingHeader("x11", "screen"))
        for shard, test in shard_test_pairs
    ]
    assert {test.outcome for _, test in shard_test_pairs} == {"passed"}
    assert [
        *dict.fromkeys(snapshots and len(snapshots.snapshots) for snapshots in loaded_snapshots)
    ] == [2, 1, None]
    assert (directory / "baseline" / "pictures").stat().st_size <= 120_000


@pytest.mark.parametrize(
    ("corrupt_baseline", "has_history"),
    [
        (shutil.rmtree, False),
        (lambda directory: os.truncate(directory / "baseline/pictures", 100), True),
        (lambda directory: os.truncate(directory / "baseline/pictures", 60_000_000), True),
        (
            lambda directory: [
                (directory / "baseline/pictures").unlink(),
                os.mkfifo(directory / "baseline/pictures"),
            ],
            True,
        ),
        (
            lambda directory: [
                os.truncate(directory / name, 70_000_000)
                for name in ("baseline/index.json", "manifest.json")
            ],
            False,
        ),
    ],
    ids=["missing", "truncated images", "oversized images", "FIFO", "oversized index"],
)
def test_invalid_baseline_gives_one_warning_and_keeps_the_clip(
    baseline_copy, tmp_path, corrupt_baseline, has_history
):
    corrupt_baseline(baseline_copy)
    run = render_failing_run(tmp_path, baseline_copy)
    chapter = run.find_chapter("pays")
    assert [*run.warnings] == ["bad-baseline"] and run.manifest["exit_code"] == 1
    assert ("clip" in chapter, "history" in chapter, "versus" in chapter) == (
        True,
        has_history,
        False,
    )


def test_baseline_of_another_version_is_rejected(baseline_copy):
    file = baseline_copy / "baseline" / "index.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99}))
    with pytest.raises(BadBaselineError, match="another version"):
        open_baseline(baseline_copy / "baseline")


def test_property_corrupted_baseline_is_rejected_or_gives_the_original_snapshots(baseline_copy):
    def load_snapshots():
        shard_test_pairs = open_baseline(baseline_copy / "baseline").find_tests("pays")
        return [
            shard.pass_reader.load_snapshots(test, RecordingHeader("x11", "screen"))
            for shard, test in shard_test_pairs
        ]

    rng, expected_snapshots, rejected_count = random.Random(1), load_snapshots(), 0
    for _ in range(300):
        file = baseline_copy / "baseline" / rng.choice(["index.json", "pictures"])
        original_bytes = file.read_bytes()
        offset = rng.randrange(len(original_bytes))
        file.write_bytes(
            original_bytes[:offset]
            + rng.choice([b"", b"9", b"-", b"\xff"])
            + original_bytes[offset + 1 :]
        )
        try:
            assert load_snapshots() in (expected_snapshots, [], [None])
        except BadBaselineError:
            rejected_count += 1
        file.write_bytes(original_bytes)
    assert rejected_count > 50


def test_baseline_option_accepts_a_relative_path_and_keeps_the_exit_code(cli_runner):
    cli_runner.run(["testcam", "mark", "pays", "--status", "passed"])
    relative_directory = cli_runner.find_latest_run_directory().relative_to(cli_runner.directory)
    script = "testcam mark pays --status failed; env | grep TESTCAM_BASELINE; exit 3"
    run = cli_runner.run(["sh", "-c", script], env={"TESTCAM_BASELINE": str(relative_directory)})
    assert (run.returncode, run.stdout, run.find_chapter("pays")["history"]) == (
        3,
        "",
        "passed-on-base",
    )
    assert "It passed in the baseline" in run.stderr
