"""Captures one Android device. Without a mask or a secret, its video is stored undecoded."""

import contextlib
import threading
from typing import TYPE_CHECKING

from testcam import formatting
from testcam.capture.android import privacy
from testcam.capture.android.adb import Adb
from testcam.capture.android.display import parse_display_geometry
from testcam.capture.android.display_history import DisplayHistory
from testcam.capture.android.h264 import AccessUnit
from testcam.capture.android.screenrecord import (
    IDLE_TIMEOUT_S,
    ScreenrecordStream,
    compute_frame_size,
)
from testcam.capture.android.touches import DeviceEventWatcher
from testcam.capture.source import SourceHost
from testcam.errors import NoScreenError
from testcam.ownership import Owner
from testcam.storage.stable_spans import write_stable_spans
from testcam.storage.writer import TICK_INTERVAL_S

if TYPE_CHECKING:
    from testcam.capture.android.decoded_stream import DecodedStreamWriter
    from testcam.capture.android.masked_video import MaskedVideoWriter

#: Touches and masked frames are held back for up to about this long.
_DELAY_S = 1.5
_RETRY_INTERVAL_S = 0.5
#: The display's size is polled more often with a mask, and otherwise for one that may be given
#: later.
_MASKED_POLL_INTERVAL_S, _POLL_INTERVAL_S = 0.4, 2.0
_DISPLAY_QUERY_TIMEOUT_S = 3
#: Below this, adb's shell is a terminal that mixes errors into the video.
_MIN_API_LEVEL = 24


class AndroidSource:
    def __init__(self, serial: str, host: SourceHost) -> None:
        self._serial, adb, options = serial, Adb(serial), host.run_info.options
        if 0 < (api_level := adb.get_api_level()) < _MIN_API_LEVEL:
            raise NoScreenError(
                f"{serial} has API {api_level}. Recording needs {_MIN_API_LEVEL} or later"
            )
        layout = privacy.parse_window_layout(adb.run_shell(privacy.DUMP_WINDOWS_COMMAND))
        if not (display := layout.display):
            raise NoScreenError(
                f"{serial} did not report its display's size. Has it finished booting?"
            )
        self._writer = writer = host.create_recording_writer(
            "android", serial, Owner(screen=serial)
        )
        self._adb, self._history = adb, DisplayHistory(display, writer.get_run_time())
        write_stable_spans(writer.raw_recording, self._history.get_stable_spans())
        self._masked_writer: MaskedVideoWriter | None = None
        self._decoded_stream: DecodedStreamWriter | None = None
        if options.mask:
            from testcam.capture.android import masked_video

            self._masked_writer = masked_video.MaskedVideoWriter(writer, self._history)
        self._stopping, self._save_lock = threading.Event(), threading.Lock()
        self._last_tick_t = writer.get_run_time()
        self._stream = ScreenrecordStream(
            adb,
            compute_frame_size(display[:2], options.resolution),
            options.bitrate,
            writer.get_run_time,
            self._store_access_unit,
        )
        self._stream.start()
        self._event_watcher = DeviceEventWatcher(
            adb,
            api_level,
            writer,
            host.report_entry,
            self._stream.frame_size,
            layout,
            self._history,
        )

    def run(self) -> None:
        threading.Thread(target=self._poll_display, daemon=True).start()
        try:
            self._read_stream()
            self._stream.stop()
            if self._sample_display():
                self._history.mark_complete()
        except NoScreenError as error:
            message = f"The recording of {self._serial} ends early: {error}."
            self._writer.journal.add_warning(
                "capture-failed", f"{message} The device crashed or was unplugged."
            )
            self._flush_frames(ended=True)
            self._writer.close("capture-failed")
        finally:
            self._stream.stop()
            self._flush_frames(ended=True)
            self._event_watcher.close()
            self._stopping.set()
            self._save_history()
        # Ticks lag by `_DELAY_S`. Without these, the end of the recording would be reported as a
        # gap.
        while (
            not self._writer.is_closed
            and self._last_tick_t + TICK_INTERVAL_S < self._writer.get_run_time()
        ):
            self._last_tick_t += TICK_INTERVAL_S
            self._writer.write_tick(self._last_tick_t)

    def sync_capture(self, failing: str | None = None) -> None:
        """The device sends each change by itself."""

    def stop(self) -> None:
        self._stopping.set()

    def _poll_display(self) -> None:
        while not self._stopping.wait(
            _MASKED_POLL_INTERVAL_S if self._masked_writer else _POLL_INTERVAL_S
        ):
            self._sample_display()
            self._save_history()

    def _sample_display(self) -> bool:
        """Add the display's geometry to the history, and return whether the device answered."""
        request_t = self._writer.get_run_time()
        display = parse_display_geometry(
            self._adb.run_shell("dumpsys window displays", _DISPLAY_QUERY_TIMEOUT_S)
        )
        self._history.add_sample(request_t, self._writer.get_run_time(), display)
        return display is not None

    def _save_history(self) -> None:
        # An outdated file only lists fewer stable spans, and the writer reports a full disk.
        with self._save_lock, contextlib.suppress(OSError):
            write_stable_spans(self._writer.raw_recording, self._history.get_stable_spans())

    def _restart_stream(self) -> None:
        """Restart the stream, which ends at an old device's time limit, at `adb root` and at a
        reboot.
        """
        end_t = self._writer.get_run_time()
        if self._masked_writer:
            self._sample_display()
        self._flush_frames(ended=True)
        self._writer.write_tick(end_t - _DELAY_S)
        while True:
            try:
                self._stream.start()
                break
            except NoScreenError:
                if self._stopping.wait(_RETRY_INTERVAL_S):
                    raise
        self._event_watcher.on_stream_restart(self._stream.frame_size)
        missed = formatting.format_duration(self._writer.get_run_time() - end_t)
        self._writer.journal.warn_once_per_code(
            "segment-gap",
            f"The video of {self._serial} had to be restarted, which missed {missed}. Either adb "
            "lost the device, or it is below API 34 and records 3 minutes at a time.",
        )

    def _read_stream(self) -> None:
        writer, next_tick_t = self._writer, 0.0
        while not (self._stopping.is_set() or writer.is_closed):
            if not self._stream.read_frames(IDLE_TIMEOUT_S / 2):
                self._restart_stream()
            if (now := writer.get_run_time()) >= next_tick_t:
                next_tick_t = now + TICK_INTERVAL_S / 2
                self._flush_frames()
                pending_t = self._masked_writer.oldest_pending_t if self._masked_writer else now
                self._last_tick_t = min(now - _DELAY_S, pending_t)
                writer.write_tick(self._last_tick_t)

    def _flush_frames(self, ended: bool = False) -> None:
        if self._masked_writer:
            self._masked_writer.flush(ended)
        elif self._decoded_stream:
            self._decoded_stream.flush()

    def _store_access_unit(self, unit: AccessUnit) -> None:
        if self._masked_writer:
            self._masked_writer.add_access_unit(unit)
        elif self._writer.is_ocr_enabled:
            from testcam.capture.android.decoded_stream import DecodedStreamWriter

            self._decoded_stream = self._decoded_stream or DecodedStreamWriter(self._writer)
            self._decoded_stream.add_access_unit(unit)
        else:
            self._writer.write_packet(*unit)
