"""Captures an X display. It sleeps until DAMAGE reports a change, and then grabs only that area."""

import logging
import select
import socket
import threading
import time
from collections import deque
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace
from Xlib import X, error
from Xlib.ext import damage

from testcam.capture.source import SourceHost
from testcam.capture.x11.browser_windows import BrowserWindowTracker, TopLevelWindow
from testcam.capture.x11.connection import connect_to_display
from testcam.capture.x11.grab_schedule import GrabScheduler
from testcam.capture.x11.grabber import ScreenGrabber
from testcam.capture.x11.input import InputWatcher
from testcam.capture.x11.pending_frames import PendingFrameQueue, ScreenGrab
from testcam.capture.x11.relayed_input import DUPLICATE_TOLERANCE_S, RelayedEventQueue
from testcam.capture.x11.windows import WindowTracker
from testcam.capture.x11.workers.owners import can_identify_clients
from testcam.capture.x11.workers.view import REQUIRED_EXTENSIONS, WorkerView
from testcam.errors import NoScreenError
from testcam.geometry import Box, compute_bounding_box
from testcam.manifest import StopReason
from testcam.ownership import Owner
from testcam.storage.records import (
    FailureTarget,
    InputEvent,
    PageAnnotation,
    PointerEvent,
    ScrollEvent,
)
from testcam.storage.writer import TICK_INTERVAL_S
from testcam.timeouts import DISPLAY_FAILURE_SYNC_TIMEOUT_S, DISPLAY_SYNC_TIMEOUT_S

logger = logging.getLogger(__name__)

#: An input event can arrive this long after it happened.
_MAX_INPUT_DELAY_S = DUPLICATE_TOLERANCE_S + 0.1
#: A burst of input events can exceed the socket's buffer, so the last tick reads repeatedly.
_MAX_FINAL_READ_COUNT = 50
_MAX_CONSECUTIVE_GRAB_FAILURES = 100
#: A damaged area above this share of the frame is grabbed as the whole frame.
_FULL_GRAB_AREA_RATIO = 0.75
#: How often to check for a new replacement image, and for the verdict on a pending frame.
_REFRESH_INTERVAL_S, _VERDICT_POLL_INTERVAL_S = 0.03, 0.01
#: At the end, frames wait this long for their verdicts.
_FINAL_VERDICT_TIMEOUT_S = 0.5
_CONNECTION_ERRORS = (error.ConnectionClosedError, ConnectionError)
_MINIMAL_DAMAGE = Box(0, 0, 1, 1)


class _SyncRequest(NamedTuple):
    done: threading.Event
    is_for_failure: bool


