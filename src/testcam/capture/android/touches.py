"""Watches a device's input, tests and crashes. Each touch is delayed until it is known not to
reveal typed text.
"""

import re
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable

from testcam.capture.android import crashes, logs, privacy
from testcam.capture.android.adb import Adb
from testcam.capture.android.display import DisplayGeometry, Size
from testcam.capture.android.display_history import DisplayHistory, is_same_size
from testcam.capture.android.logs import KeyPress, Touch
from testcam.capture.android.masks import compute_mask_boxes
from testcam.geometry import Box
from testcam.ownership import Owner
from testcam.storage.journal import CauseEvent, TestEvent
from testcam.storage.records import KeyEvent, PointerEvent, TypingEvent, filter_masked_input
from testcam.storage.writer import RawRecordingWriter

_LOG_LEVEL_PROPERTY = "log.tag.InputDispatcherInboundEvent"
_POLL_INTERVAL_S = 0.5
_LAYOUT_INTERVAL_S = 2.0
#: Two entries of the recent queue with the same text are one event if their times differ by less
#: than this.
_DUPLICATE_TOLERANCE_S = 0.25


class DeviceEventWatcher:
    def __init__(
        self,
        adb: Adb,
        api_level: int,
        writer: RawRecordingWriter,
        report_event: Callable[[TestEvent], None],
        frame_size: Size,
        layout: privacy.WindowLayout,
        history: DisplayHistory,
    ) -> None:
        """Start watching. Each rotation that screenrecord logs is added to `history`."""
        assert layout.display
        self._adb, self._writer, self._report_event, self._history = (
            adb,
            writer,
            report_event,
            history,
        )
        self._frame_size, self._layout = frame_size, layout
        self._initial_display: DisplayGeometry = layout.display
        self._display = self._initial_display
        self._pending: deque[tuple[float, Touch | KeyPress]] = deque()
        #: The pointers that were pressed outside private regions. No other pointer's position is
        #: stored.
        self._public_pointer_ids: set[int] = set()
        self._polled_events: deque[tuple[str, float]] = deque(maxlen=40)
        self._start_t = writer.get_run_time()
        self._stopping = threading.Event()
        self._has_seen_input = False
        self._test_parser = logs.TestRunnerLogParser(Owner.from_device(adb.serial))
        is_debuggable = adb.run_shell("getprop ro.debuggable") == "1"
        self._original_log_level = adb.run_shell(f"getprop {_LOG_LEVEL_PROPERTY}")
        self._uses_log = is_debuggable and api_level >= 34
        self._uses_polling = is_debuggable and 30 <= api_level < 34
        self._is_queue_unrotated = api_level >= 33
        if not (self._uses_log or self._uses_polling):
            self._warn_unobserved(
                f"{adb.serial} (API {api_level}) does not report them. Use a non-Play image of API 34 or later."
            )
        self._threads = [threading.Thread(target=self._process_pending_events, daemon=True)]
        self._start_logcat()
        self._threads[0].start()

    def on_stream_restart(self, frame_size: Size) -> None:
        """Handle a restart of the video, which may have a smaller `frame_size` and a new
        connection.
        """
        self._frame_size = frame_size
        if self._logcat.poll() is not None:
            self._start_logcat()

    def _start_logcat(self) -> None:
        if self._uses_log:
            self._adb.run_shell(f"setprop {_LOG_LEVEL_PROPERTY} DEBUG")
        self._clock_offset_s = self._measure_clock_offset()
        since = f"{self._writer.get_run_time() - self._clock_offset_s:.3f}"
        line = f"exec logcat -v epoch -T {since} -s InputDispatcher:V TestRunner:V ScreenRecord:V"
        if self._writer.options.causes:
            line += f" {crashes.LOGCAT_FILTERS}"
        self._logcat = self._adb.spawn_shell(line, stderr=subprocess.DEVNULL)
        self._threads.append(reader := threading.Thread(target=self._read_log, daemon=True))
        reader.start()

    def close(self) -> None:
        # Wait for the last test's result to arrive.
        time.sleep(0.2)
        self._logcat.kill()
        self._stopping.set()
        if self._uses_log:
            previous = self._original_log_level if self._original_log_level.isalpha() else "''"
            self._adb.run_shell(f"setprop {_LOG_LEVEL_PROPERTY} {previous}", 2)
        for thread in self._threads:
            thread.join(2)
        self._logcat.wait()
        if (self._uses_log or self._uses_polling) and not (
            self._has_seen_input or self._writer.is_closed
        ):
            self._warn_unobserved(
                "none reached the system. Compose and Flutter tests dispatch theirs inside the app."
            )

    def _warn_unobserved(self, reason: str) -> None:
        self._writer.journal.add_warning("input-unobserved", f"No touches are drawn: {reason}")

    def _measure_clock_offset(self) -> float:
        """Return the offset from the device's wall clock to the run's, from the fastest of three
        round trips.
        """
        round_trips = []
        for _ in range(3):
            before, output, after = (
                self._writer.get_run_time(),
                self._adb.run_shell("echo $EPOCHREALTIME"),
                self._writer.get_run_time(),
            )
            device_time = float(output) if re.fullmatch(r"\d+\.\d+", output) else time.time()
            round_trips.append((after - before, (before + after) / 2 - device_time))
        return min(round_trips)[1]

    def _read_log(self) -> None:
        assert self._logcat.stdout
        dispatcher, test_parser, crash_parser = (
            logs.DispatcherLogParser(),
            self._test_parser,
            crashes.CrashLogParser(),
        )
        with self._logcat.stdout as lines:
            while raw := lines.readline(1 << 16):
                if not (line := logs.parse_log_line(raw.decode(errors="replace"))):
                    continue
                # If the device's clock was changed, the arrival time is more accurate.
                now, t = self._writer.get_run_time(), line.epoch_s + self._clock_offset_s
                t = min(t, now) if now - t < 5 else now
                if line.tag == "InputDispatcher":
                    self._pending += [(t, event) for event in dispatcher.parse_line(line.text)]
                elif line.tag == "ScreenRecord":
                    if line.text.startswith(("orientation changed", "display state changed")):
                        self._history.add_rotation(t)
                elif line.tag == "TestRunner":
                    for mark in test_parser.parse_line(t, line.text):
                        self._report_event(mark)
                elif text := crash_parser.parse_line(line):
                    worker_id, screen = Owner.from_device(self._adb.serial)
                    self._report_event(
                        CauseEvent(t, "crash", text, worker_id=worker_id, screen=screen)
                    )

    def _process_pending_events(self) -> None:
        layout_t, is_stopping = self._writer.get_run_time(), False
        while not is_stopping:
            is_stopping = self._stopping.wait(
                _POLL_INTERVAL_S if self._uses_polling else _POLL_INTERVAL_S / 5
            )
            if self._uses_polling:
                self._poll_queue()
            ready = [self._pending.popleft() for _ in range(len(self._pending))]
            has_press = any(
                isinstance(event, Touch) and event.phase == "down" for _, event in ready
            )
            previous_layout = self._layout
            if has_press or (
                not is_stopping and self._writer.get_run_time() - layout_t > _LAYOUT_INTERVAL_S
            ):
                self._layout, layout_t = (
                    privacy.parse_window_layout(
                        self._adb.run_shell(privacy.DUMP_WINDOWS_COMMAND, 3)
                    ),
                    self._writer.get_run_time(),
                )
                self._display = self._layout.display or self._display
            if self._layout.has_secure_window:
                message = "A secure window came out black, and taps on it show as typing."
                self._writer.journal.add_warning(
                    "secure-window", f"{message} Drop FLAG_SECURE in test builds to see it."
                )
            for t, event in ready:
                self._store_event(t, event, previous_layout)

    def _poll_queue(self) -> None:
        before, dump, after = (
            self._writer.get_run_time(),
            self._adb.run_shell("dumpsys input", 3),
            self._writer.get_run_time(),
        )
        known = list(self._polled_events)
        for text, age in logs.parse_recent_queue(dump):
            t = (before + after) / 2 - age
            has_event_time = "eventTime=" in text
            if not any(
                text == known_text and (has_event_time or abs(t - known_t) < _DUPLICATE_TOLERANCE_S)
                for known_text, known_t in known
            ):
                self._polled_events.append((text, t))
                events = logs.parse_input(text, self._is_queue_unrotated)
                self._pending += [(t, event) for event in events if t >= self._start_t]

    def _store_event(
        self, t: float, event: Touch | KeyPress, previous_layout: privacy.WindowLayout
    ) -> None:
        self._has_seen_input = True
        if isinstance(event, KeyPress):
            self._writer.write_input(KeyEvent(t, event.label) if event.label else TypingEvent(t))
            return
        if event.phase == "down":
            self._public_pointer_ids.discard(event.pointer_id)
            # The last tap on a keyboard often closes it, so the layout from before counts too.
            if previous_layout.is_touch_private(event) or self._layout.is_touch_private(event):
                self._writer.write_input(TypingEvent(t))
            else:
                self._public_pointer_ids.add(event.pointer_id)
        if event.pointer_id in self._public_pointer_ids:
            x, y = self._display.to_frame_point(
                self._frame_size, *event.to_display_point(self._display)
            )
            pointer = PointerEvent(t, event.phase, round(x), round(y), event.pointer_id)
            # The writer's masks follow the video, which is stored later than input.
            is_sideways = self._display.width != self._initial_display.width
            masks = compute_mask_boxes(
                self._writer.options.mask, self._initial_display, self._frame_size, is_sideways
            )
            if masks and not is_same_size(self._display, self._initial_display):
                masks = (Box(0, 0, *self._frame_size),)
            for record in filter_masked_input(pointer, masks):
                self._writer.write_input(record)
        if event.phase == "up":
            self._public_pointer_ids.discard(event.pointer_id)
