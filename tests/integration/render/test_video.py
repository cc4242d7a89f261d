import itertools
import os

import av
import numpy as np
import pytest
from PIL import Image
from recording_builder import RecordingBuilder
from support import COLORS

from testcam.geometry import Box
from testcam.render.clip_planner import MAX_CLIPS
from testcam.render.draw import text
from testcam.render.queue import RenderQueue
from testcam.results.events.scrubbed_journal import ScrubbedJournal
from testcam.scrub import Scrubber
from testcam.storage.journal import Mark
from testcam.storage.records import KeyEvent, PointerEvent, ScrollEvent
from testcam.timeline import cut


def to_approx_times(*values):
    return [pytest.approx(value, abs=0.07) for value in values]


def add_alternating_frames(builder, frame_count):
    """Add `frame_count` frames, alternately red and blue, half a second apart."""
    for index in range(frame_count):
        builder.add_frame(["red", "blue"][index % 2]).advance_time(0.5)
    return builder


def drain_render_queue(builder, queue=None):
    """Run every pending job of `queue` (by default a new one), as the live renderer does."""
    queue = queue or RenderQueue(
        builder.run_directory, builder.run_directory, builder.run_info, is_unedited=False
    )
    while queue.run_step():
        pass
    return queue


def test_titles_are_rendered_again_if_they_contain_a_password_that_is_learnt_later(tmp_path):
    def record_failure(is_password_known):
        builder, scrubber = RecordingBuilder(tmp_path), Scrubber({})
        journal = ScrubbedJournal(builder.journal, scrubber, should_store_causes=True)
        if is_password_known:
            scrubber.register_password("walnut")
        journal.add_event(Mark(builder.t, "start", "as walnut", attempt_id=1))
        add_alternating_frames(builder, 2)
        journal.add_event(Mark(builder.t, "end", "as walnut", "failed", "no", attempt_id=1))
        queue = drain_render_queue(add_alternating_frames(builder, 80))
        assert bool([*builder.run_directory.path.glob("clips/*walnut*")]) != is_password_known
        scrubber.register_password("walnut")
        journal.redact_stored_marks(builder.t)
        return builder.render_run(1, queue)

    run, expected = record_failure(False), record_failure(True)
    assert [*run.directory.rglob("*walnut*")] == []
    assert run.chapters == expected.chapters
    for name in (run.recording["video"], run.chapters[0]["clip"]):
        frame, expected_frame = (r.open_video(name).get_frame_at(0.5) for r in (run, expected))
        assert np.abs(frame - expected_frame).max() < 40


def test_color_durations_in_the_video_match_the_cut(tmp_path):
    builder = (
        RecordingBuilder(tmp_path)
        .add_frame("black", content=None)
        .advance_time(2)
        .add_frame("red")
        .advance_time(0.5)
    )
    builder.add_frame("green").advance_time(30).add_frame("blue").advance_time(0.2).add_frame(
        "black", content=None
    ).advance_time(5)
    run = builder.render_run()
    names, durations = zip(*run.open_video().get_color_durations(), strict=True)
    assert names == ("red", "green", "blue")
    assert list(durations) == to_approx_times(0.5, 1.25, 1.2)
    assert run.recording["duration_s"] == pytest.approx(run.open_video().duration_s, abs=0.01)
    assert not (run.directory / "takes").exists()


def test_video_is_faststart_h264_with_even_dimensions_and_regular_keyframes(tmp_path):
    run = add_alternating_frames(RecordingBuilder(tmp_path, size=(321, 241)), 130).render_run()
    data = run.open_video().path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(str(run.open_video().path)) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == (
            "h264",
            "yuv420p",
            322,
            242,
        )
        keyframe_times = [
            float(packet.pts * packet.time_base)
            for packet in file.demux(video=0)
            if packet.is_keyframe
        ]
    assert keyframe_times == to_approx_times(0, 30, 60)
    assert np.abs(run.open_video().get_frame_at(0.2)[100, 100] - COLORS["red"]).max() <= 3


