"""A DevTools connection, over a port that the suite opened or a pipe that its Node process relays."""

import asyncio
import contextlib
import itertools
import json
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

import msgspec

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_S = 5
_MAX_HTTP_RESPONSE_BYTES = 1 << 20
#: The relay distinguishes our replies from the suite's by id, since a reply about a closed page
#: has no session id. The protocol's ids have 31 bits.
_NO_REPLY_ID, _FIRST_COMMAND_ID = 2**30, 2**30 + 1

Params = dict[str, Any]
#: Resolves to a command's result, or to None if the command fails or its session ends.
Reply = asyncio.Future[Params | None]


class DevToolsMessage(msgspec.Struct, rename="camel"):
    id: int = 0
    method: str = ""
    session_id: str = ""
    params: Params = {}
    result: Params | None = None


class _PendingCommand(NamedTuple):
    session_id: str
    reply: Reply


def decode_json(data: str | bytes, result_type: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=result_type)
    except (msgspec.DecodeError, UnicodeError):
        # A page's text may hold an unpaired surrogate, which msgspec rejects.
        valid_json = json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(valid_json, type=result_type)


class DevToolsConnection:
    def __init__(
        self, incoming: AsyncIterator[str | bytes], send_bytes: Callable[[bytes], object]
    ) -> None:
        self._incoming, self._send_bytes = incoming, send_bytes
        self._command_ids = itertools.count(_FIRST_COMMAND_ID)
        self._pending_commands: dict[int, _PendingCommand] = {}

    def send_command(self, session_id: str, method: str, **params: Any) -> Reply:
        """Send a command immediately.

        Await the reply only with a timeout: a page that shows a dialog answers nothing.
        """
        reply: Reply = asyncio.get_running_loop().create_future()
        command_id = next(self._command_ids)
        self._pending_commands[command_id] = _PendingCommand(session_id, reply)
        self._send_message(command_id, session_id, method, params)
        return reply

    def send_without_reply(self, session_id: str, method: str, **params: Any) -> None:
        """Send a frequent command whose result is not needed. A relay drops the reply."""
        self._send_message(_NO_REPLY_ID, session_id, method, params)

    def send_to_relay(self, method: str) -> None:
        self._send_bytes(msgspec.json.encode({"method": f"Relay.{method}"}))

    def abort_pending_commands(self, session_id: str) -> None:
        for command_id, command in list(self._pending_commands.items()):
            if command.session_id == session_id:
                self._resolve_command(command_id, None)

    async def iter_events(self) -> AsyncIterator[DevToolsMessage]:
        """Yield the browser's events. Replies are resolved only while this is being iterated."""
        async for data in self._incoming:
            message = decode_json(data, DevToolsMessage)
            if message.method:
                yield message
            else:
                self._resolve_command(message.id, message.result)

    def _send_message(self, command_id: int, session_id: str, method: str, params: Params) -> None:
        message = {"id": command_id, "method": method, "params": params}
        if session_id:
            message["sessionId"] = session_id
        self._send_bytes(msgspec.json.encode(message))

    def _resolve_command(self, command_id: int, result: Params | None) -> None:
        command = self._pending_commands.pop(command_id, None)
        if command and not command.reply.done():
            command.reply.set_result(result)


async def iter_relayed_messages(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """Yield the messages in `reader`. Each ends with a zero byte, as on the browser's own pipe."""
    try:
        while True:
            yield (await reader.readuntil(b"\0"))[:-1]
    except (asyncio.IncompleteReadError, OSError) as error:
        # Suites kill their browsers, so this is the usual way for a connection to end.
        logger.debug("The relay connection ended: %s", type(error).__name__)


def connect_over_relay(
    incoming: AsyncIterator[bytes], writer: asyncio.StreamWriter
) -> DevToolsConnection:
    def send_bytes(data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data + b"\0")

    return DevToolsConnection(incoming, send_bytes)


async def fetch_json(port: int, path: str) -> Any:
    """GET `path` from `port` on 127.0.0.1. Raise `ConnectionError` for any failure."""
    import http.client

    def send_request() -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", port, _CONNECT_TIMEOUT_S)
        with contextlib.closing(connection):
            connection.request("GET", path)
            return json.loads(connection.getresponse().read(_MAX_HTTP_RESPONSE_BYTES))

    try:
        return await asyncio.to_thread(send_request)
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise ConnectionError(repr(error)) from None


async def connect_over_port(port: int) -> DevToolsConnection:
    from websockets.asyncio.client import connect
    from websockets.exceptions import WebSocketException

    try:
        version = await fetch_json(port, "/json/version")
        browser_id = version["webSocketDebuggerUrl"].rpartition("/")[2]
        socket = await connect(
            f"ws://127.0.0.1:{port}/devtools/browser/{browser_id}",
            open_timeout=_CONNECT_TIMEOUT_S,
            ping_interval=None,
            # Whatever a page logs is sent to us too, at any length.
            max_size=None,
            compression=None,
            proxy=None,
            logger=_create_silent_logger(),
        )
    except (WebSocketException, KeyError, TypeError) as error:
        raise ConnectionError(repr(error)) from None
    outgoing: asyncio.Queue[bytes] = asyncio.Queue()

    async def send_outgoing() -> None:
        try:
            while True:
                await socket.send(await outgoing.get(), text=True)
        except WebSocketException as error:
            logger.debug("Sending to DevTools port %d ended: %s", port, type(error).__name__)

    async def iter_incoming() -> AsyncIterator[str | bytes]:
        sender = asyncio.create_task(send_outgoing())
        try:
            async for data in socket:
                yield data
        except WebSocketException as error:
            logger.debug("Reading from DevTools port %d ended: %s", port, type(error).__name__)
        sender.cancel()

    return DevToolsConnection(iter_incoming(), outgoing.put_nowait)


def _create_silent_logger() -> logging.Logger:
    """At the debug level, websockets logs every message, and messages hold page content."""
    websocket_logger = logger.getChild("websocket")
    websocket_logger.setLevel(logging.WARNING)
    return websocket_logger
