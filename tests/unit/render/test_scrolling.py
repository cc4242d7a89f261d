import random

import numpy as np
import pytest

from testcam.geometry import Box
from testcam.render.draw.canvas import Canvas
from testcam.render.encode.encoders import open_encoder
from testcam.render.encode.scrolling import ScrollDetector

SCREEN_BOX = Box(0, 0, 640, 480)


def generate_page(seed):
    """Return the luma plane of a page with lines of random length and spacing."""
    rng, luma, y = random.Random(seed), np.full((1000, 640), 235, np.uint8), 0
    while (y := y + rng.randint(14, 60)) < 1000:
        luma[y : y + 10, 20 : rng.randint(100, 620)] = 30
    return luma


@pytest.mark.parametrize("seed", range(10))
def test_property_only_a_long_scroll_is_detected(seed):
    luma = generate_page(seed)[200:680].copy()
    detector = ScrollDetector(luma)

    def detect_scroll_to(next_luma):
        luma[:] = next_luma
        return detector.detect_scroll(SCREEN_BOX)

    assert not detect_scroll_to(generate_page(seed)[200:680] // 2), "the page dimmed by a backdrop"
    assert not detect_scroll_to(generate_page(seed)[204:684]), "a scroll by four pixels"
    assert detect_scroll_to(generate_page(seed)[264:744])
    assert detect_scroll_to(generate_page(seed)[224:704])
    assert not detect_scroll_to(generate_page(seed + 100)[:480]), "another page"
    assert not detect_scroll_to(np.full((480, 640), 235)), "a white page"


def list_keyframe_indexes(images, expects_page_changes):
    """Encode `images` one second apart, and return the indexes of those that became keyframes."""
    canvas = Canvas(SCREEN_BOX[2:])
    encoder = open_encoder("mp4", canvas, 30, 0, expects_page_changes)
    for index, luma in enumerate(images):
        canvas.pixels[:] = luma[..., None]
        encoder.encode_frame(index * 1000, [SCREEN_BOX])
    return [chunk.pts_ms // 1000 for chunk in encoder.close() if chunk.is_keyframe]


def test_first_scroll_adds_a_keyframe_only_if_page_changes_were_expected():
    images = [
        *(generate_page(seed)[:480] for seed in (2, 1, 0)),
        generate_page(0)[64:544],
        generate_page(0)[128:608],
    ]
    assert list_keyframe_indexes(images, expects_page_changes=False) == [0]
    assert list_keyframe_indexes(images, expects_page_changes=True) == [0, 3]
