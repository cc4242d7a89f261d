"""How our processes communicate: typed messages over a socket pair."""

import logging
import os
import socket
import struct
import threading
import weakref
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

from testcam.log import suppress_and_log

T = TypeVar("T")

#: A `timeval`. A send fails once the peer has read nothing from a full buffer for this long.
_SEND_TIMEOUT = struct.pack("ll", 5, 0)
#: Precedes each message. `multiprocessing.connection` frames them too, but is slow to import.
_LENGTH_PREFIX = struct.Struct("<I")

logger = logging.getLogger(__name__)


class Message(msgspec.Struct, tag=True, frozen=True):
    pass


class MessageChannel(Generic[T]):
    """One end of a channel, on the socket `fd`. It receives messages of `incoming_type`.

    Any thread may send, and one may receive. No method raises after the peer has exited.
    """

    def __init__(self, fd: int, incoming_type: Any) -> None:
        self._fd = fd
        weakref.finalize(self, os.close, fd).atexit = False
        self._decoder: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(incoming_type)
        self._send_lock = threading.Lock()

    def send(self, message: Message) -> bool:
        """Return whether `message` was written to the socket."""
        payload = msgspec.msgpack.encode(message)
        unsent = memoryview(_LENGTH_PREFIX.pack(len(payload)) + payload)
        with self._send_lock:
            try:
                while unsent:
                    unsent = unsent[os.write(self._fd, unsent) :]
            except OSError as error:
                logger.debug("cannot send a %s: %s", type(message).__name__, error)
                # A part of the message may have been written, so no other can follow it.
                self.close_output()
                return False
        return True

    def receive_message(self) -> T | None:
        """Wait for the next message. Return None at the end of the stream."""
        try:
            (byte_count,) = _LENGTH_PREFIX.unpack(self._read_bytes(_LENGTH_PREFIX.size))
            return self._decoder.decode(self._read_bytes(byte_count))
        except (EOFError, OSError) as error:
            logger.debug("the peer closed the channel: %r", error)
            return None

    def __iter__(self) -> Iterator[T]:
        while (message := self.receive_message()) is not None:
            yield message

    def close_output(self) -> None:
        """End the outgoing stream. The peer's messages can still be received."""
        with (
            suppress_and_log(logger, "shut down the channel", OSError),
            socket.socket(fileno=os.dup(self._fd)) as duplicate,
        ):
            duplicate.shutdown(socket.SHUT_WR)

    def _read_bytes(self, byte_count: int) -> bytearray:
        data = bytearray()
        while len(data) < byte_count:
            if not (chunk := os.read(self._fd, byte_count - len(data))):
                raise EOFError
            data += chunk
        return data


def create_channel(incoming_type: Any) -> tuple[MessageChannel[Any], socket.socket]:
    """Return the parent's end, and the socket that becomes a helper process's stdin."""
    parent_socket, child_socket = socket.socketpair()
    # Under the Python API, the caller may have set a default timeout, which sets O_NONBLOCK.
    parent_socket.setblocking(True)
    child_socket.setblocking(True)
    parent_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _SEND_TIMEOUT)
    return MessageChannel(parent_socket.detach(), incoming_type), child_socket


def open_parent_channel(incoming_type: Any) -> MessageChannel[Any]:
    """Return a helper process's end, which is its stdin."""
    return MessageChannel(0, incoming_type)
