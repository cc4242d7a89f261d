"""Muxes encoded chunks into a file, which is renamed to its final path once it is complete."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import av

from testcam.manifest import Chapter
from testcam.render.encode.encoders import MILLISECOND, EncodedChunk

#: More chapters than this only slow a player down. The manifest has them all.
_MAX_CHAPTERS = 2000


class Container(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._partial_path = path.with_name(path.name + ".part")

    def append_chunks(self, chunks: Sequence[EncodedChunk], end_ms: int) -> None:
        ends = [*(chunk.pts_ms for chunk in chunks[1:]), end_ms]
        for chunk, end in zip(chunks, ends, strict=True):
            self._write_chunk(chunk, end)

    def close(self, chapters: Sequence[Chapter] = ()) -> None:
        self._finalize_file(chapters)
        self._partial_path.replace(self.path)

    @abstractmethod
    def _write_chunk(self, chunk: EncodedChunk, end_ms: int) -> None: ...

    @abstractmethod
    def _finalize_file(self, chapters: Sequence[Chapter]) -> None: ...


def open_container(path: Path, size: tuple[int, int]) -> Container:
    return _GifFile(path, size) if path.suffix == ".gif" else _VideoFile(path, size)


class _VideoFile(Container):
    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        super().__init__(path)
        is_mp4 = path.suffix == ".mp4"
        options = {"movflags": "+faststart+disable_chpl"} if is_mp4 else {"cues_to_front": "1"}
        self._file = av.open(str(self._partial_path), "w", path.suffix[1:], options)
        self._stream = self._file.add_mux_stream(
            "h264" if is_mp4 else "vp9", width=size[0], height=size[1]
        )
        self._stream.time_base = MILLISECOND
        self._end_ms = 0

    def _write_chunk(self, chunk: EncodedChunk, end_ms: int) -> None:
        packet = av.Packet(chunk.data)
        packet.stream, packet.time_base, packet.is_keyframe = (
            self._stream,
            MILLISECOND,
            chunk.is_keyframe,
        )
        packet.pts = packet.dts = chunk.pts_ms
        packet.duration, self._end_ms = end_ms - chunk.pts_ms, end_ms
        self._file.mux_one(packet)

    def _finalize_file(self, chapters: Sequence[Chapter]) -> None:
        # The container allows no gap between chapters, and no two chapters with the same start.
        titles_by_start_ms: dict[int, str] = {}
        for chapter in sorted(chapters, key=lambda chapter: chapter.status == "failed"):
            if chapter.start_s is not None and chapter.start_s != chapter.end_s:
                titles_by_start_ms[round(chapter.start_s * 1000)] = chapter.title
        ordered = sorted(item for item in titles_by_start_ms.items() if item[0] < self._end_ms)[
            :_MAX_CHAPTERS
        ]
        if ordered:
            ordered[:1] = [(0, "Start"), ordered[0]] if ordered[0][0] else ordered[:1]
            ends = [*(start for start, _ in ordered[1:]), self._end_ms]
            self._file.set_chapters(
                [
                    {
                        "id": index,
                        "start": start,
                        "end": end,
                        "time_base": MILLISECOND,
                        "metadata": {"title": title},
                    }
                    for index, ((start, title), end) in enumerate(zip(ordered, ends, strict=True))
                ]
            )
        self._file.close()


class _GifFile(Container):
    _LOOP_FOREVER = b"\x21\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        super().__init__(path)
        self._file = self._partial_path.open("wb")
        self._file.write(struct.pack("<6sHHBBB", b"GIF89a", *size, 0x70, 0, 0) + self._LOOP_FOREVER)
        self._elapsed_centiseconds = 0

    def _write_chunk(self, chunk: EncodedChunk, end_ms: int) -> None:
        # Browsers treat a delay under 2 centiseconds as 10. The rounding error is carried forward,
        # so that it does not accumulate.
        delay = min(0xFFFF, max(2, round(end_ms / 10) - self._elapsed_centiseconds))
        self._elapsed_centiseconds += delay
        self._file.write(struct.pack("<4BHBB", 0x21, 0xF9, 4, 0b100, delay, 0, 0) + chunk.data)

    def _finalize_file(self, chapters: Sequence[Chapter]) -> None:
        self._file.write(b";")
        self._file.close()
