"""The source for the command's browsers. Most runs start none, so it loads on the first connection."""

import select
import socket
import threading
from typing import TYPE_CHECKING

from testcam.capture.source import SourceHost

if TYPE_CHECKING:
    from testcam.capture.browser.connection_server import BrowserConnectionServer

_LOAD_TIMEOUT_S = 3
_LISTEN_BACKLOG = 64


class BrowserSource:
    def __init__(self, socket_path: str, host: SourceHost) -> None:
        self._host = host
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(socket_path)
        self._listener.listen(_LISTEN_BACKLOG)
        self._stop_reader, self._stop_writer = socket.socketpair()
        self._server: BrowserConnectionServer | None = None
        self._has_connection = False
        self._server_ready = threading.Event()

    def run(self) -> None:
        with self._listener:
            if self._listener in select.select([self._listener, self._stop_reader], [], [])[0]:
                self._has_connection = True
                from testcam.capture.browser.connection_server import BrowserConnectionServer

                self._server = BrowserConnectionServer(self._host)
                self._server.run(self._listener, self._stop_reader, self._server_ready.set)

    def sync_capture(self, failed_worker_id: str | None) -> None:
        if self._has_connection and self._server_ready.wait(_LOAD_TIMEOUT_S) and self._server:
            self._server.sync_capture(failed_worker_id)

    def stop(self) -> None:
        self._stop_writer.send(b".")
