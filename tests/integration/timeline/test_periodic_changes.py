"""Periodic change detection on drawn widgets, through each capture path.

Each `draw_*` function draws frame `index` of an animation. `variant` is None, or a color or shape
that replaces the usual one in that frame.
"""

import io
import random

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw
from recording_builder import RecordingBuilder

from testcam.capture.video import VideoFrameWriter
from testcam.storage.decoded_video import H264Decoder
from testcam.storage.record_stream import RecordStream
from testcam.storage.records import Frame
from testcam.timeline.entries import sort_and_mark_gaps
from testcam.timeline.periodic_changes import PeriodicChange, mark_periodic_changes

SIZE = 512, 384
CAPTURE_PATHS = "x11", "browser", "android", "file"


def draw_indicator(canvas, index, variant):
    canvas.ellipse((101, 101, 125, 125), variant or ("green", "grey")[index % 2])


def draw_ring_spinner(canvas, index, variant):
    if variant == "check mark":
        canvas.line((107, 117, 114, 124, 126, 108), "#26c", 3)
    else:
        canvas.arc((100, 100, 132, 132), index * 47, index * 47 + 250, variant or "#26c", 4)


def draw_line_spinner(canvas, index, variant):
    strokes = [(6, 0, 6, 12), (11, 1, 1, 11), (0, 6, 12, 6), (1, 1, 11, 11)]
    shapes = {"cross": strokes[1::2], "check mark": [(0, 7, 4, 12), (4, 12, 12, 0)]}
    for stroke in shapes.get(variant, [strokes[index % 4]]):
        canvas.line([101 + end for end in stroke], "red" if variant == "red" else "black", 2)


def draw_counter(canvas, index, variant):
    for digit_index, digit in enumerate(f"{index:02}"):
        canvas.text((101 + digit_index * 10, 100), digit, variant or "black", font_size=16)


def draw_progress_bar(canvas, index, variant):
    """Draw a short indeterminate progress bar, whose block slides back and forth."""
    canvas.rectangle((100, 100, 120, 103), "#ddd")
    canvas.rectangle(
        (left := 100 + 2 * abs(index % 10 - 5), 100, left + 10, 103), variant or "#2a4"
    )


def draw_caret(canvas, index, variant):
    canvas.text((70, 100), "Ada", "black", font_size=16)
    if index % 2:
        canvas.line((101, 100, 101, 118), "black")


