import numpy as np
import pytest
from recording_builder import RecordingBuilder

from testcam.session.capture_process.reclaim import DiskSpaceReclaimer
from testcam.storage.budget import StorageBudget
from testcam.storage.journal import WarningEntry, open_journal_reader


def generate_noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (240, 320, 4), np.uint8)


def create_size_limited_builder(directory, keep_take=False):
    builder = RecordingBuilder(
        directory,
        max_size=1_000_000,
        reclaim=lambda byte_count: reclaimer.reclaim_bytes(byte_count),
    )
    reclaimer = DiskSpaceReclaimer(builder.run_directory, builder.journal, keep_take)
    return builder, reclaimer


def test_segments_of_passed_tests_are_deleted_to_record_a_late_failure(tmp_path):
    builder, _ = create_size_limited_builder(tmp_path)
    builder.add_mark("start", "early").add_frame("yellow").advance_time(1).add_mark(
        "end", "early", "failed"
    )
    for seed in range(80):
        builder.add_mark("start", f"t{seed}").advance_time(0.3).add_frame(generate_noise(seed))
        builder.add_mark("end", f"t{seed}", "passed")
    builder.add_mark("start", "late").advance_time(0.1).add_frame("red").advance_time(1).add_mark(
        "end", "late", "failed"
    )
    assert sum(path.stat().st_size for _, path in builder.raw_recording.list_segments()) < 1_000_000
    run = builder.render_run(1)
    assert run.open_video(run.find_chapter("late")["clip"]).get_color_names(30, -50)[-1] == "red"
    assert run.open_video(run.find_chapter("early")["clip"]).get_color_names(30, -50) == ["yellow"]
    assert "footage-dropped" in run.warnings


@pytest.mark.parametrize(
    ("keep_take", "is_running", "expected_text"),
    [(False, False, None), (True, False, "kept takes"), (False, True, "running or failed")],
)
def test_deleting_rendered_segments_warns_only_if_they_are_still_needed(
    tmp_path, keep_take, is_running, expected_text
):
    builder, reclaimer = create_size_limited_builder(tmp_path, keep_take)
    if is_running:
        builder.add_mark("start", "long")
    for seed in range(60):
        reclaimer.rendered_until_by_recording["screen"] = (
            builder.advance_time(1).add_frame(generate_noise(seed)).t
        )
    messages = [
        entry.message
        for entry, _ in open_journal_reader(builder.run_directory).read()
        if isinstance(entry, WarningEntry)
    ]
    assert builder.raw_recording.list_segments()[0][0] > 30
    assert [expected_text in message for message in messages] == ([True] if expected_text else [])


def test_near_the_limit_a_record_does_not_rescan_the_disk(tmp_path):
    scans = []
    budget = StorageBudget(1_000_000, tmp_path, lambda byte_count: scans.append(byte_count) or 0)
    while budget.consume_bytes(10):
        pass
    assert 1 < len(scans) <= 11
