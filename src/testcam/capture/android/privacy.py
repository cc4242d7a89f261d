"""Finds the regions in which a tap's position would reveal text: the soft keyboard and secure
windows.
"""

import re
from typing import NamedTuple

from testcam.capture.android.display import DisplayGeometry, parse_display_geometry
from testcam.capture.android.logs import Touch
from testcam.geometry import Box

DUMP_WINDOWS_COMMAND = "dumpsys window windows; dumpsys window displays"
_WINDOW = re.compile(r"^\s*Window #\d+ Window\{(.*)\}:", re.MULTILINE)
_REGION = re.compile(r"touchable region=SkRegion\(((?:\([-\d,]+\))+)\)")
_RECTANGLE = re.compile(r"\((-?\d{1,6}),(-?\d{1,6}),(-?\d{1,6}),(-?\d{1,6})\)")
_WHOLE_DISPLAY = Box(-100_000, -100_000, 200_000, 200_000)
_FLAG_SECURE = 0x2000


class WindowLayout(NamedTuple):
    private_boxes: list[Box]
    has_secure_window: bool
    display: DisplayGeometry | None

    def is_touch_private(self, touch: Touch) -> bool:
        return not self.display or any(
            box.contains_point(*touch.to_display_point(self.display)) for box in self.private_boxes
        )


def parse_window_layout(dump: str) -> WindowLayout:
    """Parse the output of `DUMP_WINDOWS_COMMAND`. If that fails, the whole display is private."""
    _, *parts = _WINDOW.split(dump)
    private_boxes, has_secure_window = [] if parts else [_WHOLE_DISPLAY], False
    for name, details in zip(parts[::2], parts[1::2], strict=True):
        if "isVisible=false" in details or "isOnScreen=false" in details:
            continue
        flags = re.search(r"\bfl=(?:(?:#|0x)?([0-9a-f]{1,8})\b|(.*))", details)
        if flags and (int(flags[1] or "0", 16) & _FLAG_SECURE or "SECURE" in (flags[2] or "")):
            private_boxes, has_secure_window = [_WHOLE_DISPLAY], True
        elif name.endswith("InputMethod"):
            region = _REGION.search(details)
            boxes = [
                Box.from_edges(*map(int, edges))
                for edges in _RECTANGLE.findall(region[1] if region else "")
            ]
            private_boxes += boxes or [_WHOLE_DISPLAY]
    return WindowLayout(private_boxes, has_secure_window, parse_display_geometry(dump))