def record_images(builder, capture_path, images, period_s):
    """Store `images`, `period_s` apart, in the encoding that `capture_path` uses."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = *SIZE, "yuv420p"
    encoder.options = {"tune": "zerolatency", "preset": "veryfast", "qp": "26", "g": "25"}
    decoder, frame_writer = H264Decoder(), VideoFrameWriter(builder.writer)
    for image in images:
        if capture_path == "x11":
            builder.add_frame(np.asarray(image.convert("RGBA"))[..., (2, 1, 0, 3)].copy())
        elif capture_path == "browser":
            image.save(file := io.BytesIO(), "JPEG", quality=85)
            builder.writer.write_jpeg(builder.t, file.getvalue())
        else:
            (packet,) = encoder.encode(av.VideoFrame.from_image(image))
            if capture_path == "android":
                builder.writer.write_packet(builder.t, packet.is_keyframe, bytes(packet))
            else:
                frame_writer.add_frame(builder.t, decoder.decode_packet(bytes(packet)))
                frame_writer.flush()
        builder.advance_time(period_s)
    builder.advance_time(0.5).end_run()


def find_content_changes(
    directory, capture_path, draw_widget, period_s, variants=None, frame_count=60
):
    """Record `draw_widget`, and return the indexes of the frames that are not periodic changes.

    `variants` maps a frame index to the variant that is drawn in it.
    """

    def render_image(index):
        draw_widget(
            ImageDraw.Draw(image := Image.new("RGB", SIZE, "white")),
            index,
            (variants or {}).get(index),
        )
        return image

    record_images(
        builder := RecordingBuilder(directory, SIZE),
        capture_path,
        map(render_image, range(frame_count)),
        period_s,
    )
    entries = mark_periodic_changes(
        sort_and_mark_gaps(RecordStream(builder.raw_recording, 0, ()).read())
    )
    frames = [entry for entry in entries if isinstance(entry, Frame)]
    return [round(frame.t / period_s) for frame in frames if not isinstance(frame, PeriodicChange)]


@pytest.mark.parametrize("capture_path", CAPTURE_PATHS)
@pytest.mark.parametrize("period_s", [0.1, 1.0])
@pytest.mark.parametrize(
    ("draw_widget", "variant"),
    [
        (draw_indicator, "red"),
        (draw_indicator, "#444"),
        (draw_ring_spinner, "red"),
        (draw_ring_spinner, "check mark"),
        (draw_line_spinner, "red"),
        (draw_line_spinner, "check mark"),
        (draw_line_spinner, "cross"),
        (draw_counter, "red"),
        (draw_progress_bar, "red"),
    ],
)
def test_single_variant_frame_is_a_content_change_and_the_others_are_periodic(
    tmp_path, capture_path, period_s, draw_widget, variant
):
    change_indexes = find_content_changes(
        tmp_path, capture_path, draw_widget, period_s, {45: variant}
    )
    assert 45 in change_indexes
    assert [index for index in change_indexes if 12 < index < 44 or 47 < index < 59] == []


@pytest.mark.parametrize("capture_path", CAPTURE_PATHS)
def test_blinking_caret_is_periodic(tmp_path, capture_path):
    change_indexes = find_content_changes(tmp_path, capture_path, draw_caret, 0.5, frame_count=30)
    assert [index for index in change_indexes if 4 < index < 29] == []


@pytest.mark.parametrize("capture_path", CAPTURE_PATHS)
def test_dot_spinner_is_periodic(tmp_path, capture_path):
    """Consecutive states of this spinner differ by one dot, and its cycle is ten frames long."""

    def draw_dot_spinner(canvas, index, variant):
        dot_positions = (0, 0), (6, 0), (6, 5), (6, 10), (0, 10), (0, 5)
        states = "015", "012", "0125", "123", "1234", "234", "345", "0345", "045", "0145"
        for x, y in (dot_positions[int(dot)] for dot in states[index % 10]):
            canvas.rectangle((101 + x, 101 + y, 103 + x, 103 + y), "black")

    change_indexes = find_content_changes(tmp_path, capture_path, draw_dot_spinner, 0.08)
    assert [index for index in change_indexes if 12 < index < 58] == []


def test_indicator_turning_red_is_a_content_change_from_the_first_cycles_and_every_time(tmp_path):
    change_indexes = find_content_changes(
        tmp_path, "x11", draw_indicator, 1, dict.fromkeys((3, 11, 19), "red"), 24
    )
    assert {3, 11, 19} <= set(change_indexes)


def test_counter_that_stays_red_is_periodic_between_its_two_color_changes(tmp_path):
    change_indexes = find_content_changes(
        tmp_path, "x11", draw_counter, 1, dict.fromkeys(range(15, 35), "red"), 45
    )
    assert {15, 35} <= set(change_indexes) and not set(change_indexes) & {
        *range(19, 34),
        *range(38, 44),
    }


@pytest.mark.parametrize("seed", range(16))
def test_property_new_color_is_a_content_change_at_any_period_and_position(tmp_path, seed):
    rng = random.Random(seed)
    draw_widget, variant_index = (
        rng.choice([draw_indicator, draw_ring_spinner, draw_counter, draw_progress_bar]),
        rng.randrange(12, 28),
    )
    color, period_s = rng.choice(["red", "magenta", "#f80"]), rng.uniform(0.05, 1.2)
    dx, dy = rng.randrange(-100, 150), rng.randrange(-100, 180)

    def draw_translated(canvas, index, variant):
        draw_widget(ImageDraw.Draw(layer := Image.new("RGB", SIZE, "white")), index, variant)
        canvas._image.paste(layer, (dx, dy))

    change_indexes = find_content_changes(
        tmp_path, CAPTURE_PATHS[seed % 4], draw_translated, period_s, {variant_index: color}, 32
    )
    assert variant_index in change_indexes
    assert len([index for index in change_indexes if 10 < index < 31]) <= 4
