"""Splits screenrecord's raw H.264 into frames. The stream has no timestamps, so arrival times are
used.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av

#: A start code, and the byte with the NAL unit's type.
_NAL_HEADER = re.compile(b"\0\0\1(.)", re.DOTALL)
_SLICE, _IDR_SLICE, _SPS, _PPS = 1, 5, 7, 8
_MAX_FRAME_BYTES = 32 << 20


class AccessUnit(NamedTuple):
    t: float
    #: A keyframe includes the parameter sets, so that decoding can start at it.
    is_keyframe: bool
    data: bytes


class AccessUnitParser:
    """Splits frames with FFmpeg's parser. It returns every input byte, so a byte offset gives each
    frame's arrival time.
    """

    def __init__(self) -> None:
        self._parser = av.CodecContext.create("h264", "r")
        self._parameter_sets: dict[int, bytes] = {}
        self._received_bytes = self._parsed_bytes = 0
        #: The end offset and arrival time of each chunk that the parser still buffers.
        self._arrivals: deque[tuple[int, float]] = deque()

    def parse_chunk(self, t: float, data: bytes) -> Iterator[AccessUnit]:
        # The parser treats an empty chunk as the end of the stream.
        if not data:
            return
        self._received_bytes += len(data)
        self._arrivals.append((self._received_bytes, t))
        for packet in self._parser.parse(data):
            if unit := self._parse_access_unit(bytes(packet)):
                yield unit
            self._parsed_bytes += packet.size
        if self._received_bytes - self._parsed_bytes > _MAX_FRAME_BYTES:
            raise ValueError("the device's video is not H.264")

    def flush(self) -> Iterator[AccessUnit]:
        """Yield the buffered frame. Call this when the stream is idle, since the parser waits for
        the next frame's start.
        """
        if self._parsed_bytes == self._received_bytes:
            return
        rest = b"".join(map(bytes, self._parser.parse()))
        # A flushed parser keeps its mid-frame state.
        self._parser = av.CodecContext.create("h264", "r")
        if unit := self._parse_access_unit(rest):
            self._parsed_bytes = self._received_bytes
            yield unit
        elif rest:
            # No slice has started, so these bytes may be incomplete parameter sets.
            self._parser.parse(rest)

    def _parse_access_unit(self, data: bytes) -> AccessUnit | None:
        """Return the frame in the packet `data`, and store any parameter sets before it."""
        previous_type = previous_start = 0
        for header in _NAL_HEADER.finditer(data):
            nal_type, start = header[1][0] & 31, header.start()
            if previous_type in (_SPS, _PPS):
                self._parameter_sets[previous_type] = data[previous_start:start].rstrip(b"\0")
            if nal_type in (_SLICE, _IDR_SLICE):
                # The parser's keyframe flag is also set for frames at which decoding cannot start.
                is_keyframe = nal_type == _IDR_SLICE
                parameter_sets = b"".join(self._parameter_sets.values()) if is_keyframe else b""
                return AccessUnit(
                    self._find_arrival_time(start),
                    is_keyframe,
                    parameter_sets + data[start:].rstrip(b"\0"),
                )
            previous_type, previous_start = nal_type, start
        return None

    def _find_arrival_time(self, offset: int) -> float:
        while self._arrivals[0][0] <= self._parsed_bytes + offset:
            self._arrivals.popleft()
        return self._arrivals[0][1]
