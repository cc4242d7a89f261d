"""Each time in a chapter selects the correct frame of the video."""

import random

import msgspec
import pytest
from recording_builder import RecordingBuilder
from support import classify_color

from testcam.output.frame_finder import FrameFinder
from testcam.render import segments
from testcam.storage.journal import StepEvent
from testcam.storage.records import KeyEvent


def build_color_lookup(run):
    """Return a function that names the color that a player displays at a time `t`."""
    frames = [
        (round(t, 3), classify_color(pixels[100, 30]))
        for t, pixels in run.open_video().iter_frames()
    ]
    return lambda t: [name for frame_t, name in frames if frame_t <= t][-1]


@pytest.mark.parametrize("seed", range(4))
def test_start_step_and_failure_times_select_their_own_frames(tmp_path, seed):
    rng = random.Random(seed)
    builder = RecordingBuilder(tmp_path, overlays=seed % 2 == 0, speed=rng.choice([1, 2]))
    for index in range(6):
        title = f"test {index}"
        builder.add_mark("start", title).add_frame("green").advance_time(
            rng.choice([0.1, 5]) + rng.random() / 10
        )
        builder.add_frame("blue").advance_time(0.002).journal.add_entry(
            StepEvent(builder.t, "Pay", "mark")
        )
        builder.advance_time(0.1 + rng.random() / 10).add_frame("red").advance_time(
            rng.choice([0.002, 3])
        )
        builder.add_mark("fail", title).advance_time(0.1).add_mark(
            "end", title, "failed" if index < 2 else "passed"
        )
        builder.advance_time(0.001)
    run = builder.render_run(1)
    get_color = build_color_lookup(run)
    for chapter in run.chapters:
        times = chapter["start_s"], chapter["steps"][0]["t_s"], chapter["end_s"]
        assert list(map(get_color, times)) == ["green", "blue", "red"]
        assert get_color(chapter["start_s"] - 0.001 if chapter["start_s"] else 99) == "red"
    assert [
        get_color(chapter["failed_s"]) for chapter in run.chapters if "failed_s" in chapter
    ] == ["red", "red"]


def test_closed_page_is_not_attributed_to_the_next_test(tmp_path):
    builder = (
        RecordingBuilder(tmp_path).add_mark("start", "first").add_frame("red").advance_time(0.51)
    )
    builder.add_frame("red", content=None).advance_time(0.1).add_mark("end", "first", "passed")
    builder.add_mark("start", "no page").advance_time(2).add_mark("end", "no page", "passed")
    builder.add_mark("start", "last").advance_time(1).add_frame("green").advance_time(0.5).add_mark(
        "end", "last", "passed"
    )
    run = builder.render_run()
    assert build_color_lookup(run)(run.find_chapter("last")["start_s"]) == "green"
    assert [chapter["title"] for chapter in run.chapters if chapter.get("unseen")] == ["no page"]


def test_failure_during_a_capture_gap_is_marked_unseen(tmp_path):
    builder = (
        RecordingBuilder(tmp_path).add_mark("start", "missed").add_frame("green").advance_time(1)
    )
    builder.t += 5
    builder.add_mark("end", "missed", "failed").simulate_stall(5).add_frame("blue").advance_time(1)
    assert builder.render_run(1).find_chapter("missed")["unseen"]


def test_a_step_derived_from_input_has_its_time_in_the_clip(tmp_path):
    builder = (
        RecordingBuilder(tmp_path)
        .add_frame("white")
        .advance_time(7)
        .add_mark("start", "keys")
        .add_frame("green")
        .advance_time(0.3)
    )
    builder.add_input(KeyEvent, "Tab").advance_time(0.02).add_frame("blue").advance_time(
        0.02
    ).add_input(KeyEvent, "Enter").advance_time(0.02)
    run = builder.add_frame("red").advance_time(0.3).add_mark("end", "keys", "failed").render_run(1)
    clip = run.open_video(run.find_chapter("keys")["clip"])
    pixels = [
        clip.get_frame_at(step["clip_s"] - 0.01)[-60, 30]
        for step in run.find_chapter("keys")["steps"]
    ]
    assert list(map(classify_color, pixels)) == ["green", "blue"]


def test_a_segment_without_frame_times_uses_the_times_of_the_cut():
    metadata = {"spans": [], "events": [], "skips": [], "gaps": [], "ending": None}
    stored = msgspec.msgpack.encode({"size": (2, 2), "end": 30, "ledger": metadata, "chunks": {}})
    joined = segments.decode_segment(stored).metadata
    joined.append_metadata(
        segments.SegmentMetadata(frame_times=[segments.FrameTime(30, 30, 29, False)])
    )
    finder = FrameFinder(joined, lambda t: t)
    assert (finder.find_video_time(4), finder.find_interval(3, 31)) == (4, (3, 31, True))
