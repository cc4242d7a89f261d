"""Runs the adb client for one device."""

import logging
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from testcam.capture.source import require_program
from testcam.errors import NoScreenError

logger = logging.getLogger(__name__)

_TIMEOUT_S = 10


def find_sdk_tool(subdirectory: str, name: str) -> str | None:
    """Find the tool `name`, preferring the SDK's. Gradle uses that one, and two versions of adb
    restart each other's server.
    """
    sdk_roots = filter(None, map(os.environ.get, ("ANDROID_HOME", "ANDROID_SDK_ROOT")))
    sdk_paths = (
        str(path)
        for sdk_root in sdk_roots
        if (path := Path(sdk_root, subdirectory, name)).is_file()
    )
    return next(sdk_paths, None) or shutil.which(name)


def find_adb_executable() -> str:
    return find_sdk_tool("platform-tools", "adb") or require_program("adb", "adb")


class Adb:
    def __init__(self, serial: str = "") -> None:
        self.serial = serial
        self._command = [find_adb_executable(), *["-s", serial] * bool(serial)]

    def run(self, *arguments: str, timeout: float = _TIMEOUT_S) -> str:
        """Return adb's output, or "" after `timeout` seconds. Its exit status is ignored, since it
        differs between versions.
        """
        try:
            process = subprocess.run(
                [*self._command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            logger.warning("adb %s timed out after %s s", arguments[0], timeout)
            return ""
        return process.stdout.decode(errors="replace")

    def run_shell(self, command_line: str, timeout: float = _TIMEOUT_S) -> str:
        return self.run("shell", command_line, timeout=timeout).strip()

    def get_api_level(self) -> int:
        """Return the device's API level, or 0 if it is not reported."""
        output = self.run_shell("getprop ro.build.version.sdk")
        return int(output) if output.isdecimal() else 0

    def spawn_shell(self, command_line: str, **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [*self._command, "shell", command_line],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            **options,
        )

    def get_device_states(self) -> dict[str, str]:
        rows = (line.split("\t") for line in self.run("devices", timeout=30).splitlines())
        return {row[0]: row[1] for row in rows if len(row) == 2}


def choose_devices(requested_serials: list[str]) -> list[str]:
    """Return `requested_serials` if all are ready, or the serial of every ready device if it is
    empty.
    """
    states = Adb().get_device_states()
    for serial in requested_serials:
        if states.get(serial) != "device":
            known = ", ".join(states) or "none"
            raise NoScreenError(
                f"device {serial} is {states.get(serial, 'not connected')}. adb knows: {known}"
            )
    if not (
        serials := requested_serials
        or [serial for serial, state in states.items() if state == "device"]
    ):
        raise NoScreenError(
            "no Android device is ready. Connect one, start an emulator, or use --avd NAME"
        )
    return serials
