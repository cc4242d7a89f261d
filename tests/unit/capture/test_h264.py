import itertools
import random

import av
import numpy as np
import pytest

from testcam.capture.android.h264 import AccessUnit, AccessUnitParser
from testcam.storage.decoded_video import H264Decoder

START_CODE = b"\0\0\1"
SPS, PPS = START_CODE + b"\x67abc", START_CODE + b"\x68d"
KEYFRAME, DELTA_FRAME = START_CODE + b"\x65\x88key frame", START_CODE + b"\x41\x88next frame"


def test_property_frames_and_their_times_are_found_however_the_stream_is_chunked():
    rng = random.Random(5)
    for _ in range(200):
        frames = [
            START_CODE
            + bytes([0x65 if index in (0, 4) else 0x41, 0x88, index + 1])
            + bytes(rng.choices(range(1, 256), k=rng.randrange(1, 90)))
            for index in range(6)
        ]
        frames[3] += START_CODE + b"\x41\x20second slice"
        stream, parser, units = b"\0".join([b"", SPS, PPS, *frames]), AccessUnitParser(), []
        offsets = [0, *sorted(rng.sample(range(len(stream)), 20)), len(stream)]
        for start, end in itertools.pairwise(offsets):
            units += parser.parse_chunk(start, stream[start:end])
        units += parser.flush()
        assert units == [
            AccessUnit(
                max(offset for offset in offsets if offset <= stream.index(frame)),
                index in (0, 4),
                SPS + PPS + frame if index in (0, 4) else frame,
            )
            for index, frame in enumerate(frames)
        ]


def test_flush_returns_the_pending_frame_and_parsing_continues():
    parser = AccessUnitParser()
    assert [*parser.parse_chunk(1, SPS + PPS[:-1]), *parser.flush()] == []
    assert [*parser.parse_chunk(2, PPS[-1:] + KEYFRAME), *parser.parse_chunk(2.5, b"")] == []
    assert [*parser.flush(), *parser.flush()] == [AccessUnit(2, True, SPS + PPS + KEYFRAME)]
    assert [*parser.parse_chunk(3, DELTA_FRAME), *parser.flush()] == [
        AccessUnit(3, False, DELTA_FRAME)
    ]
    assert [*parser.parse_chunk(4, DELTA_FRAME), *parser.parse_chunk(5, KEYFRAME)] == [
        AccessUnit(4, False, DELTA_FRAME)
    ]
    assert [*parser.flush()] == [AccessUnit(5, True, SPS + PPS + KEYFRAME)]


def test_real_frames_decode_from_any_keyframe():
    encoder, parser, units = av.CodecContext.create("libx264", "w"), AccessUnitParser(), []
    encoder.width, encoder.height, encoder.pix_fmt = 64, 64, "yuv420p"
    encoder.options = {"tune": "zerolatency", "x264-params": "slices=2:keyint=5:scenecut=0"}
    for index in range(12):
        (packet,) = encoder.encode(
            av.VideoFrame.from_ndarray(np.full((64, 64, 3), index * 20, "u1"))
        )
        units += parser.parse_chunk(index, bytes(packet))
        if index % 3 == 2:
            units += parser.flush()
    assert [(unit.t, unit.is_keyframe) for unit in units] == [
        (index, index % 5 == 0) for index in range(12)
    ]
    decoder = H264Decoder()
    gray_levels = [
        decoder.decode_packet(unit.data).to_ndarray(format="rgb24").mean() for unit in units[5:]
    ]
    assert gray_levels == pytest.approx([index * 20 for index in range(5, 12)], abs=4)


def test_a_stream_that_is_not_h264_is_rejected():
    with pytest.raises(ValueError, match=r"not H\.264"):
        list(AccessUnitParser().parse_chunk(0, b"x" * (33 << 20)))
