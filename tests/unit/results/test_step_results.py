"""Every output shows the same frame as the result of a step."""

import io
import random

import pytest
from PIL import Image
from recording_builder import RecordingBuilder
from support import classify_color

from testcam import manifest
from testcam.comparison.baseline.reader import open_baseline
from testcam.output.report.timeline_items import build_recording_items
from testcam.storage.journal import CauseEvent, StepEvent
from testcam.storage.records import PageChange, PointerEvent

COLORS = ["red", "green", "blue", "yellow", "purple"]


def add_step(builder, title):
    builder.journal.add_entry(StepEvent(builder.t, title, "runner"))
    return builder


def add_click(builder):
    return builder.add_input(PointerEvent, "down", 300, 9).add_input(PointerEvent, "up", 300, 9)


def record_clicks(tmp_path, rng, status):
    """Record a click for each of `COLORS`. Each is painted only after the next step has started."""
    builder = RecordingBuilder(tmp_path, overlays=False, watermark=False)
    builder.add_mark("start", "paints").add_frame("white").advance_time(0.3 + rng.random() / 30)
    for previous, color in zip([None, *COLORS], COLORS, strict=False):
        add_step(builder, f"Click {color}").advance_time(rng.uniform(0.014, 0.018))
        if previous:
            builder.add_frame(previous)
        add_click(builder.advance_time(rng.uniform(0.001, 0.004))).advance_time(0.003)
    builder.advance_time(0.02).add_frame(COLORS[-1]).advance_time(0.1)
    return builder.add_mark("end", "paints", status).advance_time(1).render_run()


def get_colors_at(video, times):
    frames = [(t, classify_color(pixels[-60, 30])) for t, pixels in video.iter_frames()]
    return [[color for frame_t, color in frames if frame_t <= t + 1e-6][-1] for t in times]


@pytest.mark.parametrize("seed", range(8))
def test_property_the_report_and_the_baseline_show_each_result_of_a_fast_pass(tmp_path, seed):
    run = record_clicks(tmp_path, random.Random(seed), "passed")
    (chapter,) = manifest.load_manifest(run.directory).recordings[0].chapters
    assert [step.id for step in chapter.steps] == [1, 2, 3, 4, 5]
    display_times = [item.display_t for item in build_recording_items(chapter)]
    assert get_colors_at(run.open_video(), display_times) == COLORS

    ((shard, test),) = open_baseline(run.directory).find_tests("paints")
    stored = shard.pass_reader.load_snapshots(
        test, RecordingBuilder(tmp_path).raw_recording.read_header()
    )
    images = (Image.open(io.BytesIO(stored.snapshots[s.snapshot_index].jpeg)) for s in stored.steps)
    assert [classify_color(image.getpixel((30, 180))) for image in images] == COLORS


@pytest.mark.parametrize("seed", range(2))
def test_property_the_clip_and_the_recording_show_each_result_of_a_fast_failure(tmp_path, seed):
    run = record_clicks(tmp_path, random.Random(seed), "failed")
    chapter = run.find_chapter("paints")
    for video, key in (
        (run.open_video(), "result_s"),
        (run.open_video(chapter["clip"]), "clip_result_s"),
    ):
        assert get_colors_at(video, [step[key] for step in chapter["steps"]]) == COLORS


def test_a_step_whose_page_was_captured_only_after_the_next_click_has_no_frame(tmp_path):
    builder = RecordingBuilder(tmp_path).add_mark("start", "t").add_frame("white").advance_time(0.2)
    add_step(builder, "Go to /cart").advance_time(0.05).writer.write_annotation(
        PageChange(builder.t)
    )
    add_click(add_step(builder.advance_time(0.01), "Click Pay").advance_time(0.02))
    builder.advance_time(0.1).add_frame("green").advance_time(0.3).add_mark("end", "t", "passed")
    run = builder.render_run()
    navigation, click = run.find_chapter("t")["steps"]
    assert "result_s" not in navigation
    assert get_colors_at(run.open_video(), [click["result_s"]]) == ["green"]


def test_a_step_that_ended_while_capture_was_stalled_has_no_frame(tmp_path):
    builder = RecordingBuilder(tmp_path).add_mark("start", "t").add_frame("white").advance_time(0.5)
    add_step(builder, "Save").t += 3
    add_step(builder, "Close").simulate_stall(1).add_frame("blue").advance_time(1)
    save, close = builder.add_mark("end", "t", "passed").render_run().find_chapter("t")["steps"]
    assert "result_s" not in save and "result_s" in close


def test_cause_is_attributed_to_the_last_step_with_input(tmp_path):
    builder = RecordingBuilder(tmp_path).add_mark("start", "t").add_frame("white").advance_time(0.2)
    add_click(add_step(builder, "Click Pay").advance_time(0.02))
    add_step(builder.advance_time(0.01), "Click Ship").advance_time(0.01)
    builder.journal.add_entry(CauseEvent(builder.t, "request", "503 /pay"))
    add_click(builder.advance_time(0.01)).advance_time(0.3).add_mark("end", "t", "failed")
    chapter = builder.render_run(1).find_chapter("t")
    assert [(cause["text"], cause["step"]) for cause in chapter["causes"]] == [("503 /pay", 1)]
