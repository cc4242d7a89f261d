import random

import numpy as np
import pytest
import simplejpeg
from recording_builder import RecordingBuilder

from testcam.geometry import Box
from testcam.storage.pixels import MASK_COLOR
from testcam.storage.playback import Playback
from testcam.storage.reader import RawRecordingReader
from testcam.storage.record_stream import RecordStream
from testcam.storage.records import Frame, KeyEvent, PointerEvent

SCREEN_BOX, RED = Box(0, 0, 322, 243), (255, 0, 0)


def encode_page(*boxes, color=RED, size=SCREEN_BOX[2:]):
    """Return a JPEG of a white page on which `boxes` are filled with `color`."""
    pixels = np.full((*size[::-1], 3), 255, np.uint8)
    for box in boxes:
        pixels[box.slices] = color
    return simplejpeg.encode_jpeg(pixels, 85, colorsubsampling="420")


def add_jpeg(builder, data, *masked_boxes):
    builder.writer.write_jpeg(builder.t, data, masked_boxes)
    return builder.advance_time(0.5)


def read_frames(builder):
    return [
        record
        for record in RecordStream(builder.raw_recording, 0, ()).read()
        if isinstance(record, Frame)
    ]


def read_pixels_at(builder, t, masks=()):
    (playback := Playback(builder.raw_recording, t, masks)).advance_to(t)
    return playback.pixels[..., :3].astype(int)


def get_max_redness(pixels):
    """Return the largest excess of red over green in the BGR image `pixels`."""
    return (pixels[..., 2] - pixels[..., 1]).max()


def test_jpeg_is_stored_without_decoding_and_a_duplicate_is_dropped(tmp_path, monkeypatch):
    monkeypatch.delattr(simplejpeg, "decode_jpeg")
    builder, data = RecordingBuilder(tmp_path), encode_page(Box(5, 5, 9, 9))
    add_jpeg(add_jpeg(builder, data), data, Box(900, 0, 9, 9))
    stored_frames = [
        item
        for item in RawRecordingReader(builder.raw_recording).read()
        if isinstance(item.record, Frame)
    ]
    assert [item.segment_reader.read_payload(item.payload_extent) for item in stored_frames] == [
        data
    ]
    assert builder.writer.frame_size == SCREEN_BOX[2:]


def test_changed_boxes_are_computed_when_the_recording_is_read(tmp_path):
    builder, boxes = RecordingBuilder(tmp_path), (Box(40, 40, 8, 16), Box(200, 200, 12, 4))
    add_jpeg(add_jpeg(builder, encode_page()), encode_page(*boxes, color=0))
    add_jpeg(
        add_jpeg(builder, encode_page(size=(200, 100))),
        encode_page(Box(0, 0, 32, 16), color=250, size=(200, 100)),
    )
    actual_changes = [frame.changes for frame in read_frames(builder)]
    assert actual_changes == [(SCREEN_BOX,), boxes, (Box(0, 0, 200, 100),), (Box(0, 0, 32, 16),)]


def test_frames_right_after_input_are_not_decoded_to_find_changes(tmp_path, monkeypatch):
    builder = add_jpeg(RecordingBuilder(tmp_path), encode_page())
    for index in range(5):
        add_jpeg(
            builder.add_input(KeyEvent, "Tab").advance_time(0.1),
            encode_page(Box(index * 20, 0, 9, 9)),
        )
    monkeypatch.delattr(simplejpeg, "decode_jpeg")
    assert [frame.changes for frame in read_frames(builder)] == [(SCREEN_BOX,)] * 6


def test_empty_screen_keeps_the_last_pixels_and_the_same_jpeg_restores_the_content(tmp_path):
    builder = add_jpeg(RecordingBuilder(tmp_path), data := encode_page(SCREEN_BOX))
    builder.writer.mark_screen_empty(builder.t)
    add_jpeg(builder.advance_time(1), data)
    assert [frame.content_box for frame in read_frames(builder)] == [SCREEN_BOX, None, SCREEN_BOX]
    assert get_max_redness(read_pixels_at(builder, 1)) > 250


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("mask_kind", ["frame mask", "option mask", "playback mask"])
def test_property_masked_box_leaves_no_color_residue(tmp_path, mask_kind, seed):
    rng = random.Random(seed)
    box = Box(*(rng.randrange(1, maximum) for maximum in (280, 200, 90, 60)))
    builder = RecordingBuilder(tmp_path, mask=(box,) if mask_kind == "option mask" else ())
    add_jpeg(builder, encode_page(box), *([box] if mask_kind == "frame mask" else []))
    pixels = read_pixels_at(builder, 0, (box,) if mask_kind == "playback mask" else ())
    pixels[box.align_to_grid(16).slices] = 255
    assert get_max_redness(pixels) == 0 and set(np.unique(pixels)) <= {255, *MASK_COLOR}
    assert (
        get_max_redness(read_pixels_at(builder, 0)) > 100
        if mask_kind == "playback mask"
        else not read_frames(builder)[0].is_raw_jpeg
    )


def test_moved_or_removed_mask_leaves_no_residue(tmp_path):
    builder, mask_boxes = (
        RecordingBuilder(tmp_path),
        [None, Box(32, 32, 160, 64), Box(32, 48, 160, 64), None],
    )
    playback = Playback(builder.raw_recording, 0)
    for index, mask_box in enumerate(mask_boxes):
        add_jpeg(builder, *([encode_page(mask_box), mask_box] if mask_box else [encode_page()]))
        playback.advance_to(index / 2)
        assert np.array_equal(playback.pixels[..., :3], read_pixels_at(builder, index / 2))
        assert get_max_redness(read_pixels_at(builder, index / 2)) == 0
    assert playback.pixels[..., :3].min() == 255


def test_press_inside_a_masked_box_has_no_pointer_event_in_the_record_stream(tmp_path):
    builder = add_jpeg(RecordingBuilder(tmp_path), encode_page(), Box(0, 0, 50, 50))
    builder.add_input(PointerEvent, "down", 9, 9).add_input(PointerEvent, "down", 99, 99)
    records = RecordStream(builder.raw_recording, 0, ()).read()
    assert [record.x for record in records if isinstance(record, PointerEvent)] == [99]


@pytest.mark.parametrize("is_applied_at_playback", [False, True])
def test_mask_is_labeled_hidden_only_if_the_label_fits(tmp_path, is_applied_at_playback):
    masks = wide_box, narrow_box = Box(10, 10, 120, 30), Box(10, 100, 20, 20)
    builder = (
        RecordingBuilder(tmp_path, mask=() if is_applied_at_playback else masks)
        .add_frame("red")
        .advance_time(1)
        .add_frame("blue")
    )
    pixels = read_pixels_at(builder, 1, masks if is_applied_at_playback else ())
    is_label_pixel = (pixels != MASK_COLOR[:3]).any(axis=2)
    assert (
        0.05 < is_label_pixel[wide_box.slices].mean() < 0.25
        and not is_label_pixel[narrow_box.slices].any()
    )
    assert np.ptp(np.nonzero(is_label_pixel[wide_box.slices])[1]) == pytest.approx(56, abs=8)
