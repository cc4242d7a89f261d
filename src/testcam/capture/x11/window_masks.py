"""Composes a frame in which some browser windows are withheld."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from testcam.capture.display_registry import ReplacementImage
from testcam.capture.x11.browser_windows import TopLevelWindow
from testcam.geometry import Box
from testcam.storage.changes import find_changed_boxes
from testcam.storage.pixels import Pixels, paint_masks


@dataclass
class WindowMasks:
    """How to alter a frame. Boxes are in screen pixels."""

    #: Painted over entirely.
    masked_boxes: list[Box] = field(default_factory=list)
    #: Filled from the previous frame, with a mask wherever the screen now differs from that.
    unverified_boxes: list[Box] = field(default_factory=list)
    #: Filled from the previous frame. They differ by a dialog, which the clip draws instead.
    frozen_boxes: list[Box] = field(default_factory=list)
    #: Drawn last, from the bottom up.
    images: list[ReplacementImage] = field(default_factory=list)

    @property
    def withheld_boxes(self) -> list[Box]:
        return [*self.masked_boxes, *self.unverified_boxes, *self.frozen_boxes]

    def compose_frame(
        self,
        screen_pixels: Pixels,
        previous_pixels: Pixels,
        frame_box: Box,
        windows: Iterable[TopLevelWindow],
    ) -> tuple[Pixels, list[Box]]:
        """Return the pixels to store, and the boxes that are masked in them.

        `screen_pixels` and the last stored `previous_pixels` both show `frame_box` of the screen.
        """
        pixels, masks = screen_pixels.copy(), list(self.masked_boxes)
        if previous_pixels.shape != pixels.shape:
            masks = self.withheld_boxes
        else:
            for box in (*self.unverified_boxes, *self.frozen_boxes):
                if not (visible_box := box.intersect_with(frame_box)):
                    continue
                area = visible_box.translate_by(-frame_box.x, -frame_box.y).slices
                pixels[area] = previous_pixels[area]
                if box in self.unverified_boxes:
                    changes = find_changed_boxes(previous_pixels[area], screen_pixels[area])
                    masks += (each.translate_by(visible_box.x, visible_box.y) for each in changes)
        masks = _make_disjoint(masks)
        paint_masks(pixels, frame_box, tuple(masks))
        for image in self.images:
            if visible_box := image.box.intersect_with(frame_box):
                source = image.pixels[visible_box.translate_by(-image.box.x, -image.box.y).slices]
                pixels[visible_box.translate_by(-frame_box.x, -frame_box.y).slices] = source
                masks = [*subtract_from_boxes(masks, visible_box), *image.masked_boxes]
        return pixels, masks + self._find_occluded_boxes(windows)

    def _find_occluded_boxes(self, windows: Iterable[TopLevelWindow]) -> list[Box]:
        """Return where another program covers a masked window, so that its page was not visible."""
        masked_below: list[Box] = []
        occluded: list[Box] = []
        for box, browser in windows:
            if not browser:
                occluded += filter(None, map(box.intersect_with, masked_below))
            elif box in self.masked_boxes:
                masked_below.append(box)
        return occluded


def subtract_from_boxes(boxes: Iterable[Box], hole: Box) -> list[Box]:
    parts: list[Box] = []
    for box in boxes:
        overlap = box.intersect_with(hole)
        parts += box.subtract_box(overlap) if overlap else [box]
    return parts


def _make_disjoint(boxes: list[Box]) -> list[Box]:
    """Return the same area as boxes that do not overlap."""
    parts: list[Box] = []
    for box in sorted(boxes, key=lambda box: box.area):
        parts = [*subtract_from_boxes(parts, box), box]
    return parts
