import itertools
import random

import pytest

from testcam.geometry import Box
from testcam.storage.records import Frame, KeyEvent, PointerEvent, RecordingEnd, Tick, TypingEvent
from testcam.timeline.cut import LEAD_IN_S, LEAD_OUT_S, KeptSpan, Resume, TimedEntry, to_video_time
from testcam.timeline.entries import AttemptBoundary
from testcam.timeline.layers import Caption, Cursor, KeyBadges, Label
from testcam.timeline.output_frames import OutputFrame, RenderStyle, build_video_timeline

SCREEN = Box(0, 0, 1280, 1024)
CARET, SPINNER, DIGIT = Box(300, 200, 2, 18), Box(600, 500, 32, 32), Box(900, 40, 9, 14)


def make_frame(t, *boxes):
    """Return a frame at `t` in which `boxes` changed (by default, the whole screen)."""
    return Frame(t, *SCREEN[2:], SCREEN, boxes or (SCREEN,))


def make_empty_frame(t):
    """Return a frame at `t` that shows no window."""
    return Frame(t, *SCREEN[2:], None, (SCREEN,))


def make_periodic_frames(period_s, start_t, end_t, box):
    return [
        make_frame(start_t + n * period_s, box) for n in range(int((end_t - start_t) / period_s))
    ]


def build_record_stream(records, end_t, gap_interval=(0, 0)):
    """Return `records` in time order, with ticks outside `gap_interval` and an end at `end_t`."""
    ticks = [
        Tick(n / 4)
        for n in range(1, int(end_t * 4))
        if not gap_interval[0] < n / 4 < gap_interval[1]
    ]
    return [
        *sorted([*records, *ticks], key=lambda record: record.t),
        RecordingEnd(end_t, "finished"),
    ]


def get_kept_intervals(records, end_t, **style):
    """Return the `(start_t, end_t)` intervals of the recording that the cut keeps."""
    timed_entries = [
        item
        for item in build_video_timeline(build_record_stream(records, end_t), RenderStyle(**style))
        if isinstance(item, TimedEntry)
    ]
    boundaries = [item for item in timed_entries if isinstance(item.entry, Resume | RecordingEnd)]
    return [
        (
            round(current.entry.t, 2),
            round(
                current.entry.t + (following.video_t - current.video_t) * style.get("speed", 1), 2
            ),
        )
        for current, following in itertools.pairwise(boundaries)
    ]


def build_output_frames(records, **style):
    return [
        item
        for item in build_video_timeline(records, RenderStyle(**style))
        if isinstance(item, OutputFrame)
    ]


def list_layers(output_frames, layer_type):
    """Return `(video_t, layer)` for each layer of `layer_type` in `output_frames`."""
    return [
        (output_frame.video_t, layer)
        for output_frame in output_frames
        for layer in output_frame.layers
        if isinstance(layer, layer_type)
    ]


def test_cut_keeps_a_quarter_second_before_input_and_one_second_after():
    intervals = get_kept_intervals([make_frame(0), KeyEvent(5, "Tab"), make_empty_frame(5.5)], 9)
    assert intervals == [(0, 1), (4.75, 5.5)]
    assert get_kept_intervals([make_frame(0), TypingEvent(5)], 6) == [(0, 1), (4.75, 6)]


def test_typing_frames_are_merged_but_the_last_and_large_changes_are_kept():
    letter_frames = [make_frame(1 + n / 20, DIGIT.translate_by(n * 9, 0)) for n in range(40)]
    full_screen_frame = make_frame(2.01)
    output_frames = build_output_frames(
        build_record_stream(
            [
                make_frame(0),
                TypingEvent(1, "start"),
                *letter_frames,
                full_screen_frame,
                TypingEvent(4, "end", 2.0),
            ],
            6,
        )
    )
    shown_times = {output_frame.frame.t for output_frame in output_frames}
    assert {full_screen_frame.t, letter_frames[-1].t} <= shown_times
    assert 14 < len(shown_times & {letter_frame.t for letter_frame in letter_frames}) < 22


def test_empty_screen_is_trimmed_at_both_ends():
    records = [
        make_empty_frame(0),
        KeyEvent(1, "Tab"),
        make_frame(3),
        make_frame(3.5),
        make_empty_frame(4),
        KeyEvent(6, "Tab"),
    ]
    assert get_kept_intervals(records, 20) == [(3, 4)]


def test_always_empty_screen_has_no_output_frames():
    output_frames = build_output_frames(
        build_record_stream([make_empty_frame(0), KeyEvent(1, "Tab")], 5)
    )
    assert output_frames == []


