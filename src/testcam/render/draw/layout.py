"""Positions the recorded image and each overlay in an output frame."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from testcam.geometry import Box
from testcam.render.draw import annotations, overlays, text
from testcam.render.draw.bitmap import Bitmap
from testcam.render.draw.overlays import TILE_SIZE
from testcam.storage.records import Frame
from testcam.timeline import layers


class ViewTransform(NamedTuple):
    """Maps the region `source` of a recorded image to `target` in the output frame."""

    source: Box
    target: Box

    @classmethod
    def fit_inside(cls, source: Box, area: Box) -> "ViewTransform":
        scale = min(area.w / source.w, area.h / source.h, 1)
        w, h = max(1, round(source.w * scale)), max(1, round(source.h * scale))
        return cls(source, Box(area.x + (area.w - w) // 2, area.y + (area.h - h) // 2, w, h))

    def map_point(self, x: float, y: float) -> tuple[int, int]:
        source, target = self
        return (
            round(target.x + (x - source.x) * target.w / source.w),
            round(target.y + (y - source.y) * target.h / source.h),
        )

    def map_box(self, box: Box) -> Box:
        return Box.from_edges(*self.map_point(box.x, box.y), *self.map_point(box.right, box.bottom))


def compute_scale(frame: Frame, resolution: int) -> float:
    """Return the scale that makes the short side of `frame` equal `resolution`, or 1 if that is 0."""
    short_side = min(frame.width, frame.height)
    return (resolution or short_side) / short_side


def compute_frame_size(width: int, height: int, scale: float) -> tuple[int, int]:
    """Return the scaled size, rounded up to even numbers as encoders require. It is never enlarged."""
    scale = min(scale, 1)
    return (round(width * scale) + 1) // 2 * 2 or 2, (round(height * scale) + 1) // 2 * 2 or 2


class Sprite(NamedTuple):
    bitmap: Bitmap
    box: Box


def _make_sprite(bitmap: Bitmap, x: float, y: float, opacity: float = 1) -> Sprite:
    return Sprite(
        overlays.apply_opacity(bitmap, opacity),
        Box(round(x), round(y), bitmap.width, bitmap.height),
    )


def _make_centered_sprite(bitmap: Bitmap, x: float, y: float, opacity: float = 1) -> Sprite:
    return _make_sprite(bitmap, x - bitmap.width / 2, y - bitmap.height / 2, opacity)


@lru_cache(64)
def build_sprites(layer: layers.Layer, transform: ViewTransform, area: Box) -> tuple[Sprite, ...]:
    return tuple(_iter_sprites(layer, transform, area))


def _iter_sprites(layer: layers.Layer, transform: ViewTransform, area: Box) -> Iterator[Sprite]:
    # A tall frame is a phone's screen, and is viewed much smaller than its pixels.
    unit = round(max(0.75, math.sqrt(area.area) / 1150, area.w / 480 * (area.h > area.w * 1.4)), 2)
    margin, center_x = 14 * unit, area.w / 2
    match layer:
        case layers.Cursor():
            x, y = transform.map_point(*layer.position)
            hotspot_offset = overlays.CURSOR_HOTSPOT_OFFSET * unit
            yield _make_sprite(
                overlays.draw_cursor(unit, layer.is_pressed),
                x - hotspot_offset,
                y - hotspot_offset,
                layer.opacity,
            )
        case layers.TouchPoint():
            yield _make_centered_sprite(
                overlays.draw_touch_point(unit),
                *transform.map_point(*layer.position),
                layer.opacity,
            )
        case layers.Ripple():
            yield _make_centered_sprite(
                overlays.draw_ripple(unit, layer.progress), *transform.map_point(*layer.position)
            )
        case layers.ScrollIndicator():
            x, y = transform.map_point(*layer.position)
            yield _make_centered_sprite(
                overlays.draw_scroll_indicator(unit, layer.direction),
                x + 40 * unit,
                y + 10 * unit,
                layer.opacity,
            )
        case layers.Trail():
            yield from _iter_trail_sprites(layer, transform, area, unit)
        case layers.KeyBadges():
            badges = [
                (overlays.draw_badge(label, round(23 * unit)), opacity)
                for label, opacity in layer.labels
            ]
            left = (
                center_x - (sum(bitmap.width + margin / 2 for bitmap, _ in badges) - margin / 2) / 2
            )
            for bitmap, opacity in badges:
                yield _make_sprite(
                    bitmap, left, area.h - bitmap.height - min(64 * unit, area.h / 7), opacity
                )
                left += bitmap.width + margin / 2
        case layers.Label():
            color, icon = (
                (overlays.AMBER, "dot") if layer.is_capture_gap else (overlays.WHITE, "skip")
            )
            bitmap = overlays.draw_badge(layer.text, round(19 * unit), color, icon)
            yield _make_sprite(bitmap, center_x - bitmap.width / 2, margin * 1.5, layer.opacity)
        case layers.Caption():
            font_size = round(17 * unit)
            truncated = text.truncate_text(
                layer.text, font_size, area.w - 215 * unit, keep_end=True
            )
            bitmap = overlays.draw_badge(
                truncated,
                font_size,
                *((overlays.RED, "cross") if layer.has_failed else (overlays.WHITE, "")),
            )
            yield _make_sprite(bitmap, margin, area.h - bitmap.height - margin)
        case layers.CauseList():
            yield from itertools.starmap(_make_sprite, annotations.draw_cause_list(layer, area))
        case layers.Popup():
            anchor = layer.box and transform.map_box(layer.box)
            yield from itertools.starmap(_make_sprite, annotations.draw_popup(layer, anchor, area))
        case layers.Outline():
            lines = annotations.draw_outline(transform.map_box(layer.box), layer.is_occluder, area)
            yield from itertools.starmap(_make_sprite, lines)
        case layers.TimestampOverlay():
            font_size = max(11, round(13 * unit))
            truncated = text.truncate_text(layer.text, font_size, area.w * 0.8, keep_end=True)
            bitmap = overlays.draw_badge(truncated, font_size, overlays.GRAY, "", 0.72)
            yield _make_sprite(
                bitmap, area.w - bitmap.width - margin, area.h - bitmap.height - margin
            )


def _iter_trail_sprites(
    trail: layers.Trail, transform: ViewTransform, area: Box, unit: float
) -> Iterator[Sprite]:
    """Draw `trail` in tiles, so that its cost depends on its length and not on its bounding box."""
    points = [transform.map_point(*point) for point in trail.points]
    segment_count = len(points) - 1
    radii = [
        2.2 * unit * (1 if trail.is_drag else index / segment_count)
        for index in range(segment_count + 1)
    ]
    max_radius = 4 * unit + 1
    tiles: dict[tuple[int, int], list[overlays.TrailSegment]] = defaultdict(list)
    for ((x0, y0), (x1, y1)), end_radii in zip(
        itertools.pairwise(points), itertools.pairwise(radii), strict=True
    ):
        sample_count = min(int(math.dist((x0, y0), (x1, y1)) / max_radius), 2000) + 1
        tile_indices = {
            (
                int((x0 + (x1 - x0) * n / sample_count + dx) // TILE_SIZE),
                int((y0 + (y1 - y0) * n / sample_count + dy) // TILE_SIZE),
            )
            for n in range(sample_count + 1)
            for dx in (-max_radius, max_radius)
            for dy in (-max_radius, max_radius)
        }
        for column, row in tile_indices:
            x, y = column * TILE_SIZE, row * TILE_SIZE
            if area.contains_point(x, y):
                tiles[x, y].append((x0 - x, y0 - y, x1 - x, y1 - y, *end_radii))
    border_width, opacity = (1.2 * unit, 0.9) if trail.is_drag else (0, 0.4)
    for (x, y), segments in tiles.items():
        yield _make_sprite(
            overlays.draw_trail_tile(tuple(segments), border_width, opacity), x, y, trail.opacity
        )
