"""A frame that waits for OCR."""

import time
from dataclasses import dataclass, field

from testcam.geometry import Box
from testcam.storage.pixels import Pixels


@dataclass
class PendingFrame:
    t: float
    screen: Box
    #: The part of `screen` that differs from the previous frame, or None if nothing does.
    region: Box | None
    #: The pixels of `region`, or a JPEG of `screen`. None once it was released to bound memory.
    image: Pixels | bytes | None
    content_box: Box | None
    #: The writer's `masks` at the time of the frame.
    masks: tuple[Box, ...]
    unscanned_boxes: tuple[Box, ...]
    #: The `masked_boxes` of a JPEG.
    jpeg_masks: tuple[Box, ...] = ()
    is_noise: bool = False
    #: The time of the frame that replaces it, once there is one.
    next_t: float | None = None
    is_followed_by_empty_screen: bool = False
    queued_monotonic_s: float = field(default_factory=time.monotonic)

    @property
    def byte_count(self) -> int:
        if self.image is None:
            return 0
        return len(self.image) if isinstance(self.image, bytes) else self.image.nbytes
