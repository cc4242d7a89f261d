"""Draws each overlay's bitmap. `unit` is the size of one design pixel in output pixels.

Each overlay has a light part and a dark or saturated part, so that it is visible on any background.
"""

from functools import lru_cache

import numpy as np

from testcam.render.draw import text
from testcam.render.draw.bitmap import Bitmap, Color, to_coverage

ACCENT: Color = (255, 84, 56)
WHITE: Color = (255, 255, 255)
NEAR_BLACK: Color = (17, 19, 26)
RED: Color = (255, 99, 99)
AMBER: Color = (255, 196, 71)
GRAY: Color = (190, 197, 212)

_ARROW = ((0, 0), (0, 19.5), (4.9, 15.2), (8.1, 22.4), (11.3, 21), (8.2, 14), (14.6, 14))
#: The offset of the cursor's tip from its bitmap's corner, in units.
CURSOR_HOTSPOT_OFFSET = 7
TILE_SIZE = 64

#: The two endpoints of a trail segment, in a tile's pixels, and the radius at each.
TrailSegment = tuple[int, int, int, int, float, float]


@lru_cache(64)
def apply_opacity(bitmap: Bitmap, opacity: float) -> Bitmap:
    return bitmap.with_opacity(opacity)


@lru_cache(8)
def draw_cursor(unit: float, is_pressed: bool) -> Bitmap:
    bitmap = Bitmap(round(32 * unit), round(42 * unit))
    scale, hotspot_offset = unit * (0.95 if is_pressed else 1.1), CURSOR_HOTSPOT_OFFSET * unit
    arrow = [(hotspot_offset + x * scale, hotspot_offset + y * scale) for x, y in _ARROW]
    bitmap.blend_color(
        bitmap.draw_polygon([(x, y + 1.5 * unit) for x, y in arrow], 2 * unit, 2 * unit),
        NEAR_BLACK,
        0.4,
    )
    bitmap.blend_color(bitmap.draw_polygon(arrow, 1.8 * unit), WHITE)
    bitmap.blend_color(bitmap.draw_polygon(arrow), NEAR_BLACK)
    return bitmap


def _create_radial_bitmap(radius: float) -> tuple[Bitmap, text.Coverage]:
    bitmap = Bitmap(side := 2 * int(radius + 2), side)
    return bitmap, bitmap.compute_point_distance(side / 2, side / 2)


@lru_cache(128)
def draw_ripple(unit: float, progress: float) -> Bitmap:
    radius = (10 + 24 * (1 - (1 - progress) ** 3)) * unit
    bitmap, distance = _create_radial_bitmap(radius + 4 * unit)
    opacity = 1 - progress**2
    bitmap.blend_color(to_coverage(distance, radius), ACCENT, 0.28 * opacity)
    bitmap.blend_color(to_coverage(abs(distance - radius), 3 * unit), WHITE, 0.7 * opacity)
    bitmap.blend_color(to_coverage(abs(distance - radius), 1.8 * unit), ACCENT, opacity)
    return bitmap


@lru_cache(4)
def draw_touch_point(unit: float) -> Bitmap:
    bitmap, distance = _create_radial_bitmap(16 * unit)
    bitmap.blend_color(to_coverage(distance, 16 * unit), WHITE, 0.85)
    bitmap.blend_color(to_coverage(distance, 13.5 * unit), ACCENT, 0.9)
    return bitmap


@lru_cache(8)
def draw_scroll_indicator(unit: float, direction: str) -> Bitmap:
    bitmap, distance = _create_radial_bitmap(17 * unit)
    bitmap.blend_color(to_coverage(distance, 17 * unit), WHITE, 0.9)
    bitmap.blend_color(to_coverage(distance, 15.5 * unit), ACCENT)
    rotation = {"right": 1, "down": 1j, "left": -1, "up": -1j}[direction] * unit
    center = complex(bitmap.width / 2, bitmap.height / 2)
    for tip in (0.5, 7):
        for side in (-6j, 6j):
            start, end = center + tip * rotation, center + (tip - 6 + side) * rotation
            line, _ = bitmap.compute_line_distance(start.real, start.imag, end.real, end.imag)
            bitmap.blend_color(to_coverage(line, 1.2 * unit), WHITE)
    return bitmap


@lru_cache(128)
def draw_trail_tile(
    segments: tuple[TrailSegment, ...], border_width: float, opacity: float
) -> Bitmap:
    bitmap = Bitmap(TILE_SIZE, TILE_SIZE)
    edge_distance = np.full((TILE_SIZE, TILE_SIZE), TILE_SIZE, np.float32)
    for x0, y0, x1, y1, start, end in segments:
        distance, fraction = bitmap.compute_line_distance(x0, y0, x1, y1)
        np.minimum(edge_distance, distance - (start + (end - start) * fraction), out=edge_distance)
    if border_width:
        bitmap.blend_color(to_coverage(edge_distance, border_width), WHITE, 0.6 * opacity)
    bitmap.blend_color(to_coverage(edge_distance), ACCENT, opacity)
    return bitmap


@lru_cache(32)
def draw_badge(
    label: str, font_size: int, color: Color = WHITE, icon: str = "", opacity: float = 0.88
) -> Bitmap:
    glyphs = text.render_text(label, font_size)
    padding, icon_width = round(font_size * 0.7), round(font_size * 1.15) if icon else 0
    bitmap = Bitmap(glyphs.shape[1] + 2 * padding + icon_width, round(font_size * 1.9))
    edge_distance = bitmap.compute_edge_distance(font_size * 0.55)
    bitmap.blend_color(to_coverage(edge_distance), NEAR_BLACK, opacity)
    bitmap.blend_color(to_coverage(abs(edge_distance + 0.8), 0.5), WHITE, 0.25)
    bitmap.blend_color(
        glyphs, color, 1, padding + icon_width, (bitmap.height - glyphs.shape[0]) // 2
    )
    if icon:
        bitmap.blend_color(
            draw_icon(icon, font_size),
            color,
            1,
            padding - font_size // 10,
            (bitmap.height - font_size) // 2,
        )
    return bitmap


def draw_icon(name: str, size: int) -> text.Coverage:
    bitmap, unit = Bitmap(size, size), size / 10
    if name == "skip":
        left, right = (
            [(x, 2 * unit), (x + 4.4 * unit, 5 * unit), (x, 8 * unit)]
            for x in (0.6 * unit, 5 * unit)
        )
        return np.maximum(bitmap.draw_polygon(left), bitmap.draw_polygon(right))
    if name == "cross":
        down, _ = bitmap.compute_line_distance(2.2 * unit, 2.4 * unit, 7.4 * unit, 7.6 * unit)
        up, _ = bitmap.compute_line_distance(2.2 * unit, 7.6 * unit, 7.4 * unit, 2.4 * unit)
        return to_coverage(np.minimum(down, up), 0.9 * unit)
    return to_coverage(bitmap.compute_point_distance(4.6 * unit, 5 * unit), 2.6 * unit)
