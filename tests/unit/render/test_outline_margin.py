import numpy as np

from testcam.geometry import Box
from testcam.render.draw.outline_margin import expand_to_whitespace


def test_outline_expands_to_the_whole_word_but_not_the_next_word():
    blank_image = np.full((60, 200, 4), 255, np.uint8)
    text_image = blank_image.copy()
    for x in (4, 30, 38, 46, 54, 80):
        text_image[20:40, x : x + 6] = 0
    assert expand_to_whitespace(Box(41, 24, 8, 16), [blank_image, text_image]) == Box.from_edges(
        30, 20, 60, 40
    )


def test_outline_is_unchanged_without_surrounding_whitespace():
    noise_image = np.random.default_rng(1).integers(0, 256, (300, 300, 4), np.uint8)
    assert expand_to_whitespace(Box(100, 100, 20, 20), [noise_image]) == Box(100, 100, 20, 20)
