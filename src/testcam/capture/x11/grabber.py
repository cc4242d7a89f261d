"""Reads a display's pixels. With MIT-SHM, the X server's copy is the only one."""

import logging
import mmap
import os
import socket
import struct
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray
from Xlib import X, display, error
from Xlib.protocol import rq

from testcam.errors import NoScreenError
from testcam.geometry import Box
from testcam.storage.pixels import Pixels

logger = logging.getLogger(__name__)

_ALL_PLANES = 0xFFFFFFFF
_BAND_PIXELS = 1 << 16
#: Each slot of the shared memory holds a screen, and uses no memory until it is first written.
_SLOT_COUNT = 5
#: A grab of less than this share of the screen is copied, and so holds no slot.
_MIN_SLOT_AREA_RATIO = 0.25
#: MIT-SHM's AttachFd: both opcodes, the length, the segment, and whether it is read-only.
_ATTACH_FD = struct.Struct("=BBHIB3x")


class _DetachRequest(rq.Request):  # type: ignore[misc]
    _request = rq.Struct(rq.Card8("opcode"), rq.Opcode(2), rq.RequestLength(), rq.Card32("segment"))


class _GetImageRequest(rq.ReplyRequest):  # type: ignore[misc]
    _request = rq.Struct(
        *(rq.Card8("opcode"), rq.Opcode(4), rq.RequestLength(), rq.Card32("drawable")),
        *(rq.Int16("x"), rq.Int16("y"), rq.Card16("w"), rq.Card16("h"), rq.Card32("planes")),
        *(rq.Card8("format"), rq.Pad(3), rq.Card32("segment"), rq.Card32("offset")),
    )
    _reply = rq.Struct(
        rq.Pad(2), rq.Card16("sequence_number"), rq.Pad(8), rq.Card32("size"), rq.Pad(16)
    )


class ScreenGrabber:
    """Grabs from a screen of one size. A grab's pixels stay valid while they are referenced."""

    def __init__(self, connection: display.Display, screen_box: Box) -> None:
        self._connection = connection
        self._root, self._depth = connection.screen().root, connection.screen().root_depth
        if self._depth not in (16, 24):
            name = connection.get_display_name()
            raise NoScreenError(f"display {name} has {self._depth}-bit colour. Use 24 or 16")
        self.screen_box = screen_box
        self._memory: mmap.mmap | None = None
        #: The slots that are in use.
        self._arrays_by_offset: weakref.WeakValueDictionary[int, NDArray[np.uint8]] = (
            weakref.WeakValueDictionary()
        )
        extension = connection.query_extension("MIT-SHM")
        is_local = connection.display.socket.family == socket.AF_UNIX
        if extension and is_local and hasattr(os, "memfd_create"):
            self._opcode = extension.major_opcode
            try:
                self._attach_shared_memory()
            except (OSError, error.XError) as reason:
                # The allocation may fail, and a forwarded socket reaches a server that cannot map it.
                logger.debug("Grabbing without shared memory: %r", reason)

    def grab_pixels(self, box: Box) -> Pixels:
        return self.grab_window(self._root, self._depth, box)

    def grab_window(self, window: Any, depth: int, box: Box) -> Pixels:
        """Return `box` of `window`, in its own coordinates. The box must be on the screen."""
        memory = self._memory
        data = (
            self._read_shared(memory, window, box)
            if memory
            else self._read_over_socket(window, box)
        )
        if depth >= 24:
            return data.reshape(box.h, box.w, 4)
        # pytest-xvfb starts a 16-bit screen.
        pixels: Pixels = _BGRX_BY_RGB565.take(
            data.view("<u2").reshape(box.h, -1)[:, : box.w], axis=0
        )
        return pixels

    def close(self) -> None:
        if self._memory:
            _DetachRequest(self._connection.display, opcode=self._opcode, segment=self._segment)

    def _attach_shared_memory(self) -> None:
        protocol, size = self._connection.display, _SLOT_COUNT * self.screen_box.area * 4
        self._segment = protocol.allocate_resource_id()
        with open(os.memfd_create("testcam"), "r+b") as file:
            file.truncate(size)
            memory = mmap.mmap(file.fileno(), size)
            # python-xlib cannot send a descriptor, so this one request bypasses it.
            self._connection.sync()
            request = _ATTACH_FD.pack(self._opcode, 6, _ATTACH_FD.size // 4, self._segment, False)
            socket.send_fds(protocol.socket, [request], [file.fileno()])
            protocol.request_serial = (protocol.request_serial + 1) % 65536
        self._copy_to_shared_memory(self._root, Box(0, 0, 1, 1), 0)
        self._memory = memory

    def _read_shared(self, memory: mmap.mmap, window: Any, box: Box) -> NDArray[np.uint8]:
        offsets = range(0, len(memory), len(memory) // _SLOT_COUNT)
        offset, *free_offsets = (
            offset for offset in offsets if offset not in self._arrays_by_offset
        )
        data = np.frombuffer(
            memory, np.uint8, self._copy_to_shared_memory(window, box, offset), offset
        )
        if not free_offsets or box.area < self.screen_box.area * _MIN_SLOT_AREA_RATIO:
            return data.copy()
        self._arrays_by_offset[offset] = data
        return data

    def _read_over_socket(self, window: Any, box: Box) -> NDArray[np.uint8]:
        """Read `box` in bands, since python-xlib's time grows with the square of a reply's length."""
        row_count = _BAND_PIXELS // box.w
        bands = (
            window.get_image(
                box.x, y, box.w, min(row_count, box.bottom - y), X.ZPixmap, _ALL_PLANES
            )
            for y in range(box.y, box.bottom, row_count)
        )
        return np.concatenate([np.frombuffer(band.data, np.uint8) for band in bands])

    def _copy_to_shared_memory(self, window: Any, box: Box, offset: int) -> int:
        """Have the server write `box` at `offset`, and return the size in bytes."""
        reply = _GetImageRequest(
            self._connection.display,
            opcode=self._opcode,
            drawable=window.id,
            **box._asdict(),
            planes=_ALL_PLANES,
            format=X.ZPixmap,
            segment=self._segment,
            offset=offset,
        )
        return int(reply.size)


_BGRX_BY_RGB565 = np.stack(
    np.broadcast_arrays(
        (np.arange(32) * 255 // 31).astype(np.uint8),
        (np.arange(64) * 255 // 63).astype(np.uint8)[:, None],
        (np.arange(32) * 255 // 31).astype(np.uint8)[:, None, None],
        np.uint8(0),
    ),
    axis=-1,
).reshape(-1, 4)