@pytest.mark.parametrize("background", ["white", "black"])
def test_overlays_are_visible_on_light_and_dark_screens(tmp_path, background):
    builder = (
        RecordingBuilder(tmp_path, size=(800, 600), watermark=False)
        .add_frame(background)
        .advance_time(0.5)
    )
    builder.add_input(PointerEvent, "down", 100, 100).advance_time(0.4).add_input(
        PointerEvent, "up", 400, 100
    ).advance_time(0.05)
    builder.add_input(KeyEvent, "Ctrl+S").add_input(ScrollEvent, 400, 300, "down").advance_time(
        9
    ).add_frame("red", Box(0, 0, 9, 9)).advance_time(0.5)
    run = builder.render_run()

    def count_overlay_pixels(t, box):
        return (
            np.abs(run.open_video().get_frame_at(t)[box.slices] - COLORS[background]).max(axis=2)
            > 90
        ).sum()

    assert count_overlay_pixels(0.1, Box(0, 0, 800, 600)) == 0
    assert count_overlay_pixels(0.7, Box(70, 70, 25, 25)) > 15, "ripple"
    assert count_overlay_pixels(0.9, Box(200, 95, 100, 10)) > 250, "drag trail"
    assert count_overlay_pixels(1.3, Box(340, 500, 120, 70)) > 150, "key badge"
    assert count_overlay_pixels(1.3, Box(420, 295, 30, 30)) > 200, "scroll"
    assert count_overlay_pixels(2.3, Box(330, 10, 140, 40)) > 150, "skip label"
    assert count_overlay_pixels(2.3, Box(50, 60, 300, 80)) == 0, "expired overlays are erased"
    assert run.recording["events"][0] == {
        "kind": "drag",
        "t_s": pytest.approx(0.5, abs=0.01),
        "x": 100,
        "y": 100,
        "to_x": 400,
        "to_y": 100,
    }


def test_overlays_and_watermark_can_be_disabled_separately(tmp_path):
    def detect_overlay_and_watermark(**options):
        builder = (
            RecordingBuilder(tmp_path, **options)
            .add_frame("white")
            .add_input(PointerEvent, "down", 50, 50)
            .advance_time(1)
        )
        is_drawn = builder.render_run().open_video().get_frame_at(0.2).min(axis=2) < 200
        return is_drawn[:120].any(), is_drawn[180:].any()

    assert [
        detect_overlay_and_watermark(),
        detect_overlay_and_watermark(overlays=False),
        detect_overlay_and_watermark(watermark=False),
    ] == [(1, 1), (0, 1), (1, 0)]


def test_live_render_is_identical_to_an_offline_render(tmp_path):
    live_builder, queue = RecordingBuilder(tmp_path), None
    for _ in range(32):
        queue = drain_render_queue(add_alternating_frames(live_builder, 4), queue)
    assert len(live_builder.raw_recording.list_encoded_segments()) == 2
    offline_run = add_alternating_frames(RecordingBuilder(tmp_path), 128).render_run()
    assert (
        live_builder.render_run(queue=queue).open_video().path.read_bytes()
        == offline_run.open_video().path.read_bytes()
    )


def test_late_failure_report_renders_identically_live_and_offline(tmp_path):
    def record_scenario(after_each_phase):
        builder = after_each_phase(
            RecordingBuilder(tmp_path).add_mark("start", "a").add_frame("red").advance_time(10)
        )
        after_each_phase(builder.advance_time(10).add_frame("blue").advance_time(5))
        return after_each_phase(
            builder.add_mark("end", "a", "failed", failed_t=8)
            .add_mark("start", "b")
            .advance_time(3)
        )

    queues = []
    live_builder = record_scenario(
        lambda builder: queues.append(drain_render_queue(builder, *queues[-1:])) or builder
    )
    videos = [
        live_builder.render_run(1, queues[-1]).open_video(),
        record_scenario(lambda builder: builder).render_run(1).open_video(),
    ]
    assert videos[0].path.read_bytes() == videos[1].path.read_bytes()
    assert videos[0].get_color_durations()[0] == ("red", pytest.approx(1 + 2 + 0.25, abs=0.07))


def test_restarted_renderer_reuses_encoded_segments(tmp_path):
    builder = add_alternating_frames(RecordingBuilder(tmp_path, size=(1280, 720)), 130)
    drain_render_queue(builder)
    (_, first_segment_path), *_ = builder.raw_recording.list_segments()
    first_segment_path.unlink()
    color_durations = builder.render_run().open_video().get_color_durations()
    assert [name for name, _ in color_durations] == ["red", "blue"] * 65
    assert [duration_s for _, duration_s in color_durations[:-1]] == to_approx_times(*[0.5] * 129)


def test_exception_in_the_cut_falls_back_to_the_unedited_masked_video(tmp_path, monkeypatch):
    monkeypatch.setattr(cut._Cutter, "process_entry", lambda *_: 1 / 0)
    run = (
        RecordingBuilder(tmp_path, mask=(Box(200, 0, 100, 200),))
        .add_frame("red")
        .advance_time(4)
        .add_frame("blue")
        .advance_time(1)
        .render_run()
    )
    assert run.open_video().get_color_durations() == list(
        zip(["red", "blue"], to_approx_times(4, 1), strict=True)
    )
    assert run.open_video().get_color_names(250, 100) == ["mask"]
    assert "ZeroDivisionError" in run.warnings["edit-failed"]
    assert list(run.directory.glob("takes/screen/*.seg")), "the raw recording is kept"


