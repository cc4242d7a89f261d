"""A run's verdict and warnings agree with what was recorded."""

import pytest
from recording_builder import RecordingBuilder

from testcam import manifest
from testcam.output.report.verdict import build_verdict


def get_verdict_label(run):
    return build_verdict(manifest.load_manifest(run.directory)).label


def build_one_test(directory, status):
    return (
        RecordingBuilder(directory)
        .add_mark("start", "a")
        .add_frame("red")
        .advance_time(1)
        .add_mark("end", "a", status)
    )


def test_the_verdict_is_passed_only_where_a_test_passed_and_none_failed(tmp_path):
    assert get_verdict_label(build_one_test(tmp_path, "passed").render_run()) == "Passed"
    for builder in (
        build_one_test(tmp_path, "failed"),
        build_one_test(tmp_path, "skipped"),
        RecordingBuilder(tmp_path),
    ):
        assert "Passed" not in get_verdict_label(builder.render_run())


def test_with_only_an_exit_status_the_clip_is_the_end_of_the_run(tmp_path):
    run = RecordingBuilder(tmp_path).add_frame("green").advance_time(1).render_run(3)
    (chapter,) = run.chapters
    assert (chapter["title"], chapter["estimated"]) == ("End of the run", True)
    assert "clip" in chapter and "testcam mark" in run.warnings["no-chapters"]


def test_a_passed_test_is_not_shown_under_the_exit_status(tmp_path):
    run = (
        build_one_test(tmp_path, "passed")
        .add_frame("black", content=None)
        .advance_time(0.1)
        .render_run(1)
    )
    assert "clip" not in run.find_chapter("End of the run") and "no-clip" in run.warnings


def test_a_failure_after_the_recording_ended_gets_no_clip_and_a_reason(tmp_path):
    builder = RecordingBuilder(tmp_path).add_mark("start", "a").add_frame("green").advance_time(1)
    builder.writer.close("limit")
    run = builder.advance_time(9).add_mark("end", "a", "failed").render_run(1)
    assert "clip" not in run.find_chapter("a") and "not being captured" in run.warnings["no-clip"]


@pytest.mark.parametrize("code", ["capture-failed", "browser-unobserved", "size-limit"])
def test_warnings_cite_the_capture_fault_instead_of_a_missing_window(tmp_path, code):
    builder = RecordingBuilder(tmp_path).add_mark("start", "a").advance_time(1)
    builder.journal.add_warning(code, "It was not recorded.")
    warnings = builder.add_mark("end", "a", "failed").render_run(1).warnings
    for message in (warnings["nothing-drawn"], warnings["no-clip"]):
        assert code in message and "DISPLAY" not in message


def test_after_lost_marks_only_a_known_failure_counts_as_failed(tmp_path):
    builder = RecordingBuilder(tmp_path).add_frame("red")
    builder.add_mark("start", "lost", runner_id=1).add_mark("start", "failing", runner_id=2)
    builder.advance_time(1).add_mark("fail", "failing", runner_id=2)
    builder.journal.add_warning("results-lost", "The disk was full.")
    statuses = {chapter["title"]: chapter["status"] for chapter in builder.render_run(1).chapters}
    assert statuses == {"lost": "skipped", "failing": "failed"}
