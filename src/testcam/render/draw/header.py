"""Draws a clip's header: the test's title, its headline and the current step. It is sized for a
phone.
"""

from functools import lru_cache

import numpy as np

from testcam.render.draw import text
from testcam.render.draw.bitmap import Bitmap, Color
from testcam.render.draw.overlays import GRAY, NEAR_BLACK, RED, WHITE, draw_icon
from testcam.timeline.layers import StepBar

_GREEN: Color = (87, 214, 141)
_BAR_COLOR: Color = (36, 40, 52)
#: The font is then 12 px high on a screen that is 390 px wide.
_FONT_SIZES_PER_WIDTH = 32


def compute_font_size(width: int) -> int:
    return max(14, round(width / _FONT_SIZES_PER_WIDTH))


def _draw_background(width: int, height: int, color: Color, edge_color: Color) -> Bitmap:
    bitmap = Bitmap(width, (height + 1) // 2 * 2)
    bitmap.fill_color(color)
    bitmap.blend_color(
        np.ones((bitmap.height, max(3, compute_font_size(width) // 5)), np.float32), edge_color
    )
    return bitmap


class ClipHeader:
    """A clip's header. `headline` is None for a test that passed."""

    def __init__(self, width: int, title: str, headline: str | None, has_step_bar: bool) -> None:
        self._width, self._edge_color = width, _GREEN if headline is None else RED
        self.has_step_bar = has_step_bar
        font_size = compute_font_size(width)
        padding, small_font_size = round(font_size * 0.7), round(font_size * 0.82)
        max_width = width - 2.2 * padding
        lines = [
            (
                text.truncate_text(title, small_font_size, max_width, keep_end=True),
                small_font_size,
                GRAY,
            )
        ]
        lines += [
            (line, font_size, RED)
            for line in text.wrap_text(headline or "", font_size, max_width)
            if line
        ]
        rendered_lines = [
            (text.render_text(line, line_size), color) for line, line_size, color in lines
        ]
        y = round(padding * 0.4)
        self.heading = _draw_background(
            width, sum(len(row) for row, _ in rendered_lines) + 2 * y, NEAR_BLACK, self._edge_color
        )
        for glyphs, color in rendered_lines:
            self.heading.blend_color(glyphs, color, 1, round(padding * 1.2), y)
            y += len(glyphs)
        self.height = self.heading.height + (
            self.draw_step_bar(StepBar()).height if has_step_bar else 0
        )

    def draw_step_bar(self, step: StepBar) -> Bitmap:
        """Draw the step bar without its clock, which changes in every frame."""
        return _draw_step_bar(
            self._width, step.text, step.counter_text, step.has_failed, self._edge_color
        )

    def draw_clock(self, step: StepBar) -> tuple[Bitmap, int]:
        """Return the clock's bitmap and its x position."""
        font_size = compute_font_size(self._width)
        bitmap, small_font_size = (
            Bitmap(_compute_clock_width(font_size), self.draw_step_bar(step).height),
            round(font_size * 0.72),
        )
        bitmap.fill_color(_BAR_COLOR)
        # Use cached glyphs, since laying out a new string in every frame is slow.
        glyphs = [_render_glyph(character, small_font_size) for character in step.elapsed_text]
        x = max(0.0, bitmap.width - sum(advance for _, advance in glyphs) - font_size * 0.6 - 2)
        for glyph, advance in glyphs:
            bitmap.blend_color(glyph, GRAY, 1, round(x), (bitmap.height - len(glyph)) // 2)
            x += advance
        return bitmap, self._width - bitmap.width


@lru_cache(64)
def _render_glyph(character: str, font_size: int) -> tuple[text.Coverage, float]:
    return text.render_text(character, font_size), text.measure_width(character, font_size)


def _compute_clock_width(font_size: int) -> int:
    return font_size * 2 * 2


@lru_cache(4)
def _draw_step_bar(
    width: int, title: str, counter_text: str, has_failed: bool, edge_color: Color
) -> Bitmap:
    font_size = compute_font_size(width)
    bitmap = _draw_background(width, round(font_size * 1.75), _BAR_COLOR, edge_color)
    x = round(font_size * 0.84)

    def append_glyphs(glyphs: text.Coverage, color: Color, gap: float) -> None:
        nonlocal x
        bitmap.blend_color(glyphs, color, 1, x, (bitmap.height - len(glyphs)) // 2)
        x += glyphs.shape[1] + round(font_size * gap)

    if counter_text:
        append_glyphs(text.render_text(counter_text, round(font_size * 0.72)), GRAY, 0.5)
    if has_failed:
        append_glyphs(draw_icon("cross", font_size), RED, 0.15)
    if (max_width := width - _compute_clock_width(font_size) - x) > font_size:
        append_glyphs(
            text.render_text(text.truncate_text(title, font_size, max_width), font_size), WHITE, 0
        )
    return bitmap
