"""Finds the changed boxes between JPEG frames that were stored undecoded.

Only a periodic change needs boxes, since any other is kept anyway. So frames are not decoded at all
while the test is active, and otherwise at a quarter of their size.
"""

import numpy as np
import simplejpeg
from msgspec.structs import replace

from testcam.geometry import Box
from testcam.storage.changes import find_bounding_boxes
from testcam.storage.pixels import (
    JPEG_BLOCK_SIZE,
    Pixels,
    check_frame_size,
    translate_decode_errors,
)
from testcam.storage.records import MAX_SMALL_CHANGE_RATIO, Frame
from testcam.storage.thumbnails import compute_thumbnails

#: Each decoded pixel is the mean of this many a side.
_DOWNSCALE_FACTOR = 4
#: After input or a large change, frames count as large changes for this long. They are kept in
#: any case, and the only cost is that a spinner which begins then shows this much longer.
_ACTIVITY_S = 0.4
#: A change moves its whole JPEG block a little, of 255. Leaving that out gives it a tight box.
_MAX_RINGING = 12


class JpegChangeDetector:
    def __init__(self, active_until_t: float) -> None:
        self._active_until_t = active_until_t
        self._last: tuple[Frame, bytes] | None = None
        #: The last frame, if it had to be decoded.
        self._last_pixels: Pixels | None = None

    def mark_activity(self, t: float) -> None:
        """Record activity at `t`, which the cut keeps."""
        self._active_until_t = max(self._active_until_t, t + _ACTIVITY_S)

    def clear_previous_frame(self) -> None:
        """Call this when a frame that is not a JPEG has changed the screen."""
        self._last = self._last_pixels = None

    def annotate_changes(self, frame: Frame, data: bytes) -> Frame:
        """Return `frame`, whose JPEG is `data`, with its changed boxes in place of the whole
        screen.
        """
        last, before = self._last, self._last_pixels
        self._last, self._last_pixels = (frame, data), None
        if last is None or last[0].changes != frame.changes:
            self.mark_activity(frame.t)
            return frame
        if frame.t < self._active_until_t:
            return frame
        check_frame_size(frame.width, frame.height)
        screen = Box(0, 0, frame.width, frame.height)
        before = _decode_downscaled(last[1], screen) if before is None else before
        after = self._last_pixels = _decode_downscaled(data, screen)
        # Where the means are all the same, something too fine for them has changed.
        changes = [
            box.scale_by(_DOWNSCALE_FACTOR).intersect_with(screen) or screen
            for box in _find_differences(before, after)
        ]
        changes = changes or [screen]
        if any(box.area > screen.area * MAX_SMALL_CHANGE_RATIO for box in changes):
            self.mark_activity(frame.t)
        thumbnails = compute_thumbnails(
            changes, screen, lambda box: after[box.to_grid_cells(_DOWNSCALE_FACTOR).slices]
        )
        return replace(frame, changes=tuple(changes), thumbnails=thumbnails)


@translate_decode_errors()
def _decode_downscaled(data: bytes, screen: Box) -> Pixels:
    _, _, width, height = screen.to_grid_cells(_DOWNSCALE_FACTOR)
    pixels: Pixels = simplejpeg.decode_jpeg(
        data,
        "BGRX",
        fastupsample=True,
        min_width=width,
        min_height=height,
        min_factor=_DOWNSCALE_FACTOR,
    )
    if pixels.shape[:2] == (height, width):
        return pixels
    # An image of a few pixels is decoded at another scale.
    return np.zeros((height, width, 4), np.uint8)


def _find_differences(before: Pixels, after: Pixels) -> list[Box]:
    """The encoder repeats what is still bit for bit, so any difference is a change."""
    boxes = []
    diff_mask = before.view(np.uint32)[..., 0] != after.view(np.uint32)[..., 0]
    for box in find_bounding_boxes(diff_mask, _DOWNSCALE_FACTOR, _DOWNSCALE_FACTOR):
        boxes += _trim_ringing(box, before, after) if box.area <= diff_mask.size / 16 else [box]
    return boxes


def _trim_ringing(box: Box, before: Pixels, after: Pixels) -> list[Box]:
    distance = np.abs(before[box.slices].astype(np.int16) - after[box.slices]).max(axis=2)
    sharp_boxes = find_bounding_boxes(distance > _MAX_RINGING, _DOWNSCALE_FACTOR, _DOWNSCALE_FACTOR)
    # A faint change that reaches more than a block from the sharp ones is not ringing.
    faint_mask = distance > 0
    for sharp_box in sharp_boxes:
        if nearby_box := sharp_box.expand_by(JPEG_BLOCK_SIZE // _DOWNSCALE_FACTOR).intersect_with(
            Box(0, 0, box.w, box.h)
        ):
            faint_mask[nearby_box.slices] = False
    return (
        [box]
        if faint_mask.any()
        else [sharp_box.translate_by(box.x, box.y) for sharp_box in sharp_boxes]
    )
