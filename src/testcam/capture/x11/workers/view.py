"""One worker's view of a shared display: its own windows, above those that no worker started.

The Composite extension gives each top-level window a pixmap, so a window can be read while another
worker's covers it. The redirection is automatic: the real screen, which tests may read, is unchanged.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from Xlib import X, display, error
from Xlib.ext import composite, damage, shape
from Xlib.protocol import event as x_events

from testcam.capture.x11.connection import log_x_error
from testcam.capture.x11.grabber import ScreenGrabber
from testcam.capture.x11.windows import MIN_VISIBLE_SIDE
from testcam.capture.x11.workers.input_filter import InputFilter, WindowLayout
from testcam.capture.x11.workers.owners import find_worker_id, query_client_pid
from testcam.capture.x11.workers.stack import StackedWindow, WindowStack
from testcam.geometry import Box, compute_bounding_box
from testcam.storage.pixels import Pixels
from testcam.storage.records import InputEvent

REQUIRED_EXTENSIONS = ("Composite", "X-Resource", "SHAPE")

#: A window that differs from what was on the screen in more than this share has been painted.
_MIN_PAINTED_RATIO = 0.05
_MAX_EXPOSE_COUNT = 200
_STRUCTURE_EVENTS = (
    X.MapNotify,
    X.UnmapNotify,
    X.DestroyNotify,
    X.ReparentNotify,
    X.ConfigureNotify,
    X.CirculateNotify,
)

logger = logging.getLogger(__name__)


@dataclass
class _WindowState:
    """What is known of a window that has been mapped."""

    pid: int
    #: None if no worker started it.
    worker_id: str | None
    #: The box for which it was last drawn in the view, or None while it is not in the view.
    box: Box | None = None
    #: The parts of a window that is not rectangular, in its own coordinates.
    shape_boxes: list[Box] = field(default_factory=list)
    damage_id: int = 0
    #: The server reports the whole window as damaged, under this request's sequence number.
    damage_create_serial: int = -1
    #: A new pixmap starts as a copy of the screen. Until it is painted, these other workers' windows
    #: may show in it, and the window is left out.
    inherited_from: list[StackedWindow] = field(default_factory=list)
    has_compared_pixels = False
    has_damage = False


class WorkerView:
    """Composes the view of `worker_id` through `connection`, whose events it must be given.

    `get_worker_ids` returns the ids of the live workers by pid. With `is_default`, windows that no
    worker started are shown even after this worker has exited. `get_run_time` is the run's clock.
    """

    def __init__(
        self,
        connection: display.Display,
        worker_id: str,
        is_default: bool,
        get_worker_ids: Callable[[], Mapping[int, str]],
        get_run_time: Callable[[], float],
    ) -> None:
        self._connection, self._root = connection, connection.screen().root
        self._worker_id, self._is_default = worker_id, is_default
        self._get_worker_ids, self._worker_ids = get_worker_ids, get_worker_ids()
        self._get_run_time = get_run_time
        #: Whether a window that no worker started has been in the view.
        self.has_shown_shared_window = False
        self._damaged_box: Box | None = None
        self._has_new_windows = False
        self._states: dict[StackedWindow, _WindowState] = {}
        event_mask = self._root.get_attributes().your_event_mask
        self._root.change_attributes(event_mask=event_mask | X.FocusChangeMask)
        self._root.composite_redirect_subwindows(composite.RedirectAutomatic)
        pointer = self._root.query_pointer()
        self._input_filter = InputFilter((pointer.root_x, pointer.root_y))
        self._stack = WindowStack(self._root)
        self._has_focus: bool | None = None
        self._update_all_windows()
        # They were painted before any other worker had a window.
        for state in self._states.values():
            if is_default:
                state.inherited_from = []

    def list_windows(self) -> list[StackedWindow]:
        """Return the windows of the view, from the bottom up."""
        windows = [
            window
            for window in self._stack.windows
            if (state := self._states.get(window)) and state.box and not state.inherited_from
        ]
        return sorted(windows, key=lambda window: self._states[window].worker_id is not None)

    def get_content_bounds(self, screen_box: Box) -> Box | None:
        parts = filter(None, (w.box.intersect_with(screen_box) for w in self.list_windows()))
        boxes = [box for box in parts if min(box.w, box.h) >= MIN_VISIBLE_SIDE]
        return compute_bounding_box(boxes) if boxes else None

    def filter_input(self, events: Iterable[InputEvent]) -> list[InputEvent]:
        return list(self._input_filter.filter_events(events))

    def pop_damaged_box(self) -> Box | None:
        """Return the bounding box of what has changed since the last call."""
        box, self._damaged_box = self._damaged_box, None
        return box

    def pop_has_new_windows(self) -> bool:
        """Return whether `list_windows` may have grown since the last call, with no X event."""
        has_new_windows, self._has_new_windows = self._has_new_windows, False
        return has_new_windows

    def handle_event(self, event: Any) -> None:
        if event.type == self._connection.extension_event.DamageNotify:
            self._handle_damage(event)
        elif event.type in (X.FocusIn, X.FocusOut):
            self._record_layout(should_query_focus=True)
        elif event.type == self._connection.extension_event.ShapeNotify:
            if window := self._stack.get_window(event.affected_window.id):
                self._update_window(window)
        elif (window := self._stack.handle_event(event)) and event.type in _STRUCTURE_EVENTS:
            self._update_window(window)
            if not self._stack.get_window(window.handle.id):
                self._remove_window(window, is_destroyed=event.type == X.DestroyNotify)
            self._record_layout(should_query_focus=event.type == X.MapNotify)

    def handle_tick(self) -> None:
        """Follow a change of the workers, and show the windows that have begun to paint."""
        if (worker_ids := self._get_worker_ids()) is not self._worker_ids:
            self._worker_ids = worker_ids
            for state in self._states.values():
                if state.worker_id is None:
                    state.worker_id = find_worker_id(state.pid, worker_ids)
            self._update_all_windows()
        for window, state in self._states.items():
            if state.inherited_from and state.has_damage:
                self._mark_painted(window)

    def prepare_grab(self, grabber: ScreenGrabber) -> None:
        """Rearm the damage reports, and decide which new windows can be shown."""
        for window, state in self._states.items():
            if state.box:
                self._connection.damage_subtract(state.damage_id)
            if state.box and state.inherited_from and not state.has_compared_pixels:
                if self._is_painted(window, grabber):
                    self._mark_painted(window)
                else:
                    # It is unpainted, or it looks like the other worker's. A repaint settles that.
                    self._request_repaint(window)
                state.has_compared_pixels = True

    def grab_pixels(self, region: Box, grabber: ScreenGrabber) -> Pixels:
        """Return the view within `region`. Raise `XError` if a window changed meanwhile."""
        return self._compose_windows(self.list_windows(), region, grabber)

    def _compose_windows(
        self, windows: list[StackedWindow], region: Box, grabber: ScreenGrabber
    ) -> Pixels:
        canvas: Pixels = np.zeros((region.h, region.w, 4), np.uint8)
        for window in windows:
            if not (part := window.box.intersect_with(region)):
                continue
            x, y = window.origin
            pixels = grabber.grab_window(window.handle, window.depth, part.translate_by(-x, -y))
            state = self._states.get(window)
            shape_boxes = [box.translate_by(x, y) for box in state.shape_boxes] if state else []
            for box in filter(None, map(part.intersect_with, shape_boxes or [part])):
                source = pixels[box.translate_by(-part.x, -part.y).slices]
                canvas[box.translate_by(-region.x, -region.y).slices] = source
        return canvas

    def _update_all_windows(self) -> None:
        self._has_new_windows = True
        for window in self._stack.windows:
            self._update_window(window)
        self._record_layout(should_query_focus=True)

    def _update_window(self, window: StackedWindow) -> None:
        """Bring the state of `window` in line with the stack, and damage what that changes."""
        try:
            if window.is_visible and window not in self._states:
                pid = query_client_pid(self._connection, window.handle)
                self._states[window] = _WindowState(pid, find_worker_id(pid, self._worker_ids))
            if not (state := self._states.get(window)):
                return
            previous_box, state.box = state.box, None
            self._add_damage(previous_box)
            if window.is_visible and self._is_in_view(state):
                self._show_window(window, state, previous_box)
        except error.XError as x_error:
            log_x_error(x_error)

    def _is_in_view(self, state: _WindowState) -> bool:
        if state.worker_id is None:
            return self._is_default or self._worker_id in self._worker_ids.values()
        return state.worker_id == self._worker_id

    def _show_window(
        self, window: StackedWindow, state: _WindowState, previous_box: Box | None
    ) -> None:
        handle = window.handle
        if not state.damage_id:
            logger.debug("worker %r sees a window of process %d", self._worker_id, state.pid)
            state.damage_create_serial = self._connection.display.request_serial
            state.damage_id = handle.damage_create(damage.DamageReportBoundingBox)
            handle.change_attributes(event_mask=X.FocusChangeMask)
            handle.shape_select_input(True)
        if not previous_box or previous_box[2:] != window.box[2:]:
            self._connection.damage_subtract(state.damage_id)
            state.inherited_from = [
                other
                for other in self._stack.windows
                if other.is_visible and other.box.intersect_with(window.box)
                if other is not window and self._is_hidden(other)
            ]
            state.has_compared_pixels = state.has_damage = False
        state.shape_boxes = []
        if handle.shape_query_extents().bounding_shaped:
            rectangles = handle.shape_get_rectangles(shape.SK.Bounding).rectangles
            state.shape_boxes = [Box(r.x, r.y, r.width, r.height) for r in rectangles]
            state.shape_boxes = state.shape_boxes or [Box(0, 0, 0, 0)]
        state.box = window.box
        self._add_damage(window.box)
        # Toolkits and window managers map tiny windows that no one can see.
        if state.worker_id is None and min(window.box[2:]) >= MIN_VISIBLE_SIDE:
            self.has_shown_shared_window = True

    def _is_hidden(self, window: StackedWindow) -> bool:
        """A window with no state was destroyed before its process could be found."""
        return window not in self._states or not self._is_in_view(self._states[window])

    def _remove_window(self, window: StackedWindow, is_destroyed: bool) -> None:
        state = self._states.pop(window, None)
        if state and state.damage_id and is_destroyed:
            self._connection.display.free_resource_id(state.damage_id)
        elif state and state.damage_id:
            self._connection.damage_destroy(state.damage_id)

    def _handle_damage(self, event: Any) -> None:
        window = self._stack.get_window(event.drawable.id)
        if not (window and (state := self._states.get(window)) and state.box):
            return
        if event.sequence_number == state.damage_create_serial:
            state.damage_create_serial = -1
            return
        area = event.area
        box = Box(area.x, area.y, area.width, area.height).translate_by(*window.origin)
        self._add_damage(box)
        state.has_damage = True
        if state.inherited_from and box.contains_box(window.box):
            self._mark_painted(window)

    def _mark_painted(self, window: StackedWindow) -> None:
        self._states[window].inherited_from = []
        self._has_new_windows = True
        self._add_damage(window.box)

    def _is_painted(self, window: StackedWindow, grabber: ScreenGrabber) -> bool:
        """Return whether `window` differs from each window whose pixels it may have inherited."""
        others = [each for each in self._stack.windows if each.is_visible and each is not window]
        on_screen = window.box.intersect_with(grabber.screen_box)
        for other in self._states[window].inherited_from:
            if not other.is_visible:
                return False
            if on_screen and (overlap := other.box.intersect_with(on_screen)):
                own_pixels = self._compose_windows([window], overlap, grabber)
                screen_pixels = self._compose_windows(others, overlap, grabber)
                is_different = (own_pixels[..., :3] != screen_pixels[..., :3]).any(axis=2)
                if is_different.mean() <= _MIN_PAINTED_RATIO:
                    return False
        return True

    def _request_repaint(self, window: StackedWindow) -> None:
        """Send the Expose events that uncovering `window` would cause without the redirection."""
        handles = [window.handle]
        for handle in handles:
            if len(handles) < _MAX_EXPOSE_COUNT:
                handles += handle.query_tree().children
            size = {"width": window.box.w, "height": window.box.h}
            expose = x_events.Expose(window=handle, x=0, y=0, count=0, **size)
            handle.send_event(expose, event_mask=X.ExposureMask)

    def _add_damage(self, box: Box | None) -> None:
        if boxes := [each for each in (self._damaged_box, box) if each]:
            self._damaged_box = compute_bounding_box(boxes)

    def _record_layout(self, should_query_focus: bool) -> None:
        if should_query_focus:
            self._has_focus = self._query_has_focus()
        windows = tuple(
            (window.box, not self._is_hidden(window))
            for window in reversed(self._stack.windows)
            if window.is_visible
        )
        self._input_filter.add_layout(WindowLayout(self._get_run_time(), windows, self._has_focus))

    def _query_has_focus(self) -> bool | None:
        """Return whether a window of the view has the focus, or None if it follows the pointer."""
        try:
            handle = self._connection.get_input_focus().focus
            if handle in (X.PointerRoot, self._root):
                return None
            while handle and not self._stack.get_window(handle.id):
                handle = handle.query_tree().parent
        except error.XError as x_error:
            log_x_error(x_error)
            return False
        window = self._stack.get_window(handle.id) if handle else None
        return bool(window and not self._is_hidden(window))