def test_frame_of_another_size_is_letterboxed_and_its_clicks_are_scaled(tmp_path):
    builder = RecordingBuilder(tmp_path).add_frame("red").advance_time(0.5)
    builder.size = (400, 150)
    builder.add_frame("blue").advance_time(0.1).add_input(PointerEvent, "down", 375, 0).add_input(
        PointerEvent, "up", 375, 0
    )
    run = builder.advance_time(1).render_run()
    assert (
        run.open_video().get_color_names(30, 100),
        run.open_video().get_color_names(30, 20),
    ) == (
        ["red", "blue"],
        ["red", "black"],
    )
    assert [(event["x"], event["y"]) for event in run.recording["events"]] == [(300, 60)]


@pytest.mark.parametrize("is_live", [False, True])
def test_video_size_is_not_limited_by_a_small_first_frame(tmp_path, is_live):
    builder = add_alternating_frames(RecordingBuilder(tmp_path, size=(120, 260)), 70)
    queue = drain_render_queue(builder) if is_live else None
    builder.size = (640, 360)
    builder.add_frame("green").advance_time(3)
    run = builder.render_run(queue=queue and drain_render_queue(builder, queue))
    assert run.open_video().get_last_frame().shape == (360, 640, 3)
    assert run.open_video().get_color_names(320, 150) == ["red", "blue"] * 35 + ["green"]


def test_every_format_has_the_same_size_colors_and_timing(tmp_path):
    builder = RecordingBuilder(tmp_path, size=(640, 480), format=("webm", "gif"), resolution=240)
    run = add_alternating_frames(builder, 24).render_run()
    assert run.recording["videos"] == ["screen.webm", "screen.gif", "screen.mp4"]
    for name in run.recording["videos"]:
        video = run.open_video(name)
        assert video.get_last_frame().shape == (240, 320, 3)
        assert video.get_color_durations() == list(
            zip(["red", "blue"] * 12, to_approx_times(*[0.5] * 23, 1.5), strict=True)
        )


@pytest.mark.parametrize(("options", "max_mbit_per_s"), [({"bitrate": 0.3}, 0.3), ({}, 2)])
def test_full_screen_motion_stays_within_the_bitrate_limit(tmp_path, options, max_mbit_per_s):
    builder, rng = RecordingBuilder(tmp_path, **options), np.random.default_rng(0)
    for _ in range(240):
        builder.add_frame(rng.integers(0, 256, (240, 320, 4), np.uint8)).advance_time(1 / 30)
    video = builder.render_run().open_video()
    assert video.path.stat().st_size * 8 / video.duration_s < max_mbit_per_s * 1.3e6
    assert sum(1 for _ in video.iter_frames()) >= 230


def test_clip_is_cropped_to_the_window_and_ends_on_the_failing_frame(tmp_path):
    window = Box(300, 200, 500, 300)
    builder = (
        RecordingBuilder(tmp_path, size=(1280, 1024))
        .add_frame("green", window, window)
        .advance_time(1)
        .add_mark("start", "t.py::test_x")
    )
    for color in ["blue", "yellow"] * 15 + ["red"]:
        builder.add_frame(color, window, window).advance_time(0.5)
    failed_t = builder.t
    builder.advance_time(0.01).add_frame("purple", window, window).advance_time(1)
    run = builder.add_mark(
        "end", "t.py::test_x", "failed", "AssertionError: no\nmore", failed_t=failed_t
    ).render_run(1)
    chapter = run.find_chapter("test_x")
    clip = run.open_video(chapter["clip"])
    assert chapter["clip"] == "clips/test_x.mp4"
    assert clip.duration_s == pytest.approx(12, abs=0.6)
    assert clip.get_color_durations(250, 200)[-1] == ("red", pytest.approx(2.5, abs=0.1))
    height, width, _ = clip.get_last_frame().shape
    assert (width, 330 < height < 400) == (500, True)
    assert (clip.get_last_frame()[: height - 300, 10:, 0] > 150).sum() > 200, (
        "the error text is drawn above the window"
    )
    with Image.open(run.directory / chapter["preview"]) as preview:
        preview.seek(preview.n_frames - 1)
        assert preview.n_frames > 10
        assert (
            np.abs(np.subtract(preview.convert("RGB").getpixel((250, 200)), COLORS["red"])).max()
            < 12
        )
    with Image.open(run.directory / chapter["still"]) as still:
        assert still.getpixel((250, 200)) == COLORS["red"]
    with Image.open(run.directory / run.recording["poster"]) as poster:
        assert (poster.size, poster.getpixel((500, 300))) == ((1280, 1024), COLORS["red"])
    with av.open(str(run.open_video().path)) as file:
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == [
            "Start",
            "t.py::test_x",
        ]


