"""The private socket on which a recorder answers its hooks, with one JSON line each way."""

import json
import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from testcam.log import suppress_and_log

_MAX_REQUEST_BYTES = 4 << 20

logger = logging.getLogger(__name__)


class ControlRequest(
    msgspec.Struct,
    rename={
        "operation": "op",
        "is_parallel": "parallel",
        "worker_id": "lane",
        "failed_worker_id": "failing",
    },
):
    """A hook's request. By `operation`:

    - `join` registers the process `pid` as a worker.
    - `screen` starts to record the windows of `worker_id` on `display`.
    - `child` says that the worker thread `worker_id` started the process `pid`.
    - `relay` announces the browser `pid`, which is driven over a pipe.
    - `learn` only delivers `env`.
    - `sync` stores the current frame of every screen.
    """

    operation: Literal["join", "screen", "child", "relay", "learn", "sync"]
    pid: int = 0
    is_parallel: bool = False
    worker_id: str = ""
    #: The client's DISPLAY.
    display: str | None = None
    #: The client's variables, which are searched for secrets.
    env: dict[str, str] = {}
    #: The worker whose test has just failed.
    failed_worker_id: str | None = None


class ControlResponse(msgspec.Struct, rename={"worker_id": "lane"}):
    #: Variables for the client to set.
    env: dict[str, str] = {}
    worker_id: str | None = None


class ControlServer:
    """Listens at `path`, and calls `handle_request` on a new thread for each connection."""

    def __init__(
        self, path: Path, handle_request: Callable[[ControlRequest], ControlResponse]
    ) -> None:
        self._handle_request = handle_request
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(path))
        self._socket.listen(128)
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def close(self) -> None:
        with suppress_and_log(logger, "shut down the control socket", OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept_connections(self) -> None:
        try:
            while True:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._serve_client, args=(connection,), daemon=True).start()
        except OSError as error:
            logger.debug("the control socket is closed: %s", error)

    def _serve_client(self, connection: socket.socket) -> None:
        with (
            connection,
            connection.makefile("rb") as stream,
            suppress_and_log(logger, "answer a control request", OSError, ValueError),
        ):
            # A variable may hold an unpaired surrogate, which msgspec's JSON decoder refuses.
            fields = json.loads(stream.readline(_MAX_REQUEST_BYTES))
            response = self._handle_request(msgspec.convert(fields, ControlRequest))
            connection.sendall(msgspec.json.encode(response) + b"\n")
