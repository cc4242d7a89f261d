"""Starts a private Xvfb and, on request, a window manager and a session bus for it."""

import os
import random
import re
import select
import socket
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

from testcam.capture.source import require_program
from testcam.errors import NoScreenError

SpawnFunction = Callable[..., "subprocess.Popen[bytes]"]

_START_TIMEOUT_S = 30
#: Above the low numbers and :99, which suites choose for their own servers.
_DISPLAY_NUMBERS = range(200, 5000)
_MAX_ATTEMPT_COUNT = 5
#: Twice the default, since the views of workers are clients too.
_MAX_CLIENT_COUNT = 512
_FAMILY_LOCAL = 256
_REJECTION_PATTERN = re.compile(rb"AUDIT: .* client \d+ rejected from ")


def require_xvfb() -> str:
    """Return Xvfb's path, or raise an error that names the command which installs it."""
    return require_program("Xvfb", "xvfb")


class Xvfb:
    """Starts a display of `size` pixels through `spawn`, and writes its cookie to `xauthority`.

    The directory of `xauthority` must be private to the user. The server's log goes there too.
    """

    def __init__(self, size: tuple[int, int], xauthority: Path, spawn: SpawnFunction) -> None:
        self._spawn = spawn
        self._directory = xauthority.parent
        program = require_xvfb()
        for _ in range(_MAX_ATTEMPT_COUNT):
            number = random.choice(_DISPLAY_NUMBERS)
            if any(map(os.path.exists, (f"/tmp/.X11-unix/X{number}", f"/tmp/.X{number}-lock"))):
                continue
            self._log_path = self._directory / f"display-{number}.log"
            self.env = {"DISPLAY": f":{number}", "XAUTHORITY": str(xauthority)}
            # The server reads its own copy, because a suite may rewrite the file in XAUTHORITY.
            server_xauthority = self._directory / f"display-{number}.auth"
            server_xauthority.write_bytes(cookie_entry := _build_cookie_entry(number))
            if self._start_server(_build_command(program, number, size, server_xauthority)):
                xauthority.write_bytes(cookie_entry)
                return
            if "already" not in self._read_log_tail():
                raise NoScreenError(f"Xvfb did not start: {self._read_log_tail()}")
        raise NoScreenError("Xvfb found no free display number. Remove stale /tmp/.X*-lock files")

    def start_window_manager(self) -> None:
        """Start a D-Bus session bus, whose address is added to `env`, and openbox."""
        dbus = require_program("dbus-daemon", "dbus")
        openbox = require_program("openbox", "openbox")
        address_flag = f"--address=unix:dir={self._directory}"
        address = self._start_server(
            [dbus, "--session", "--nofork", "--print-address", address_flag]
        )
        if not address:
            raise NoScreenError(f"dbus-daemon did not start: {self._read_log_tail()}")
        self.env["DBUS_SESSION_BUS_ADDRESS"] = address
        if not self._start_server([openbox, "--sm-disable", "--startup", "echo ready"]):
            raise NoScreenError(f"openbox did not start: {self._read_log_tail()}")

    def has_rejected_client(self) -> bool:
        with self._log_path.open("rb") as log_file:
            return any(_REJECTION_PATTERN.search(line) for line in log_file)

    def _start_server(self, command: list[str]) -> str:
        """Start `command`, and return the line that it prints when ready, or "" if it exited."""
        with self._log_path.open("ab") as log_file:
            process = self._spawn(
                command, stdout=subprocess.PIPE, stderr=log_file, env=os.environ | self.env
            )
        assert process.stdout
        if not select.select([process.stdout], [], [], _START_TIMEOUT_S)[0]:
            raise NoScreenError(f"{command[0]} did not start within {_START_TIMEOUT_S} s")
        return process.stdout.readline().decode().strip()

    def _read_log_tail(self) -> str:
        text = self._log_path.read_text(errors="replace").replace("(EE)", "")
        return " ".join(text.split())[-400:]


def _build_command(program: str, number: int, size: tuple[int, int], xauthority: Path) -> list[str]:
    command = [program, f":{number}", "-displayfd", "1", "-screen", "0", "{}x{}x24".format(*size)]
    command += ["-auth", str(xauthority), "-nolisten", "tcp", "-noreset", "+extension", "GLX"]
    # Only from audit level 2 does it log the clients that it rejects.
    return [*command, "-maxclients", str(_MAX_CLIENT_COUNT), "-audit", "2"]


def _build_cookie_entry(number: int) -> bytes:
    """Return an Xauthority record with a random cookie for the local display `number`."""
    fields = socket.gethostname().encode(), b"%d" % number, b"MIT-MAGIC-COOKIE-1", os.urandom(16)
    return struct.pack(">H", _FAMILY_LOCAL) + b"".join(
        struct.pack(">H", len(field)) + field for field in fields
    )
