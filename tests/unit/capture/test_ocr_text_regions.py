import random

import numpy as np
from drawn_text import draw_screen, draw_text
from PIL import ImageDraw

from testcam.capture.ocr.text_regions import TextRegionFinder, detect_edges
from testcam.geometry import Box

SCREEN = Box(0, 0, 640, 480)


def find_regions(finder, image, changed_box):
    gray_pixels = np.asarray(image.convert("L"))
    return sorted(finder.find_regions(gray_pixels, detect_edges(gray_pixels), changed_box))


def test_each_cell_of_a_table_is_one_region():
    cells = [Box(10 + 200 * x, 10 + 24 * y, 200, 24) for x in range(3) for y in range(5)]
    texts = [((cell.x + 4, cell.y + 3), "Shipping address", "black", 14) for cell in cells]
    image = draw_screen(*texts, size=SCREEN[2:])
    for cell in cells:
        ImageDraw.Draw(image).rectangle(cell.edges, outline="black")
    regions = find_regions(TextRegionFinder(), image, SCREEN)
    assert len(regions) == len(cells)
    assert all(any(map(cell.contains_box, regions)) for cell in cells)


def test_reused_regions_equal_those_of_a_new_search():
    rng, finder, image = random.Random(0), TextRegionFinder(), draw_screen(size=SCREEN[2:])
    for _ in range(80):
        changed_box = Box(rng.randrange(500), rng.randrange(450), 140, 30)
        patch = draw_screen(size=changed_box[2:])
        draw_text(
            patch, (0, 0), rng.choice(["", "Sign in", "jq 4821 Xy"]), "black", rng.randint(11, 22)
        )
        image.paste(patch, changed_box[:2])
        expected_regions = find_regions(TextRegionFinder(), image, SCREEN)
        assert find_regions(finder, image, changed_box) == expected_regions
    assert len(expected_regions) > 10
