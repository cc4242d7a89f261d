"""Draws the overlays that explain a failure: causes, popups and outlines."""

from collections.abc import Iterator
from functools import lru_cache

from testcam.geometry import Box
from testcam.render.draw import overlays, text
from testcam.render.draw.bitmap import Bitmap, Color, to_coverage
from testcam.render.draw.header import compute_font_size
from testcam.render.draw.overlays import ACCENT, AMBER, NEAR_BLACK, WHITE
from testcam.timeline.layers import CauseList, Popup

_TITLE_COLOR: Color = (100, 108, 124)
_POPUP_TITLES = {"select": "Open list", "beforeunload": "Dialog: leave this page?"}

#: A bitmap, and the x and y of its top left corner.
PositionedBitmap = tuple[Bitmap, int, int]


def draw_cause_list(causes: CauseList, area: Box) -> Iterator[PositionedBitmap]:
    font_size = round(compute_font_size(area.w) * 0.85)
    gap = font_size // 2
    lines = [text.truncate_text(line, font_size, area.w - 4 * font_size) for line in causes.lines]
    badges = [overlays.draw_badge(line, font_size, AMBER, "dot", 0.94) for line in lines]
    height = sum(bitmap.height + gap // 2 for bitmap in badges)
    y = gap if causes.is_at_top else area.h - height - gap // 2
    for bitmap in badges:
        yield bitmap, gap, y
        y += bitmap.height + gap // 2


def draw_popup(popup: Popup, anchor: Box | None, area: Box) -> Iterator[PositionedBitmap]:
    """Draw `popup` below `anchor`, or else at the top of `area`, where a browser shows a dialog."""
    font_size = round(compute_font_size(area.w) * 0.7)
    title = _POPUP_TITLES.get(popup.kind, f"Dialog: {popup.kind}")
    max_width = min(area.w - 4 * font_size, 22 * font_size)
    if popup.kind == "select":
        max_line_count = max(1, round(area.h / (font_size * 1.4)) - 4)
        lines = [
            text.truncate_text(line, font_size, max_width) for line in popup.lines[:max_line_count]
        ]
    else:
        lines = [
            part for line in popup.lines for part in text.wrap_text(line, font_size, max_width)
        ]
    bitmap = _draw_card(title, tuple(lines), font_size, anchor.w if anchor else 12 * font_size)
    if anchor:
        x, y = min(anchor.x, area.w - bitmap.width), min(anchor.bottom + 2, area.h - bitmap.height)
        yield bitmap, max(0, x), max(0, y)
    else:
        yield bitmap, (area.w - bitmap.width) // 2, 3 * font_size


@lru_cache(4)
def _draw_card(title: str, lines: tuple[str, ...], font_size: int, min_width: int) -> Bitmap:
    rows = [(text.render_text(title, round(font_size * 0.8)), _TITLE_COLOR)]
    rows += [(text.render_text(line, font_size), NEAR_BLACK) for line in lines]
    padding = round(font_size * 0.6)
    width = max(min_width, max(glyphs.shape[1] for glyphs, _ in rows) + 2 * padding)
    bitmap = Bitmap(width, sum(len(glyphs) for glyphs, _ in rows) + 2 * padding)
    edge_distance = bitmap.compute_edge_distance(font_size * 0.4)
    bitmap.blend_color(to_coverage(edge_distance), NEAR_BLACK, 0.75)
    bitmap.blend_color(to_coverage(edge_distance + max(1.5, font_size / 14)), WHITE)
    y = padding
    for glyphs, color in rows:
        bitmap.blend_color(glyphs, color, 1, padding, y)
        y += len(glyphs)
    return bitmap


def draw_outline(box: Box, is_occluder: bool, area: Box) -> Iterator[PositionedBitmap]:
    """Draw an outline around `box` as four edges, so that its cost is independent of the area
    inside.
    """
    line_width, color = max(2, round(area.w / 260)), AMBER if is_occluder else ACCENT
    # Clip to `area`, so that the outline of an element that fills it stays visible.
    if not (
        outline_box := box.expand_by(0 if is_occluder else 2 * line_width + 2).intersect_with(
            area.expand_by(-line_width)
        )
    ):
        return
    for margin, width, stroke_color in (
        (line_width // 2 + 1, 2 * line_width + 2, WHITE),
        (0, line_width, color),
    ):
        outer = outline_box.expand_by(margin)
        for edge in (
            outer.subtract_box(inner)
            if (inner := outer.expand_by(-width)).w > 0 < inner.h
            else [outer]
        ):
            bitmap = Bitmap(edge.w, edge.h)
            bitmap.fill_color(stroke_color)
            yield bitmap, edge.x, edge.y
    if is_occluder:
        label = overlays.draw_badge(
            "covers it", round(compute_font_size(area.w) * 0.7), AMBER, "", 0.94
        )
        label_y = outline_box.y - label.height - line_width
        yield (
            label,
            max(0, outline_box.right - label.width - 2 * line_width),
            label_y if label_y > 0 else outline_box.y + 3 * line_width,
        )
