"""The stacking order and geometry of a display's top-level windows, followed through events."""

from dataclasses import dataclass
from typing import Any

from Xlib import X, error

from testcam.capture.x11.connection import log_x_error
from testcam.geometry import Box


@dataclass(eq=False)
class StackedWindow:
    #: python-xlib's object.
    handle: Any
    #: In screen pixels, with the border.
    box: Box
    border_width: int
    is_mapped: bool = False
    #: In bits per pixel. It is 0 for an input-only window, and until the window is first mapped.
    depth: int = 0

    @property
    def is_visible(self) -> bool:
        return self.is_mapped and bool(self.depth)

    @property
    def origin(self) -> tuple[int, int]:
        """The screen position of the window's own (0, 0), which is inside its border."""
        return self.box.x + self.border_width, self.box.y + self.border_width

    def set_geometry(self, geometry: Any) -> None:
        borders = 2 * geometry.border_width
        self.box = Box(geometry.x, geometry.y, geometry.width + borders, geometry.height + borders)
        self.border_width = geometry.border_width


class WindowStack:
    """Follows the children of `root`, on which SubstructureNotify must be selected.

    Unlike a query, which returns the newest state, this is the state at the last handled event.
    """

    def __init__(self, root: Any) -> None:
        self._root = root
        #: From the bottom up.
        self.windows: list[StackedWindow] = []
        self._windows_by_id: dict[int, StackedWindow] = {}
        for handle in root.query_tree().children:
            self._query_window(handle)

    def get_window(self, window_id: int) -> StackedWindow | None:
        return self._windows_by_id.get(window_id)

    def handle_event(self, event: Any) -> StackedWindow | None:
        """Apply `event`, and return the window that it is about, if any."""
        if event.type == X.CreateNotify and event.window.id not in self._windows_by_id:
            return self._add_window(event.window, event)
        if event.type == X.ReparentNotify and event.parent == self._root:
            return self.get_window(event.window.id) or self._query_window(event.window)
        # Some events, such as DAMAGE's, name no window.
        window = self.get_window(getattr(getattr(event, "window", None), "id", X.NONE))
        if not window:
            return None
        if event.type == X.MapNotify:
            window.is_mapped = True
            window.depth = window.depth or _query_depth(window.handle)
        elif event.type == X.UnmapNotify:
            window.is_mapped = False
        elif event.type in (X.DestroyNotify, X.ReparentNotify):
            window.is_mapped = False
            self.windows.remove(self._windows_by_id.pop(window.handle.id))
        elif event.type == X.ConfigureNotify:
            window.set_geometry(event)
            self.windows.remove(window)
            sibling = self.get_window(getattr(event.above_sibling, "id", X.NONE))
            self.windows.insert(self.windows.index(sibling) + 1 if sibling else 0, window)
        elif event.type == X.CirculateNotify:
            self.windows.remove(window)
            self.windows.insert(len(self.windows) if event.place == X.PlaceOnTop else 0, window)
        return window

    def _add_window(self, handle: Any, geometry: Any) -> StackedWindow:
        window = self._windows_by_id[handle.id] = StackedWindow(handle, Box(0, 0, 0, 0), 0)
        window.set_geometry(geometry)
        self.windows.append(window)
        return window

    def _query_window(self, handle: Any) -> StackedWindow | None:
        try:
            geometry, attributes = handle.get_geometry(), handle.get_attributes()
        except error.XError as x_error:
            log_x_error(x_error)
            return None
        window = self._add_window(handle, geometry)
        window.is_mapped, window.depth = attributes.map_state == X.IsViewable, geometry.depth
        return window


def _query_depth(handle: Any) -> int:
    try:
        return int(handle.get_geometry().depth)
    except error.XError as x_error:
        log_x_error(x_error)
        return 0
