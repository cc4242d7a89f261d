"""Captures the main display of a Mac by polling, since macOS reports no damage events."""

import ctypes
import sys
import threading

import mss
import numpy as np

from testcam.capture.source import SourceHost
from testcam.errors import NoScreenError
from testcam.geometry import Box
from testcam.ownership import Owner
from testcam.storage.writer import TICK_INTERVAL_S

#: Each poll copies the whole screen.
_MIN_POLL_INTERVAL_S = 0.1
_CORE_GRAPHICS = "/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics"


def _has_capture_permission() -> bool:
    """Without the permission a grab still succeeds, but shows the wallpaper and no window."""
    preflight = ctypes.CDLL(_CORE_GRAPHICS).CGPreflightScreenCaptureAccess
    preflight.restype = ctypes.c_bool
    return bool(preflight())


class DesktopSource:
    def __init__(self, host: SourceHost) -> None:
        if sys.platform == "darwin" and not _has_capture_permission():
            raise NoScreenError(
                "macOS would hide every window. In System Settings, allow Screen Recording "
                "for the terminal or CI agent that runs testcam"
            )
        self._writer = host.create_recording_writer("macos", "screen", Owner(screen="desktop"))
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        try:
            self._screen = mss.MSS()
            self.sync_capture()
        except mss.ScreenShotError as error:
            raise NoScreenError(f"cannot capture the screen: {error}") from None

    def run(self) -> None:
        with self._screen:
            while not self._stopping.wait(
                min(TICK_INTERVAL_S, max(_MIN_POLL_INTERVAL_S, self._writer.frame_interval_s))
            ):
                self.sync_capture()
            self.sync_capture()
            self._writer.write_tick(self._writer.get_run_time())

    def sync_capture(self, failing: str | None = None) -> None:
        with self._lock:
            if self._writer.is_closed:
                return
            t, screenshot = self._writer.get_run_time(), self._screen.grab(self._screen.monitors[1])
            bounds = Box(0, 0, screenshot.width, screenshot.height)
            self._writer.write_frame(
                t,
                bounds[2:],
                bounds,
                np.frombuffer(screenshot.raw, np.uint8).reshape(bounds.h, bounds.w, 4),
                bounds,
            )
            self._writer.write_tick(t)

    def stop(self) -> None:
        self._stopping.set()
