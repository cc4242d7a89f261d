"""Streams a device's screen. Nothing is stored on the device, so its crash loses no video."""

import os
import select
import subprocess
from collections.abc import Callable

from testcam.capture.android.adb import Adb
from testcam.capture.android.h264 import AccessUnit, AccessUnitParser
from testcam.errors import NoScreenError

#: Emulators' encoders refuse larger frames.
_MAX_LONG_SIDE = 1280
_MIN_SIDE = 240
_DEFAULT_MBITS = 4
#: screenrecord refuses a lower bitrate.
_MIN_MBITS = 0.1
_MAX_TIME_LIMIT_S = 180
_FIRST_FRAME_TIMEOUT_S = 10
IDLE_TIMEOUT_S = 0.4
_STOP_TIMEOUT_S = 1.5


def compute_frame_size(display: tuple[int, int], short_side: int) -> tuple[int, int]:
    scale = min(1, short_side / min(display) if short_side else _MAX_LONG_SIDE / max(display))
    return _align_side(display[0] * scale), _align_side(display[1] * scale)


def _align_side(side: float) -> int:
    return max(8, int(side + 0.5) // 8 * 8)


class ScreenrecordStream:
    """Runs one screenrecord process at a time, and calls `on_frame` with each frame."""

    def __init__(
        self,
        adb: Adb,
        size: tuple[int, int],
        mbits: float,
        get_time: Callable[[], float],
        on_frame: Callable[[AccessUnit], None],
    ) -> None:
        self.frame_size = size
        self._adb, self._get_time, self._on_frame = adb, get_time, on_frame
        self._bitrate = round(max(mbits or _DEFAULT_MBITS, _MIN_MBITS) * 1e6)
        self._time_limit_s = (
            0 if "Set to 0" in adb.run_shell("screenrecord --help 2>&1") else _MAX_TIME_LIMIT_S
        )
        self._parser = AccessUnitParser()
        self._process: subprocess.Popen[bytes] | None = None
        self._pid = ""
        self._last_read_t = self._start_t = 0.0

    def start(self) -> None:
        """Start the stream and wait for its first data. Retry with smaller sizes if the encoder
        refuses one.
        """
        while error := self._launch_process():
            smaller_size = (
                _align_side(self.frame_size[0] * 0.75),
                _align_side(self.frame_size[1] * 0.75),
            )
            is_size_refused = "configure" in error or "Encoder failed" in error
            if not is_size_refused or min(smaller_size) < _MIN_SIDE:
                raise NoScreenError(f"screenrecord failed on {self._adb.serial}: {error}")
            self.frame_size = smaller_size

    def read_frames(self, timeout: float) -> bool:
        """Read for up to `timeout` seconds, and return whether the stream is still open."""
        assert self._process and self._process.stdout
        fd = self._process.stdout.fileno()
        # At its time limit, screenrecord stops recording but stays open while it waits for the
        # media scanner.
        is_open = not self._time_limit_s or self._get_time() - self._start_t < self._time_limit_s
        if select.select([fd], [], [], timeout)[0]:
            data, self._last_read_t = os.read(fd, 1 << 20), self._get_time()
            is_open = is_open and bool(data)
            for unit in self._parser.parse_chunk(self._last_read_t, data):
                self._on_frame(unit)
        if not is_open or self._get_time() - self._last_read_t >= IDLE_TIMEOUT_S:
            for unit in self._parser.flush():
                self._on_frame(unit)
        return is_open

    def stop(self) -> None:
        """Interrupt screenrecord by its pid, since another tool may be recording too. A second
        signal would kill it.
        """
        if self._process and self._process.poll() is None and self._pid.isdecimal():
            self._adb.run_shell(f"kill -INT {self._pid}", _STOP_TIMEOUT_S)
            deadline = self._get_time() + _STOP_TIMEOUT_S
            while self.read_frames(0.1) and self._get_time() < deadline:
                pass
        self._kill_process()

    def _kill_process(self) -> str:
        process, self._process = self._process, None
        if not process:
            return ""
        process.kill()
        return " ".join(process.communicate()[1].decode(errors="replace").split())

    def _launch_process(self) -> str:
        """Start screenrecord, and return its error message or "". Its exit status can be 0 after a
        failure.
        """
        self._kill_process()
        flags = f"--size {self.frame_size[0]}x{self.frame_size[1]} --bit-rate {self._bitrate} --time-limit {self._time_limit_s}"
        command_line = f"echo $$ >&2; exec screenrecord --output-format=h264 {flags} -"
        process = self._process = self._adb.spawn_shell(
            command_line, stderr=subprocess.PIPE, bufsize=0
        )
        assert process.stdout and process.stderr
        self._parser, self._last_read_t = AccessUnitParser(), -1.0
        if not select.select([process.stderr], [], [], _FIRST_FRAME_TIMEOUT_S)[0]:
            return "the device did not answer"
        self._pid = process.stderr.readline().decode(errors="replace").strip()
        self._start_t = self._get_time()
        if self.read_frames(_FIRST_FRAME_TIMEOUT_S) and self._last_read_t >= 0:
            return ""
        first_line = "" if self._pid.isdecimal() else self._pid
        return self._kill_process() or first_line or "it sent no frame. Is the display on?"
