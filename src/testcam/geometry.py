"""Rectangles in pixels."""

from collections.abc import Iterable
from typing import NamedTuple


class Box(NamedTuple):
    x: int
    y: int
    w: int
    h: int

    @classmethod
    def from_edges(cls, left: int, top: int, right: int, bottom: int) -> "Box":
        return cls(left, top, right - left, bottom - top)

    @property
    def right(self) -> int:
        return self.x + self.w

    @property
    def bottom(self) -> int:
        return self.y + self.h

    @property
    def edges(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.right, self.bottom

    @property
    def area(self) -> int:
        return self.w * self.h

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, for indexing an array of pixels."""
        x, y, w, h = self
        return slice(y, y + h), slice(x, x + w)

    def intersect_with(self, other: "Box") -> "Box | None":
        x, y, w, h = self
        left, top = max(x, other.x), max(y, other.y)
        right, bottom = min(x + w, other.x + other.w), min(y + h, other.y + other.h)
        return Box(left, top, right - left, bottom - top) if right > left and bottom > top else None

    def subtract_box(self, inner: "Box") -> list["Box"]:
        """Return the parts of this box outside `inner`, which must lie inside it."""
        parts = (
            Box.from_edges(self.x, self.y, self.right, inner.y),
            Box.from_edges(self.x, inner.bottom, self.right, self.bottom),
            Box.from_edges(self.x, inner.y, inner.x, inner.bottom),
            Box.from_edges(inner.right, inner.y, self.right, inner.bottom),
        )
        return [part for part in parts if part.area]

    def contains_box(self, other: "Box") -> bool:
        return self.intersect_with(other) == other

    def contains_point(self, x: float, y: float) -> bool:
        return self.x <= x < self.right and self.y <= y < self.bottom

    def translate_by(self, dx: int, dy: int) -> "Box":
        return Box(self.x + dx, self.y + dy, self.w, self.h)

    def expand_by(self, margin: int) -> "Box":
        return Box(self.x - margin, self.y - margin, self.w + 2 * margin, self.h + 2 * margin)

    def scale_by(self, factor: int) -> "Box":
        return Box(self.x * factor, self.y * factor, self.w * factor, self.h * factor)

    def to_grid_cells(self, cell_size: int) -> "Box":
        """Return the range of cells that this box overlaps, in a grid of `cell_size` pixels."""
        x, y, w, h = self
        return Box.from_edges(
            x // cell_size, y // cell_size, -(-(x + w) // cell_size), -(-(y + h) // cell_size)
        )

    def align_to_grid(self, cell_size: int) -> "Box":
        return self.to_grid_cells(cell_size).scale_by(cell_size)


def compute_bounding_box(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains all of one or more `boxes`."""
    edges = ((x, y, x + w, y + h) for x, y, w, h in boxes)
    lefts, tops, rights, bottoms = zip(*edges, strict=True)
    return Box.from_edges(min(lefts), min(tops), max(rights), max(bottoms))


def merge_boxes(boxes: Iterable[Box]) -> list[Box]:
    """Merge overlapping `boxes` wherever their bounding box is no larger than the sum of their
    areas.
    """
    merged: list[Box] = []
    for box in sorted(boxes, key=lambda box: -box.area):
        for index, other in enumerate(merged):
            if (
                other.intersect_with(box)
                and (union := compute_bounding_box((box, other))).area <= box.area + other.area
            ):
                merged[index] = union
                break
        else:
            merged.append(box)
    return merged
