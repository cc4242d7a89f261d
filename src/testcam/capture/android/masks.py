"""Maps a device's masks to its video."""

from testcam.capture.android.display import DisplayGeometry, Size
from testcam.geometry import Box

#: Scaling blurs the content at a mask's edge.
_MARGIN = 2


def compute_mask_boxes(
    masks: tuple[Box, ...], initial_display: DisplayGeometry, frame_size: Size, is_sideways: bool
) -> tuple[Box, ...]:
    """Map `masks`, which are in the pixels of `initial_display`, to a frame of `frame_size`.

    `is_sideways` means a rotation by 90° in either direction. One by 180° changes nothing, since
    the video stays upright.
    """
    boxes = [initial_display.to_frame_box(frame_size, mask) for mask in masks]
    if is_sideways:
        bounds = Box(0, 0, initial_display.width, initial_display.height)
        display_boxes = [*masks]
        for clipped in filter(None, map(bounds.intersect_with, masks)):
            display_boxes.append(
                Box(clipped.y, initial_display.width - clipped.right, clipped.h, clipped.w)
            )
            display_boxes.append(
                Box(initial_display.height - clipped.bottom, clipped.x, clipped.h, clipped.w)
            )
        boxes += [
            initial_display.rotate_by(1).to_frame_box(frame_size, box) for box in display_boxes
        ]
    return tuple(box.expand_by(_MARGIN) for box in boxes)
