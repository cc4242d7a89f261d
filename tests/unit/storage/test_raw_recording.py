import random

import numpy as np
import pytest
from recording_builder import RecordingBuilder

from testcam.geometry import Box
from testcam.storage.changes import find_changed_boxes
from testcam.storage.playback import Playback
from testcam.storage.reader import RawRecordingReader
from testcam.storage.records import Frame, PointerEvent, RecordingEnd


def read_records(builder):
    return [stored.record for stored in RawRecordingReader(builder.raw_recording).read()]


def generate_noise(seed, width=320, height=240):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 4), np.uint8)


def read_pixels_at(builder, t):
    playback = Playback(builder.raw_recording, t)
    playback.advance_to(t)
    return playback.pixels


@pytest.mark.parametrize("seed", range(5))
def test_property_playback_is_pixel_exact_at_any_time(tmp_path, seed):
    rng, builder, expected_frames = (
        random.Random(seed),
        RecordingBuilder(tmp_path).add_frame("white"),
        {},
    )
    for _ in range(600):
        x, y = rng.randrange(100), rng.randrange(100)
        box = Box(x, y, rng.randrange(1, 320 - x), rng.randrange(1, 240 - y))
        builder.advance_time(0.04).add_frame(rng.choice(["red", "green", "blue"]), box)
        expected_frames[builder.t] = builder.writer.last_pixels.copy()
    assert len(builder.raw_recording.list_segments()) > 1
    for t in rng.sample(sorted(expected_frames), 20):
        assert np.array_equal(read_pixels_at(builder, t + 0.01), expected_frames[t])


@pytest.mark.parametrize("seed", range(3))
def test_property_sampling_a_large_screen_misses_no_change(seed):
    rng, before, large_box_count = random.Random(seed), np.zeros((480, 640, 4), np.uint8), 0
    for _ in range(60):
        after, max_side = before.copy(), rng.choice([3, 60, 640])
        for _ in range(rng.randrange(1, 5)):
            corner, size = (
                (rng.randrange(200) for _ in "xy"),
                (rng.randrange(max_side) for _ in "wh"),
            )
            after[Box(*corner, *size).slices] = 255
        boxes = find_changed_boxes(before, after)
        large_box_count += any(box.area > 640 * 480 / 3 for box in boxes)
        assert max_side == 640 or sum(box.area for box in boxes) < 260 * 260
        for box in boxes:
            after[box.slices] = 0
        assert not after.any()
    assert large_box_count


def test_two_dotted_spinners_on_a_large_screen_get_separate_boxes():
    before = np.zeros((120, 1900, 4), np.uint8)
    after = before.copy()
    after[:, 0:101:20] = after[:, 1799::20] = 255
    assert find_changed_boxes(before, after) == [Box(0, 0, 101, 120), Box(1799, 0, 101, 120)]


def test_separate_changes_get_separate_tight_boxes():
    before = np.zeros((240, 320, 4), np.uint8)
    after, boxes = before.copy(), [Box(10, 10, 2, 18), Box(200, 14, 9, 5), Box(50, 200, 30, 1)]
    for box in boxes:
        after[box.slices] = 255
    assert find_changed_boxes(before, after) == boxes


def test_only_photographic_content_is_lossy(tmp_path):
    builder = (
        RecordingBuilder(tmp_path).add_frame("red").advance_time(1).add_frame(generate_noise(1))
    )
    frames = [record for record in read_records(builder) if isinstance(record, Frame)]
    assert [frame.patches[0].codec for frame in frames] == ["lz4", "jpeg"]


def test_property_truncated_segment_yields_every_complete_record(tmp_path):
    builder = (
        RecordingBuilder(tmp_path)
        .add_frame("red")
        .advance_time(1)
        .add_frame("blue")
        .advance_time(0.5)
        .end_run()
    )
    (_, segment), all_records = builder.raw_recording.list_segments()[0], read_records(builder)
    data, record_counts = segment.read_bytes(), []
    for length in range(len(data) + 1):
        segment.write_bytes(data[:length])
        actual_records = read_records(builder)
        assert actual_records == all_records[: len(actual_records)]
        record_counts.append(len(actual_records))
    assert set(record_counts) == set(range(len(all_records) + 1))


def test_masked_pixels_and_press_positions_are_not_stored(tmp_path):
    builder = RecordingBuilder(tmp_path, mask=(Box(0, 0, 50, 50),)).add_frame("red")
    builder.add_input(PointerEvent, "down", 20, 30).add_input(
        PointerEvent, "up", 20, 30
    ).advance_time(1)
    assert (read_pixels_at(builder, 1)[:50, :50, 2] != 255).all()
    assert {
        (record.x, record.y) for record in read_records(builder) if isinstance(record, PointerEvent)
    } == {(-1, -1)}


def test_frame_rate_drops_and_then_the_recording_ends_at_the_size_limit(tmp_path):
    builder, frame_rates = RecordingBuilder(tmp_path, max_size=1_000_000), set()
    for seed in range(40):
        frame_rates.add(round(1 / builder.writer.frame_interval_s))
        builder.advance_time(0.1).add_frame(generate_noise(seed))
    assert frame_rates == {30, 10, 5}
    assert read_records(builder)[-1] == RecordingEnd(
        pytest.approx(read_records(builder)[-2].t), "limit"
    )
