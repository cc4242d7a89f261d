"""Small anti-aliased bitmaps with transparency, and the distance fields that their shapes are drawn
from.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from testcam.geometry import Box
from testcam.render.draw.text import Coverage
from testcam.storage.pixels import Pixels

Color = tuple[int, int, int]
_SUPERSAMPLING = 4


class Bitmap:
    """A bitmap that is drawn once and then composited any number of times. Compared by identity."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        #: Premultiplied blue, green and red, then opacity; each a plane from 0 to 1.
        self._planes = np.zeros((4, height, width), np.float32)
        self._blend_terms: tuple[np.ndarray, np.ndarray] | None = None

    def blend_color(
        self, mask: Coverage, color: Color, opacity: float = 1, x: int = 0, y: int = 0
    ) -> None:
        target = self._planes[:, y : y + mask.shape[0], x : x + mask.shape[1]]
        alpha = mask[: target.shape[1], : target.shape[2]] * np.float32(opacity)
        bgra = np.array([*color[::-1], 255], np.float32)[:, None, None] / np.float32(255)
        target += (bgra - target) * alpha

    def fill_color(self, color: Color, opacity: float = 1) -> None:
        bgra = np.array([*color[::-1], 255], np.float32) * np.float32(opacity / 255)
        self._planes[:] = bgra[:, None, None]

    def with_opacity(self, opacity: float) -> "Bitmap":
        if opacity == 1:
            return self
        copy = Bitmap(self.width, self.height)
        copy._planes = self._planes * np.float32(opacity)
        return copy

    def composite_onto(self, source_box: Box, destination: Pixels) -> None:
        if self._blend_terms is None:
            color = np.dstack(list(self._planes * np.float32(255 * 256))).astype(np.uint16)
            transparency = np.dstack([(1 - self._planes[3]) * np.float32(256)] * 4).astype(
                np.uint16
            )
            self._blend_terms = color + 127, transparency
        color, transparency = self._blend_terms
        destination[:] = (
            destination * transparency[source_box.slices] + color[source_box.slices]
        ) >> 8

    def compute_point_distance(self, x: float, y: float) -> Coverage:
        """Return the distance of each pixel's centre from `(x, y)`."""
        xs, ys = self._get_pixel_centers()
        distance: Coverage = np.sqrt((xs - x) ** 2 + (ys - y) ** 2)
        return distance

    def compute_line_distance(
        self, x0: float, y0: float, x1: float, y1: float
    ) -> tuple[Coverage, Coverage]:
        """Return each pixel's distance from a line segment, and the position of the nearest point
        on that segment, from 0 to 1.
        """
        xs, ys = self._get_pixel_centers()
        xs, ys, dx, dy = xs - x0, ys - y0, x1 - x0, y1 - y0
        fraction = ((xs * dx + ys * dy) / (dx * dx + dy * dy or 1)).clip(0, 1)
        return np.sqrt((xs - fraction * dx) ** 2 + (ys - fraction * dy) ** 2), fraction

    def compute_edge_distance(self, radius: float) -> Coverage:
        """Return each pixel's signed distance from the bitmap's edge, with corners rounded by
        `radius`. It is negative inside.
        """
        xs, ys = self._get_pixel_centers()
        x = np.maximum(abs(xs - self.width / 2) - (self.width / 2 - radius), 0)
        y = np.maximum(abs(ys - self.height / 2) - (self.height / 2 - radius), 0)
        outside: Coverage = np.sqrt(x * x + y * y) - radius
        return outside

    def draw_polygon(
        self,
        points: Sequence[tuple[float, float]],
        stroke_radius: float = 0,
        blur_radius: float = 0,
    ) -> Coverage:
        image = Image.new("L", (self.width * _SUPERSAMPLING, self.height * _SUPERSAMPLING))
        scaled_points = [(x * _SUPERSAMPLING, y * _SUPERSAMPLING) for x, y in points]
        draw = ImageDraw.Draw(image)
        draw.polygon(scaled_points, 255)
        if stroke_radius:
            draw.line(
                [*scaled_points, *scaled_points[:2]],
                255,
                round(2 * stroke_radius * _SUPERSAMPLING),
                joint="curve",
            )
        reduced = image.reduce(_SUPERSAMPLING).filter(ImageFilter.GaussianBlur(blur_radius))
        return np.asarray(reduced, np.float32) / np.float32(255)

    def _get_pixel_centers(self) -> tuple[Coverage, Coverage]:
        xs = np.arange(0.5, self.width, dtype=np.float32)
        return xs[None, :], np.arange(0.5, self.height, dtype=np.float32)[:, None]


def to_coverage(distance: Coverage, max_distance: float | Coverage = 0.0) -> Coverage:
    """Return an anti-aliased mask of the pixels whose `distance` is below `max_distance`."""
    inside: Coverage = (max_distance + 0.5 - distance).clip(0, 1)
    return inside
