"""Maps coordinates between a device's unrotated display, its rotated display and its video."""

import math
import re
from typing import NamedTuple

from testcam.geometry import Box

Size = tuple[int, int]
#: Other displays may be listed before the default one.
_DEFAULT_DISPLAY = re.compile(r"Display: mDisplayId=0\b(.*?)(?:Display: mDisplayId=|\Z)", re.DOTALL)
_SIZE = re.compile(r" cur=([1-9]\d{1,4})x([1-9]\d{1,4})")
_ROTATION = re.compile(r"DisplayFrames w=\d+ h=\d+ r=([0-3])")


class DisplayGeometry(NamedTuple):
    """A display's size in its current rotation."""

    width: int
    height: int
    #: Quarter turns from its natural orientation.
    rotation: int = 0

    def rotate_by(self, quarter_turns: int) -> "DisplayGeometry":
        width, height = (
            (self.height, self.width) if quarter_turns % 2 else (self.width, self.height)
        )
        return DisplayGeometry(width, height, (self.rotation + quarter_turns) % 4)

    def from_unrotated_point(self, x: float, y: float) -> tuple[float, float]:
        """Map a point in the natural orientation to this rotation."""
        width, height = self.width, self.height
        return ((x, y), (y, height - x), (width - x, height - y), (width - y, x))[self.rotation]

    def to_frame_point(self, frame_size: Size, x: float, y: float) -> tuple[float, float]:
        """Map a display point to a video frame. The video keeps its size when the device rotates,
        with the display centred in it.
        """
        scale = min(frame_size[0] / self.width, frame_size[1] / self.height)
        return (
            (x - self.width / 2) * scale + frame_size[0] / 2,
            (y - self.height / 2) * scale + frame_size[1] / 2,
        )

    def to_frame_box(self, frame_size: Size, box: Box) -> Box:
        left, top = map(math.floor, self.to_frame_point(frame_size, box.x, box.y))
        right, bottom = map(math.ceil, self.to_frame_point(frame_size, box.right, box.bottom))
        return Box.from_edges(left, top, right, bottom)


def parse_display_geometry(dump: str) -> DisplayGeometry | None:
    """Parse the output of `dumpsys window displays`."""
    if not ((section := _DEFAULT_DISPLAY.search(dump)) and (size := _SIZE.search(section[1]))):
        return None
    rotation = _ROTATION.search(section[1])
    return DisplayGeometry(int(size[1]), int(size[2]), int(rotation[1]) if rotation else 0)