def test_idle_time_before_the_window_closes_gets_a_skip_label():
    output_frames = build_output_frames(
        build_record_stream([make_frame(0), make_empty_frame(31.25)], 40)
    )
    assert {label.text for _, label in list_layers(output_frames, Label)} == {"30 s skipped"}
    assert output_frames[-1].frame.content_box


def test_short_skip_has_no_label():
    output_frames = build_output_frames(build_record_stream([make_frame(0), make_frame(3)], 3.5))
    assert list_layers(output_frames, Label) == []


@pytest.mark.parametrize(("period_s", "box"), [(0.5, CARET), (1 / 30, SPINNER), (1.0, DIGIT)])
def test_periodic_change_is_shown_briefly_and_then_skipped(period_s, box):
    intervals = get_kept_intervals(
        [make_frame(0), *make_periodic_frames(period_s, 0.1, 30, box)], 30
    )
    assert len(intervals) <= 3
    assert 1.25 <= intervals[0][1] <= 3.2
    assert intervals[1][0] > 27


def test_caret_with_an_uneven_duty_cycle_is_periodic():
    blinks = make_periodic_frames(0.9, 0.1, 30, CARET) + make_periodic_frames(0.9, 0.7, 30, CARET)
    assert sum(end - start for start, end in get_kept_intervals([make_frame(0), *blinks], 30)) < 5


def test_clock_stays_periodic_when_two_digits_change():
    clock_frames = [
        make_frame(n, Box(890, 40, 19, 14) if n % 10 == 0 else DIGIT) for n in range(1, 60)
    ]
    assert len(get_kept_intervals([make_frame(0), *clock_frames], 60)) == 2


@pytest.mark.parametrize(
    "box", [DIGIT, Box(300, 200, 12, 18)], ids=["outside the caret", "overlapping the caret"]
)
def test_single_small_change_among_periodic_changes_is_kept(box):
    intervals = get_kept_intervals(
        [make_frame(0), *make_periodic_frames(0.5, 0.1, 30, CARET), make_frame(15.1, box)], 30
    )
    assert (14.85, 16.1) in intervals


def test_frame_that_replaces_a_spinner_is_kept():
    records = [
        make_frame(0),
        *make_periodic_frames(0.04, 0, 10, SPINNER),
        make_frame(10, SPINNER),
        *make_periodic_frames(0.04, 10.8, 20, SPINNER),
    ]
    assert any(start < 10 and end > 10.8 for start, end in get_kept_intervals(records, 20))


def test_growing_text_is_not_periodic():
    letter_frames = [make_frame(n / 10, Box(100 + 9 * n, 200, 9, 14)) for n in range(1, 80)]
    assert get_kept_intervals([make_frame(0), *letter_frames], 8) == [(0, 8)]


@pytest.mark.parametrize("period_s", [0.2, 1.0])
def test_repeatedly_changing_status_line_is_not_periodic(period_s):
    intervals = get_kept_intervals(
        [make_frame(0), *make_periodic_frames(period_s, 0.5, 11.6, Box(100, 200, 180, 16))], 11.5
    )
    assert intervals == [(0, 11.5)]


def test_digit_that_changes_once_per_test_is_not_periodic():
    entries = [
        entry
        for n in range(1, 10)
        for entry in (AttemptBoundary(n * 0.6), make_frame(n * 0.6 + 0.01, DIGIT))
    ]
    assert get_kept_intervals([make_frame(0), *entries], 6) == [(0, 6)]


def test_capture_gap_is_labeled_not_captured_instead_of_skipped():
    output_frames = build_output_frames(
        build_record_stream([make_frame(0), make_frame(12)], 12.5, gap_interval=(2, 10))
    )
    assert {label.text for _, label in list_layers(output_frames, Label)} == {"8.0 s not captured"}


