import itertools
import random

import pytest
from recording_builder import RecordingBuilder

from testcam.results.gestures import GestureRecognizer
from testcam.storage.reader import RawRecordingReader
from testcam.storage.record_stream import RecordStream
from testcam.storage.records import KeyEvent, PointerEvent, Tick, TypingEvent
from testcam.timeline.cut import Resume, TimedEntry
from testcam.timeline.layers import KeyBadges
from testcam.timeline.output_frames import OutputFrame, RenderStyle, build_video_timeline


def record_typing(directory, key_intervals_s):
    """Return a builder with a key press at 5 s, and one more after each of `key_intervals_s`."""
    builder = RecordingBuilder(directory).add_frame("red").advance_time(5).add_input(TypingEvent)
    for key_interval_s in key_intervals_s:
        builder.advance_time(key_interval_s).add_input(TypingEvent)
    return builder


def read_typing_events(builder):
    records = (item.record for item in RawRecordingReader(builder.raw_recording).read())
    return [record for record in records if isinstance(record, TypingEvent)]


def build_timeline(builder, **style):
    return list(
        build_video_timeline(
            RecordStream(builder.raw_recording, 0, ()).read(), RenderStyle(**style)
        )
    )


def list_gesture_kinds(items):
    recognizer = GestureRecognizer()
    timed_entries = (item for item in items if isinstance(item, TimedEntry))
    gesture_events = (recognizer.process_event(entry, video_t) for video_t, entry in timed_entries)
    return [event.kind for event in gesture_events if event]


@pytest.mark.parametrize("seed", range(20))
def test_property_key_count_and_key_timing_are_not_stored(tmp_path, seed):
    rng = random.Random(seed)
    extra_times = rng.sample(range(1, 12 * 16), rng.randrange(60))
    times = sorted({*range(0, 12 * 16 + 1, rng.choice([8, 16, 48])), *extra_times})
    builder = (
        record_typing(tmp_path, [(b - a) / 16 for a, b in itertools.pairwise(times)])
        .advance_time(9)
        .end_run()
    )
    assert read_typing_events(builder) == [TypingEvent(5, "start"), TypingEvent(20.5, "end", 12)]


@pytest.mark.parametrize(("key_interval_s", "interval_count"), [(3.5, 4), (5, 9), (60, 3)])
def test_typing_with_long_intervals_is_stored_as_a_single_key(
    tmp_path, key_interval_s, interval_count
):
    builder = record_typing(tmp_path, [key_interval_s] * interval_count).advance_time(9).end_run()
    assert read_typing_events(builder) == [TypingEvent(5, "start"), TypingEvent(8.5, "end", 0)]


@pytest.mark.parametrize("speed", [0.5, 1, 2])
@pytest.mark.parametrize(
    ("key_interval_s", "interval_count"), [(0.125, 0), (0.125, 16), (0.75, 8), (2.5, 4)]
)
def test_typing_badge_lasts_as_long_as_the_typing_and_the_cut_keeps_it(
    tmp_path, key_interval_s, interval_count, speed
):
    items = build_timeline(
        record_typing(tmp_path, [key_interval_s] * interval_count).advance_time(9).end_run(),
        speed=speed,
    )
    output_frames = [item for item in items if isinstance(item, OutputFrame)]
    has_badge = [
        any(isinstance(layer, KeyBadges) for layer in output_frame.layers)
        for output_frame in output_frames
    ]
    assert [is_shown for is_shown, _ in itertools.groupby(has_badge)][:2] == [False, True]
    assert sum(is_shown for is_shown, _ in itertools.groupby(has_badge)) == 1
    badge_times = [
        output_frame.video_t for output_frame in itertools.compress(output_frames, has_badge)
    ]
    assert badge_times[-1] - badge_times[0] == pytest.approx(
        key_interval_s * interval_count / speed + 1, abs=0.35
    )
    resumes = [
        item.entry
        for item in items
        if isinstance(item, TimedEntry) and isinstance(item.entry, Resume)
    ]
    assert resumes[-1].t - resumes[-1].skipped_s == pytest.approx(
        5 + key_interval_s * interval_count + 1
    )
    assert list_gesture_kinds(items) == ["typing"]


def test_other_input_or_a_long_pause_starts_a_new_typing_event(tmp_path):
    builder = (
        record_typing(tmp_path, [0.1])
        .add_input(PointerEvent, "move", 1, 1)
        .advance_time(0.1)
        .add_input(TypingEvent)
    )
    builder.add_input(KeyEvent, "Tab").advance_time(0.1).add_input(TypingEvent).advance_time(10)
    builder.add_input(TypingEvent).advance_time(0.1).add_input(TypingEvent).advance_time(
        1
    ).end_run()
    assert list_gesture_kinds(build_timeline(builder)) == ["typing", "key", "typing", "typing"]


def test_frames_stay_in_order_and_ticks_are_emitted_during_typing(tmp_path):
    builder = record_typing(tmp_path, [])
    for index in range(20):
        builder.advance_time(0.7).add_input(TypingEvent).add_frame(("blue", "green")[index % 2])
    live_entries = [item for item in build_timeline(builder) if isinstance(item, TimedEntry)]
    assert sum(isinstance(item.entry, Tick) for item in live_entries) == int(builder.t * 2)
    output_frames = [
        item
        for item in build_timeline(builder.advance_time(0.2).end_run())
        if isinstance(item, OutputFrame)
    ]
    assert len({output_frame.frame.t for output_frame in output_frames}) == 21
    assert all(
        output_frame.source_t - 0.7 <= output_frame.frame.t <= output_frame.source_t
        for output_frame in output_frames
        if output_frame.source_t > 6
    )
