"""Tracks the top-level windows of a display."""

from collections.abc import Callable
from typing import Any

from Xlib import X, display, error

from testcam.capture.x11.connection import log_x_error
from testcam.geometry import Box, compute_bounding_box

#: A window manager nests an application's window in one or two frames.
MAX_SEARCH_DEPTH = 3
#: Toolkits map smaller helper windows that no one can see.
MIN_VISIBLE_SIDE = 3
#: A window's frame or shadow may exceed the screen by less than this factor.
_OVERSIZE_FACTOR = 1.05


class WindowTracker:
    def __init__(self, connection: display.Display) -> None:
        self._connection = connection
        self._root = root = connection.screen().root
        self._boxes_by_window_id: dict[int, Box] = {}
        #: The last match of `locate_window`.
        self._selected_window: Any = None
        self.has_mapped_any_window = False
        root.change_attributes(event_mask=X.SubstructureNotifyMask | X.StructureNotifyMask)
        geometry = root.get_geometry()
        self.screen_box = Box(0, 0, geometry.width, geometry.height)
        for window in root.query_tree().children:
            self._add_window(window)

    def handle_event(self, event: Any) -> None:
        if event.type == X.MapNotify:
            self.has_mapped_any_window = True
            self._add_window(event.window)
        elif event.type in (X.UnmapNotify, X.DestroyNotify, X.ReparentNotify):
            self._boxes_by_window_id.pop(event.window.id, None)
        elif event.type == X.ConfigureNotify and event.window == self._root:
            self.screen_box = Box(0, 0, event.width, event.height)
        elif event.type == X.ConfigureNotify and event.window.id in self._boxes_by_window_id:
            self._boxes_by_window_id[event.window.id] = _to_outer_box(event)

    def get_content_bounds(self) -> Box | None:
        """Return the bounding box of all visible windows, or None on an empty screen."""
        boxes = filter(None, map(self.screen_box.intersect_with, self._boxes_by_window_id.values()))
        visible_boxes = [box for box in boxes if min(box.w, box.h) >= MIN_VISIBLE_SIDE]
        return compute_bounding_box(visible_boxes) if visible_boxes else None

    def find_oversized_window(self) -> Box | None:
        """Return the box of the largest window that is much larger than the screen."""
        max_width = self.screen_box.w * _OVERSIZE_FACTOR
        max_height = self.screen_box.h * _OVERSIZE_FACTOR
        boxes = self._boxes_by_window_id.values()
        oversized = (box for box in boxes if box.w > max_width or box.h > max_height)
        return max(oversized, key=lambda box: box.area, default=None)

    def locate_window(self, query: str, list_top_levels: Callable[[], list[Any]]) -> Box | None:
        """Return the on-screen part of the window whose id is `query`, or whose title contains it."""
        try:
            window = self._selected_window or self._find_window(
                query, list_top_levels(), MAX_SEARCH_DEPTH
            )
            self._selected_window = window
            if window and window.get_attributes().map_state == X.IsViewable:
                corner, size = self._root.translate_coords(window, 0, 0), window.get_geometry()
                box = Box(corner.x, corner.y, size.width, size.height)
                return box.intersect_with(self.screen_box)
        except error.XError as x_error:
            log_x_error(x_error)
        self._selected_window = None
        return None

    def _add_window(self, window: Any) -> None:
        if box := get_visible_box(window):
            self._boxes_by_window_id[window.id] = box

    def _find_window(self, query: str, windows: list[Any], max_depth: int) -> Any:
        for window in reversed(windows):
            if window.get_attributes().map_state != X.IsViewable:
                continue
            if query.lower() in (hex(window.id), str(window.id)):
                return window
            if self._matches_title(window, query):
                return window
            children = window.query_tree().children if max_depth > 1 else []
            if descendant := self._find_window(query, children, max_depth - 1):
                return descendant
        return None

    def _matches_title(self, window: Any, query: str) -> bool:
        atoms = map(self._connection.get_atom, ("_NET_WM_NAME", "WM_NAME"))
        titles = filter(None, (window.get_full_property(atom, X.AnyPropertyType) for atom in atoms))
        return any(
            query.casefold() in bytes(title.value).decode(errors="replace").casefold()
            for title in titles
        )


def get_visible_box(window: Any) -> Box | None:
    """Return the box of a top-level `window`, or None if it is unmapped, input-only or destroyed."""
    try:
        attributes = window.get_attributes()
        if attributes.map_state == X.IsViewable and attributes.win_class == X.InputOutput:
            return _to_outer_box(window.get_geometry())
    except error.XError as x_error:
        log_x_error(x_error)
    return None


def _to_outer_box(geometry: Any) -> Box:
    borders = 2 * geometry.border_width
    return Box(geometry.x, geometry.y, geometry.width + borders, geometry.height + borders)