def test_untrimmed_duration_is_real_time_divided_by_speed():
    records = build_record_stream([make_empty_frame(0), make_frame(3), make_empty_frame(10)], 20)
    output_frames = build_output_frames(records, should_trim=False)
    assert output_frames[-1].video_t == pytest.approx(20, abs=0.05)
    output_frames = build_output_frames(records, should_trim=False, speed=4)
    assert output_frames[-1].video_t == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize(
    ("has_smooth_motion", "expected_position_counts"), [(True, range(9, 20)), (False, range(3, 6))]
)
def test_cursor_is_interpolated_and_arrives_at_the_click_time(
    has_smooth_motion, expected_position_counts
):
    pointer_events = [
        PointerEvent(0.1, "move", 0, 0),
        PointerEvent(0.9, "down", 600, 0),
        PointerEvent(0.95, "up", 600, 0),
    ]
    output_frames = build_output_frames(
        build_record_stream([make_frame(0), *pointer_events], 2),
        has_smooth_motion=has_smooth_motion,
    )
    cursor_path = [
        (video_t, cursor.position[0]) for video_t, cursor in list_layers(output_frames, Cursor)
    ]
    assert [x for _, x in cursor_path] == sorted(x for _, x in cursor_path)
    assert len({x for _, x in cursor_path}) in expected_position_counts
    assert next(video_t for video_t, x in cursor_path if x == 600) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("should_trim", [True, False])
def test_closed_page_never_gets_the_caption_of_the_next_test(should_trim):
    first_frame, closed_frame, second_frame = (
        make_frame(0.1),
        Frame(0.5, *SCREEN[2:], None, ()),
        make_frame(0.9),
    )
    records = [
        AttemptBoundary(0, "a"),
        first_frame,
        closed_frame,
        AttemptBoundary(0.6, "b"),
        second_frame,
    ]
    output_frames = build_output_frames(build_record_stream(records, 2), should_trim=should_trim)
    captions = {
        (output_frame.frame.t >= second_frame.t, layer.text)
        for output_frame in output_frames
        for layer in output_frame.layers
        if isinstance(layer, Caption)
    }
    assert captions == {(False, "a"), (True, "b")}


def test_repeated_key_is_counted_in_one_badge():
    output_frames = build_output_frames(
        build_record_stream(
            [make_frame(0), KeyEvent(0.1, "Tab"), KeyEvent(0.2, "Tab"), KeyEvent(0.3, "Tab")], 2
        )
    )
    assert [text for text, _ in list_layers(output_frames, KeyBadges)[-1][1].labels] == ["Tab ×3"]


def test_skipped_source_times_map_to_the_video_time_of_the_cut():
    spans = [KeptSpan(2, 0), KeptSpan(10, 1)]
    assert [to_video_time(spans, 1, 3, t) for t in (0, 2.5, 7, 10.5, 99)] == [0, 0.5, 1, 1.5, 3]


def generate_records(seed):
    """Return `(records, required_records)`: random events with a spinner, and without it."""
    rng = random.Random(seed)
    records = [
        make_frame(0),
        *make_periodic_frames(
            rng.choice([0.05, 0.5, 1]), rng.uniform(0, 20), rng.uniform(20, 40), SPINNER
        ),
    ]
    required_records = [
        make_frame(rng.uniform(0, 39), Box(40 * n, 900, 8, 8)) for n in range(rng.randrange(8))
    ]
    required_records += [KeyEvent(rng.uniform(0, 39), "Tab") for _ in range(rng.randrange(8))]
    return records + required_records, required_records


@pytest.mark.parametrize("seed", range(40))
def test_property_cut_keeps_every_non_periodic_change_and_key_press(seed):
    records, required_records = generate_records(seed)
    intervals = get_kept_intervals(records, 40.5, speed=random.Random(seed).choice([0.5, 1, 3]))
    assert all(current[1] <= following[0] for current, following in itertools.pairwise(intervals))
    for record in required_records:
        required_start_t, required_end_t = max(0, record.t - LEAD_IN_S), record.t + LEAD_OUT_S
        assert any(
            start_t - 0.011 <= required_start_t and required_end_t <= end_t + 0.011
            for start_t, end_t in intervals
        )


@pytest.mark.parametrize("seed", range(20))
def test_property_output_frame_shows_the_latest_frame_at_its_source_time(seed):
    records = build_record_stream(generate_records(seed)[0], 40.5)
    frame_times = [record.t for record in records if isinstance(record, Frame)]
    output_frames = build_output_frames(records)
    assert all(0.03 < b.video_t - a.video_t < 1.04 for a, b in itertools.pairwise(output_frames))
    for output_frame in output_frames:
        assert output_frame.frame.t == max(
            t for t in frame_times if t <= output_frame.source_t + 1e-6
        )


@pytest.mark.parametrize("seed", range(10))
def test_property_lookahead_is_bounded(seed):
    records, read_times = build_record_stream(generate_records(seed)[0], 40.5), []

    def iter_records():
        for record in records:
            read_times.append(record.t)
            yield record

    for item in build_video_timeline(iter_records(), RenderStyle(should_trim=False)):
        if isinstance(item, OutputFrame):
            assert read_times[-1] - item.source_t < 2.3
