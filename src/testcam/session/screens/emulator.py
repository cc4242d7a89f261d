"""Boots an Android emulator for one run."""

import logging
import os
import re
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from testcam import formatting
from testcam.capture.android.adb import Adb, find_sdk_tool
from testcam.errors import NoScreenError
from testcam.log import suppress_and_log

#: A line of config.ini. Settings persist across boots, so only an AVD made for tests has it.
NO_ANIMATIONS_CONFIG_LINE = "testcam.animations=off"

_BOOT_TIMEOUT_S = 600
_BOOT_POLL_INTERVAL_S = 0.5
#: A first boot requires this multiple of the size of the data partition that it creates.
_DISK_SPACE_FACTOR = 1.2
_PARTITION_SIZE_PATTERN = re.compile(
    r"^disk\.dataPartition\.size *= *(\d{1,18}) *([kmg]?)", re.I | re.M
)
_ERROR_LINE_PATTERN = re.compile(r"\b(FATAL|ERROR|PANIC)\b")
_FLAGS = "-no-window -gpu swiftshader_indirect -no-snapshot-save -noaudio -no-boot-anim -no-metrics"
#: Its random value identifies the processes of one emulator.
_ID_VARIABLE = "TESTCAM_EMULATOR"
_ANIMATION_SCALES = ("window_animation", "transition_animation", "animator_duration")

logger = logging.getLogger(__name__)


class Emulator:
    """Starts the virtual device `avd` through `spawn`, with its output in `log_path`."""

    def __init__(
        self, avd: str, log_path: Path, spawn: Callable[..., "subprocess.Popen[bytes]"]
    ) -> None:
        program, port = check_prerequisites(avd), _find_free_port()
        self.serial = f"emulator-{port}"
        self._avd, self._log_path, self._id = avd, log_path, secrets.token_hex(8)
        # A file, because its crash handler would never close a pipe.
        with log_path.open("wb") as output:
            command = [program, "-avd", avd, "-port", str(port), *_FLAGS.split()]
            self._process = spawn(
                command, stdout=output, stderr=output, env=os.environ | {_ID_VARIABLE: self._id}
            )

    def wait_for_boot(self, is_cancelled: Callable[[], bool]) -> None:
        """Wait until Android has booted, and unlock it. Raise `NoScreenError` if it does not."""
        adb, deadline = Adb(self.serial), time.monotonic() + _BOOT_TIMEOUT_S
        while adb.run_shell("getprop sys.boot_completed") != "1":
            if is_cancelled():
                raise NoScreenError("cancelled while the emulator was booting")
            if self._process.poll() is not None:
                raise NoScreenError(f"the emulator exited while booting: {self._read_errors()}")
            if time.monotonic() > deadline:
                raise NoScreenError(
                    f"the emulator did not boot in {_BOOT_TIMEOUT_S} s: {self._read_errors()}"
                )
            time.sleep(_BOOT_POLL_INTERVAL_S)
        logger.debug("%s has booted", self.serial)
        adb.run_shell("input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard")
        if NO_ANIMATIONS_CONFIG_LINE in _read_config(self._avd).replace(" ", "").splitlines():
            adb.run_shell(
                "; ".join(f"settings put global {name}_scale 0" for name in _ANIMATION_SCALES)
            )

    def list_processes(self) -> list[psutil.Process]:
        """Return its processes, by `_ID_VARIABLE`, since its crash handler leaves the process tree."""
        processes, unreadable_count = [], 0
        for process in psutil.process_iter():
            try:
                if process.environ().get(_ID_VARIABLE) == self._id:
                    processes.append(process)
            except psutil.Error:
                unreadable_count += 1
        logger.debug("skipped %d processes whose variables cannot be read", unreadable_count)
        return processes

    def _read_errors(self) -> str:
        """Return the last error lines of its output, or else its last lines."""
        lines = self._log_path.read_text(errors="replace").splitlines()
        return " ".join(([*filter(_ERROR_LINE_PATTERN.search, lines)] or lines)[-4:])[-600:]


def check_prerequisites(avd: str) -> str:
    """Return the emulator's path, or raise `NoScreenError` if `avd` cannot run on this machine."""
    program = find_sdk_tool("emulator", "emulator")
    if not program:
        raise NoScreenError(
            "the Android emulator is not installed. Set ANDROID_HOME, and run: sdkmanager emulator"
        )
    _check_acceleration(program)
    _check_disk_space(avd)
    return program


def _check_acceleration(program: str) -> None:
    process = subprocess.run(
        [program, "-accel-check"], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if process.returncode:
        output = " ".join((process.stdout + process.stderr).split())[:400]
        raise NoScreenError(
            "the emulator needs KVM, and /dev/kvm must be writable (Docker: --device /dev/kvm): "
            f"{output}"
        )


def get_config_path(avd: str) -> Path:
    avd_home = Path(os.environ.get("ANDROID_AVD_HOME") or Path.home() / ".android" / "avd")
    return avd_home / f"{avd}.avd" / "config.ini"


def _read_config(avd: str) -> str:
    """Return the config.ini of `avd`, or "" if the AVD is stored elsewhere."""
    path = get_config_path(avd)
    return path.read_text(errors="replace") if path.is_file() else ""


def _check_disk_space(avd: str) -> None:
    """Check that a first boot of `avd` fits. With no known size, that is left to the emulator."""
    directory = get_config_path(avd).parent
    sizes = _PARTITION_SIZE_PATTERN.findall(_read_config(avd))
    if not sizes or (directory / "userdata-qemu.img").exists():
        return
    number, unit = sizes[-1]
    partition_bytes = int(number) * 1024 ** ("", "k", "m", "g").index(unit.lower())
    required_bytes = round(partition_bytes * _DISK_SPACE_FACTOR)
    if (free_bytes := shutil.disk_usage(directory).free) < required_bytes:
        raise NoScreenError(
            f"the emulator needs {formatting.format_size(required_bytes)} in {directory}, which has "
            f"{formatting.format_size(free_bytes)}. "
            "Move ANDROID_AVD_HOME, or lower disk.dataPartition.size in its config.ini"
        )


def _find_free_port() -> int:
    """Return a free console port. The emulator uses the next one for adb."""
    for port in range(5554, 5586, 2):
        with (
            suppress_and_log(logger, f"use port {port}", OSError),
            socket.create_server(("127.0.0.1", port)),
            socket.create_server(("127.0.0.1", port + 1)),
        ):
            return port
    raise NoScreenError("every emulator port from 5554 to 5585 is in use")