def test_clip_count_is_limited_for_500_failures(tmp_path):
    builder = RecordingBuilder(tmp_path)
    for index, color in zip(range(500), itertools.cycle(["red", "blue"]), strict=False):
        builder.add_mark("start", f"../{'/' * index}same name").add_frame(color).advance_time(
            0.04
        ).add_mark("end", f"../{'/' * index}same name", "failed", f"{index}")
    run = builder.render_run(1)
    assert len({chapter.get("clip") for chapter in run.chapters} - {None}) == MAX_CLIPS
    assert len(list((run.directory / "clips").glob("*.mp4"))) == MAX_CLIPS
    assert "other 480" in run.warnings["clips-limited"]


def test_keep_failures_encodes_nothing_until_something_fails(tmp_path):
    builder = add_alternating_frames(RecordingBuilder(tmp_path, keep="failures"), 50)
    queue = drain_render_queue(builder)
    assert not list(builder.run_directory.path.rglob("*.p*"))
    builder.render_run(queue=queue)
    assert not builder.run_directory.path.exists()
    flaky_builder = (
        RecordingBuilder(tmp_path, keep="failures")
        .add_mark("start", "a")
        .add_frame("red")
        .advance_time(1)
        .add_mark("end", "a", "failed")
    )
    assert (
        flaky_builder.add_mark("start", "a")
        .advance_time(1)
        .add_mark("end", "a", "passed")
        .render_run()
        .find_chapter("a")["flaky"]
    )


def test_passing_run_gets_one_preview(tmp_path):
    run = add_alternating_frames(RecordingBuilder(tmp_path), 30).render_run()
    assert [path.name for path in run.directory.rglob("*.webp")] == [run.recording["preview"]]


def test_text_in_another_script_falls_back_to_a_system_font():
    missing_glyph = text.render_text("\U0010ffff", 20)
    assert not np.array_equal(text.render_text("語", 20), missing_glyph)
    assert not np.array_equal(text.render_text("語", 20), text.render_text("本", 20))


@pytest.mark.parametrize("queue_step_count", [1, 60])
def test_backlog_is_encoded_in_parallel_with_the_same_result(
    tmp_path, monkeypatch, queue_step_count
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})

    def record_scenario():
        builder = RecordingBuilder(tmp_path)
        for _ in range(4):
            for index in range(40):
                builder.add_frame(["red", "blue"][index % 2]).advance_time(0.1)
            builder.add_input(KeyEvent, "Tab").advance_time(4).simulate_stall(3)
        return builder

    backlog_builder = record_scenario()
    queue = RenderQueue(
        backlog_builder.run_directory,
        backlog_builder.run_directory,
        backlog_builder.run_info,
        is_unedited=False,
    )
    for _ in range(queue_step_count):
        queue.run_step()
    parallel_run, serial_run = (
        backlog_builder.render_run(queue=queue),
        record_scenario().render_run(),
    )
    with av.open(str(parallel_run.open_video().path)) as file:
        assert sum(packet.is_keyframe for packet in file.demux(video=0)) == 2
    assert (
        parallel_run.open_video().get_color_durations()
        == serial_run.open_video().get_color_durations()
    )
    assert parallel_run.warnings == serial_run.warnings
    assert parallel_run.recording | {"size_bytes": 0} == serial_run.recording | {"size_bytes": 0}
    previews = [(run.directory / "screen.webp").read_bytes() for run in (parallel_run, serial_run)]
    assert previews[0] == previews[1]


def test_every_click_just_before_the_first_window_is_kept(tmp_path):
    builder = (
        RecordingBuilder(tmp_path)
        .add_frame("black", content=None)
        .add_input(PointerEvent, "down", 9, 9)
        .advance_time(1)
    )
    for x in range(200):
        builder.add_input(PointerEvent, "down", x, 50).add_input(
            PointerEvent, "up", x, 50
        ).advance_time(0.001)
    events = builder.add_frame("red").advance_time(1).render_run().recording["events"]
    assert [event["x"] for event in events] == list(range(200))