class X11Source:
    def __init__(
        self,
        host: SourceHost,
        name: str,
        owner: Owner,
        xauthority: str,
        is_started_by_command: bool,
        is_worker_view: bool = False,
    ) -> None:
        """Connect to the display `owner.screen`, and write its first frame.

        With `is_worker_view`, only the windows of `owner.worker_id` are recorded.
        """
        self._worker_id, self._is_worker_view = owner.worker_id, is_worker_view
        self._display_name = display_name = owner.screen
        self._is_started_by_command = is_started_by_command
        try:
            self._connection = connection = connect_to_display(display_name, xauthority)
        except (error.DisplayError, *_CONNECTION_ERRORS) as reason:
            raise NoScreenError(
                f"cannot open display {display_name}: {reason}. Check XAUTHORITY"
            ) from None
        for extension in ("DAMAGE", *REQUIRED_EXTENSIONS) if is_worker_view else ("DAMAGE",):
            if not connection.has_extension(extension):
                raise NoScreenError(f"display {display_name} lacks the {extension} extension")
        if is_worker_view and not can_identify_clients(connection):
            raise NoScreenError(f"display {display_name} cannot name the process of a window")
        self._connections = [connection]
        self._windows = WindowTracker(connection)
        self._grabber = ScreenGrabber(connection, self._windows.screen_box)
        connection.damage_query_version()
        self._damage_id = connection.screen().root.damage_create(damage.DamageReportBoundingBox)
        self._damaged_box: Box | None = self._windows.screen_box
        # With no screen in its owner, a view shows the attempts of its worker only.
        recording_owner = Owner(owner.worker_id) if is_worker_view else owner
        self._writer = writer = host.create_recording_writer("x11", name, recording_owner)
        options = writer.options
        #: The recorded part of the screen. None while no window matches `--window`.
        self._recorded_box: Box | None = None
        self._input_watcher = self._start_input_watcher(xauthority)
        if options.window:
            writer.journal.add_hint(f"No window matched --window {options.window!r}.")
        self._relayed_events = RelayedEventQueue()
        self._registry = host.display_registry
        self._pending_frames = PendingFrameQueue(writer, self._registry)
        self._browser_windows: BrowserWindowTracker | None = None
        if options.browser_hooks and (options.auto_mask or options.mask_selector or options.mask):
            self._browser_windows = BrowserWindowTracker(connection)
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._sync_requests: deque[_SyncRequest] = deque()
        self._is_stopping = False
        self._grab_failure_count = 0
        self._view: WorkerView | None = None
        self._needs_view = is_worker_view
        if is_worker_view and (display_source := self._registry.get_display(display_name)):
            display_source.limit_to_worker()
        self._registry.add_display(display_name, self, owner.worker_id if is_worker_view else None)
        self._handle_queued_events()
        self._capture_damage()
        self._pending_frames.write_ready_frames()

    def run(self) -> None:
        reason: StopReason = "finished"
        try:
            self._run_capture_loop()
        except _CONNECTION_ERRORS:
            logger.debug("The connection to display %s has closed", self._display_name)
            if not (self._is_started_by_command or self._is_worker_view):
                reason = "capture-failed"
                self._writer.journal.add_warning(
                    "capture-failed",
                    f"Display {self._display_name} went away, so its recording ends early. "
                    "Its X server crashed or was killed.",
                )
        finally:
            self._is_stopping = True
            self._drain_pending_frames()
            self._release_resources()
        if reason != "finished" or self._is_started_by_command:
            self._writer.close(reason)

    def relay_event(self, event: InputEvent | PageAnnotation) -> None:
        self._relayed_events.add_event(event)

    def sync_capture(self, failed_worker_id: str | None) -> None:
        request = _SyncRequest(threading.Event(), failed_worker_id is not None)
        self._sync_requests.append(request)
        timeout_s = (
            DISPLAY_FAILURE_SYNC_TIMEOUT_S if request.is_for_failure else DISPLAY_SYNC_TIMEOUT_S
        )
        if self._send_wakeup() and not request.done.wait(timeout_s):
            logger.debug("Display %s did not sync within %s s", self._display_name, timeout_s)

    def limit_to_worker(self) -> None:
        self._needs_view = True
        self.sync_capture(None)

    def stop(self) -> None:
        self._is_stopping = True
        self._send_wakeup()

    def _start_input_watcher(self, xauthority: str) -> InputWatcher | None:
        if not self._connection.has_extension("RECORD"):
            self._writer.journal.add_warning(
                "input-unobserved",
                f"Display {self._display_name} lacks the RECORD extension, so its input is not "
                "drawn. Start it with +extension RECORD.",
            )
            return None
        record_connection = connect_to_display(self._display_name, xauthority)
        self._connections.append(record_connection)
        return InputWatcher(
            record_connection,
            lambda keycode: self._connection.keycode_to_keysym(keycode, 0),
            self._writer.get_run_time,
        )

    def _send_wakeup(self) -> bool:
        """Return False if the capture loop has ended."""
        try:
            return bool(self._wakeup_writer.send(b"."))
        except OSError:
            logger.debug("The capture of display %s has already ended", self._display_name)
            return False

    def _drain_pending_frames(self) -> None:
        clock = self._writer.get_run_time
        deadline_t = clock() + _FINAL_VERDICT_TIMEOUT_S
        while self._pending_frames.has_pending_items:
            time.sleep(_VERDICT_POLL_INTERVAL_S)
            self._pending_frames.write_ready_frames(should_force=clock() > deadline_t)

    def _release_resources(self) -> None:
        """Free everything now, since a suite may start and stop a display for each test."""
        self._registry.remove_display(self)
        del self._grabber
        self._wakeup_reader.close()
        self._wakeup_writer.close()
        for connection in self._connections:
            try:
                connection.display.socket.close()
            except _CONNECTION_ERRORS:
                logger.debug("A connection to display %s was already closed", self._display_name)
        while self._sync_requests:
            self._sync_requests.popleft().done.set()

    def _run_capture_loop(self) -> None:
        writer, pending_frames, scheduler = self._writer, self._pending_frames, GrabScheduler()
        next_tick_t = writer.get_run_time()
        has_server_event = False
        while not writer.is_closed:
            is_last_iteration = self._is_stopping
            requests = [self._sync_requests.popleft() for _ in range(len(self._sync_requests))]
            is_urgent = is_last_iteration or bool(requests)
            if is_urgent or writer.get_run_time() >= next_tick_t:
                next_tick_t = self._write_input_and_tick() + TICK_INTERVAL_S
            if has_server_event and not self._damaged_box:
                scheduler.add_repaint_delay(writer.get_run_time())
            self._connection.pending_events()
            self._handle_queued_events()
            now = writer.get_run_time()
            needs_refresh = pending_frames.needs_refresh(self._get_browser_windows())
            is_for_failure = any(request.is_for_failure for request in requests)
            # A waiting frame may yet be withheld, and the previous one must not stand for a failure.
            needs_grab = needs_refresh or (is_for_failure and pending_frames.has_pending_items)
            if needs_grab and not self._damaged_box:
                x, y, *_ = self._recorded_box or self._windows.screen_box
                self._add_damage(_MINIMAL_DAMAGE.translate_by(x, y))
            if pending_frames.is_full:
                scheduler.earliest_grab_t = now + _REFRESH_INTERVAL_S
            damaged_box = self._damaged_box
            if damaged_box and (is_urgent or now >= scheduler.get_next_grab_time(damaged_box)):
                interval_s = 0 if requests else writer.frame_interval_s
                scheduler.record_grab(now, damaged_box, self._windows.screen_box, interval_s)
                self._capture_damage(is_for_failure)
            for request in requests:
                pending_frames.run_after_pending_frames(request.done.set)
            pending_frames.write_ready_frames()
            if is_last_iteration:
                return
            has_server_event = self._wait_for_work(scheduler, next_tick_t, needs_refresh)

    def _wait_for_work(
        self, scheduler: GrabScheduler, next_tick_t: float, needs_refresh: bool
    ) -> bool:
        """Sleep until something is due. Return whether an event from the X server ended the sleep."""
        now = self._writer.get_run_time()
        wakeup_fd, server_fd = self._wakeup_reader.fileno(), self._connection.fileno()
        watched_fds, due_t = [wakeup_fd], next_tick_t
        if now < scheduler.earliest_grab_t:
            due_t = min(due_t, scheduler.earliest_grab_t)
        else:
            watched_fds.append(server_fd)
            if self._damaged_box:
                due_t = min(due_t, scheduler.get_next_grab_time(self._damaged_box))
        pending_frames = self._pending_frames
        if needs_refresh or pending_frames.has_pending_items or pending_frames.needs_refresh(()):
            due_t = min(due_t, now + _REFRESH_INTERVAL_S)
        ready_fds = select.select(watched_fds, [], [], max(0, due_t - now))[0]
        if wakeup_fd in ready_fds:
            self._wakeup_reader.recv(64)
        return server_fd in ready_fds

    def _write_input_and_tick(self) -> float:
        """Write the input events so far, and a tick. Return the time up to which input was read."""
        server_events: list[InputEvent] = []
        for _ in range(_MAX_FINAL_READ_COUNT if self._is_stopping else 1):
            # The round trip shows that the server is alive, and makes it flush its recorded input.
            self._connection.get_input_focus()
            now = self._writer.get_run_time()
            if not (self._input_watcher and (new_events := list(self._input_watcher.read()))):
                break
            server_events += new_events
        if self._view:
            self._handle_queued_events()
            self._view.handle_tick()
            server_events = self._view.filter_input(server_events)
        merge_end_t = now if self._is_stopping else now - DUPLICATE_TOLERANCE_S
        enqueue = self._pending_frames.run_after_pending_frames
        for event in self._relayed_events.merge_events(server_events, merge_end_t):
            enqueue(partial(self._write_event, event, self._recorded_box))
        if self._writer.options.window and not self._recorded_box:
            self._add_damage(_MINIMAL_DAMAGE)
        enqueue(partial(self._writer.write_tick, now - _MAX_INPUT_DELAY_S))
        return now

    def _write_event(self, event: InputEvent | PageAnnotation, recorded_box: Box | None) -> None:
        """Convert `event` from screen pixels to those of `recorded_box`, and write it."""
        if recorded_box and isinstance(event, FailureTarget):
            offset = -recorded_box.x, -recorded_box.y
            boxes = tuple(box.translate_by(*offset) for box in event.boxes)
            occluder_box = event.occluder_box and event.occluder_box.translate_by(*offset)
            self._writer.write_annotation(FailureTarget(event.t, boxes, occluder_box))
        elif isinstance(event, PageAnnotation):
            self._writer.write_annotation(event)
        elif not recorded_box:
            return
        elif not isinstance(event, PointerEvent | ScrollEvent):
            self._pending_frames.write_input(event)
        elif recorded_box.contains_point(event.x, event.y):
            x, y = event.x - recorded_box.x, event.y - recorded_box.y
            self._pending_frames.write_input(replace(event, x=x, y=y))
        elif isinstance(event, PointerEvent) and event.phase == "up":
            self._pending_frames.write_input(replace(event, x=-1, y=-1))

    def _get_browser_windows(self) -> tuple[TopLevelWindow, ...]:
        tracker = self._browser_windows
        return tracker.get_window_stack(self._list_top_levels) if tracker else ()

    def _list_top_levels(self) -> list[Any]:
        """Return the top-level windows that can be in a frame, from the bottom up."""
        if self._view:
            return [window.handle for window in self._view.list_windows()]
        return list(self._connection.screen().root.query_tree().children)

    def _start_view(self) -> None:
        registry = self._registry
        self._connection.damage_destroy(self._damage_id)
        self._view = WorkerView(
            self._connection,
            self._worker_id,
            not self._is_worker_view,
            lambda: registry.worker_ids_by_pid,
            self._writer.get_run_time,
        )
        self._add_damage(self._windows.screen_box)

    def _apply_view_changes(self, view: WorkerView) -> None:
        if damaged_box := view.pop_damaged_box():
            self._add_damage(damaged_box)
        if view.pop_has_new_windows() and self._browser_windows:
            self._browser_windows.invalidate_stack()
        if view.has_shown_shared_window and self._is_worker_view:
            self._writer.journal.warn_once_per_code(
                "shared-screen",
                "An app that no worker started is in each worker's recording, so a frame may show "
                "another test's work. Start the app in each worker, or give --shared-screen if this "
                "is as it should be.",
            )

    def _handle_queued_events(self) -> None:
        """Also call it after a round trip, which reads events that then cannot wake `select`."""
        if self._needs_view and not self._view:
            self._start_view()
        while self._connection.display.event_queue:
            event = self._connection.next_event()
            if self._view:
                self._view.handle_event(event)
            if event.type == self._connection.extension_event.DamageNotify:
                if not self._view:
                    area = event.area
                    self._add_damage(Box(area.x, area.y, area.width, area.height))
            elif event.type == X.MappingNotify:
                self._connection.refresh_keyboard_mapping(event)
            else:
                self._windows.handle_event(event)
                self._report_window_problems()
                if self._browser_windows:
                    self._browser_windows.handle_event(event)
                if not (self._damaged_box or self._view):
                    self._add_damage(self._windows.get_content_bounds() or _MINIMAL_DAMAGE)
        if self._view:
            self._apply_view_changes(self._view)

    def _report_window_problems(self) -> None:
        journal, screen = self._writer.journal, self._windows.screen_box
        if self._windows.has_mapped_any_window and not self._writer.options.window:
            journal.add_hint(
                "A window opened, but closed before it could be seen: keep it open longer."
            )
        if window := self._windows.find_oversized_window():
            journal.warn_once_per_code(
                "window-off-screen",
                f"A window of {window.w}×{window.h} does not fit the screen of "
                f"{screen.w}×{screen.h}, so a part is missing. "
                f"Use --screen {max(window.right, screen.w)}x{max(window.bottom, screen.h)}.",
            )

    def _add_damage(self, box: Box) -> None:
        previous = self._damaged_box
        self._damaged_box = compute_bounding_box((previous, box)) if previous else box

    def _capture_damage(self, is_for_failure: bool = False) -> None:
        assert self._damaged_box
        damaged_box, self._damaged_box = self._damaged_box, None
        try:
            if self._view:
                self._view.prepare_grab(self._grabber)
                self._apply_view_changes(self._view)
            else:
                # This is sent with the next request. A damage event in flight causes another grab.
                self._connection.damage_subtract(self._damage_id)
            self._grab_region(damaged_box, is_for_failure)
            self._grab_failure_count = 0
        except (error.BadMatch, error.BadDrawable, error.BadWindow):
            logger.debug("A grab failed, as when the screen or a window shrinks. The next is whole")
            self._grab_failure_count += 1
            if self._grab_failure_count > _MAX_CONSECUTIVE_GRAB_FAILURES:
                raise
            self._recorded_box = None
            self._add_damage(damaged_box)
        self._handle_queued_events()

    def _grab_region(self, damaged_box: Box, is_for_failure: bool) -> None:
        writer, screen_box = self._writer, self._windows.screen_box
        if screen_box != self._grabber.screen_box:
            self._grabber.close()
            self._grabber = ScreenGrabber(self._connection, screen_box)
        previous_box, window_query = self._recorded_box, writer.options.window
        recorded_box: Box | None = screen_box
        if window_query:
            recorded_box = self._windows.locate_window(window_query, self._list_top_levels)
        self._recorded_box = recorded_box
        if recorded_box is None:
            self._pending_frames.run_after_pending_frames(
                partial(writer.mark_screen_empty, writer.get_run_time())
            )
            return
        is_same_area = recorded_box == previous_box
        if not (
            region := damaged_box.intersect_with(recorded_box) if is_same_area else recorded_box
        ):
            return
        # The writer keeps a whole frame by reference, but has to copy a part.
        if region.area > recorded_box.area * _FULL_GRAB_AREA_RATIO:
            region = recorded_box
        windows = self._get_browser_windows()
        t, view = writer.get_run_time(), self._view
        pixels = (
            view.grab_pixels(region, self._grabber) if view else self._grabber.grab_pixels(region)
        )
        view_windows = set(view.list_windows()) if view else set()
        view_bounds = view.get_content_bounds(screen_box) if view else None
        # The server reports a window that was mapped or unmapped before it answers the grab.
        self._handle_queued_events()
        if view and not view_windows <= set(view.list_windows()):
            logger.debug("A window got a new pixmap during a grab, which is repeated")
            self._recorded_box = previous_box
            self._add_damage(region)
            return
        if (windows_after := self._get_browser_windows()) != windows:
            windows += windows_after
        content_box = view_bounds if view else self._windows.get_content_bounds()
        if window_query:
            content_box = Box(0, 0, recorded_box.w, recorded_box.h)
        self._pending_frames.add_grab(
            ScreenGrab(t, recorded_box, region, pixels, content_box, windows, is_for_failure)
        )
