"""Tracks which top-level windows of a display belong to browsers, menus and pop-ups included."""

import logging
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from Xlib import X, display, error

from testcam.capture.x11.connection import log_x_error
from testcam.capture.x11.windows import MAX_SEARCH_DEPTH, get_visible_box
from testcam.geometry import Box

logger = logging.getLogger(__name__)

#: A browser that has not been attached to at this age never will be.
_MAX_ATTACH_AGE_S = 15.0
_BROWSER_NAME_PATTERN = re.compile(
    r"chrom(e|ium)|firefox|msedge|brave|opera\b|minibrowser|epiphany", re.I
)
#: The `WM_WINDOW_ROLE` of anything that is built on Chromium or Firefox, such as Electron.
_BROWSER_ROLES = b"browser", b"browser-window"


class BrowserProcess(NamedTuple):
    pid: int
    #: Until when it may still be attached to, in seconds since the epoch.
    attach_deadline: float

    @property
    def is_attach_pending(self) -> bool:
        return time.time() < self.attach_deadline


class TopLevelWindow(NamedTuple):
    box: Box
    #: None for a window of any other program.
    browser: BrowserProcess | None


class BrowserWindowTracker:
    def __init__(self, connection: display.Display) -> None:
        self._connection, self._root = connection, connection.screen().root
        self._browsers_by_window_id: dict[int, BrowserProcess] = {}
        self._cached_stack: tuple[TopLevelWindow, ...] | None = ()
        for window in self._root.query_tree().children:
            self._classify_window(window)

    def handle_event(self, event: Any) -> None:
        self.invalidate_stack()
        if event.type == X.MapNotify:
            self._classify_window(event.window)
        elif event.type in (X.DestroyNotify, X.ReparentNotify):
            self._browsers_by_window_id.pop(event.window.id, None)

    def invalidate_stack(self) -> None:
        if self._browsers_by_window_id:
            self._cached_stack = None

    def get_window_stack(
        self, list_top_levels: Callable[[], list[Any]]
    ) -> tuple[TopLevelWindow, ...]:
        """Return the visible windows from the bottom up, or none if no browser has one."""
        if self._cached_stack is None:
            windows = list_top_levels() if self._browsers_by_window_id else []
            stack = tuple(
                TopLevelWindow(box, self._browsers_by_window_id.get(window.id))
                for window in windows
                if (box := get_visible_box(window))
            )
            self._cached_stack = stack if any(window.browser for window in stack) else ()
        return self._cached_stack

    def _classify_window(self, window: Any) -> None:
        try:
            if browser := self._find_browser(window, MAX_SEARCH_DEPTH):
                self._browsers_by_window_id[window.id], self._cached_stack = browser, None
        except error.XError as x_error:
            log_x_error(x_error)

    def _find_browser(self, window: Any, max_depth: int) -> BrowserProcess | None:
        if pids := self._get_property(window, "_NET_WM_PID"):
            known = (each for each in self._browsers_by_window_id.values() if each.pid == pids[0])
            if browser := next(known, None) or classify_browser_process(pids[0]):
                return browser
            role = self._get_property(window, "WM_WINDOW_ROLE")
            return BrowserProcess(pids[0], 0) if role in _BROWSER_ROLES else None
        children = window.query_tree().children if max_depth > 1 else []
        browsers = (self._find_browser(child, max_depth - 1) for child in children)
        return next(filter(None, browsers), None)

    def _get_property(self, window: Any, name: str) -> Any:
        reply = window.get_property(self._connection.get_atom(name), X.AnyPropertyType, 0, 16)
        return reply and reply.value


def classify_browser_process(pid: int) -> BrowserProcess | None:
    """Return None if the process `pid` is not a browser."""
    import psutil

    try:
        process = psutil.Process(pid)
        # Chromium joins its arguments into one.
        command_line = " ".join(process.cmdline())
        if "firefox" in process.name().lower():
            # Its debugging port uses another protocol.
            can_attach = False
        elif "--remote-debugging-pipe" in command_line:
            parent = process.parent()
            can_attach = parent is not None and "node" in parent.exe().rpartition("/")[2]
        else:
            can_attach = "--remote-debugging-port" in command_line
        if can_attach:
            return BrowserProcess(pid, process.create_time() + _MAX_ATTACH_AGE_S)
        if _BROWSER_NAME_PATTERN.search(process.name()):
            return BrowserProcess(pid, 0)
    except psutil.Error as psutil_error:
        logger.debug("Cannot inspect the window owner %d: %s", pid, type(psutil_error).__name__)
    return None
