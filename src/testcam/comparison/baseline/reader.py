"""Opens an earlier run as a baseline. It is not trusted: invalid data raises `BadBaselineError`."""

import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

import msgspec
import simplejpeg
from msgspec.structs import replace

from testcam import formatting, manifest
from testcam.comparison.baseline import index
from testcam.comparison.baseline.index import BaselineIndex, BlobRef, PackedPass, StoredTest
from testcam.comparison.baseline.location import INDEX_FILE, ORIGIN_FILE, BaselineOrigin
from testcam.comparison.baseline.videos import VideoPassReader, build_index
from testcam.comparison.digests import DIGEST_SCHEMES, hash_text
from testcam.comparison.snapshots import Snapshot, StepSnapshots
from testcam.errors import Fault
from testcam.geometry import Box
from testcam.storage.records import RecordingHeader
from testcam.storage.run_discovery import is_finished, list_run_directories

T = TypeVar("T")

_MAX_SHARDS = 8
_MAX_SNAPSHOTS, _MAX_MASKED_BOXES = 200, 500
#: For all of one test's snapshots, once they are decoded.
_MAX_PIXELS = 600_000_000


class BadBaselineError(Fault):
    def __init__(self, reason: object) -> None:
        super().__init__("bad-baseline", str(reason))


class PassReader(Protocol):
    def load_snapshots(self, test: StoredTest, header: RecordingHeader) -> StepSnapshots | None: ...


@dataclass(frozen=True)
class BaselineShard:
    """One earlier run, which may be one shard of a suite."""

    index: BaselineIndex
    pass_reader: PassReader
    #: Whether its snapshots come from a finished video, which may have been scaled.
    is_from_video: bool = False


@dataclass
class Baseline:
    shards: list[BaselineShard]
    branch: str = ""
    #: Whether `shards` cover the whole suite.
    is_complete: bool = True
    #: Why any shards were left out.
    load_errors: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._tests: dict[str, list[tuple[BaselineShard, StoredTest]]] = {}
        for shard in self.shards:
            for test in shard.index.tests:
                self._tests.setdefault(test.title_digest, []).append((shard, test))

    @property
    def commit(self) -> str:
        commit = self.shards[0].index.commit if self.shards else ""
        return commit if re.fullmatch("[0-9a-f]{7,64}", commit) else ""

    def find_tests(self, title: str) -> list[tuple[BaselineShard, StoredTest]]:
        """Return the stored test with `title`, once for each shard that ran it."""
        return self._tests.get(hash_text(title), [])


def open_baseline(directory: Path) -> Baseline:
    if (directory / ORIGIN_FILE).exists():
        return _open_fetched_shards(directory)
    errors = []
    for candidate in (directory / index.DIRECTORY_NAME, directory):
        try:
            if (candidate / INDEX_FILE).exists():
                return Baseline([_open_shard(candidate)])
        except BadBaselineError as error:
            errors.append(str(error))
    if not (directory / manifest.FILE_NAME).is_file():
        if errors:
            raise BadBaselineError(errors[0])
        return open_baseline(_find_only_run(directory))
    try:
        run_manifest = manifest.load_manifest(directory)
    except Fault:
        raise BadBaselineError(
            f"its {manifest.FILE_NAME} is damaged, too large or too new"
        ) from None
    return Baseline(
        [BaselineShard(build_index(run_manifest), VideoPassReader(directory, run_manifest), True)],
        load_errors=errors,
    )


def _find_only_run(directory: Path) -> Path:
    runs = [run for run in list_run_directories(directory) if is_finished(run)]
    if len(runs) > 1:
        raise BadBaselineError(
            f"it holds {len(runs):,} runs, so give --baseline the directory of one of them"
        )
    if not runs:
        raise BadBaselineError(
            "it holds no finished run" if directory.exists() else "there is no such directory"
        )
    return runs[0]


def _open_fetched_shards(directory: Path) -> Baseline:
    origin = _decode_file(directory / ORIGIN_FILE, BaselineOrigin)
    shards, errors = [], []
    for name in origin.shards[:_MAX_SHARDS]:
        try:
            shards.append(_open_shard(directory / Path(name).name))
        except BadBaselineError as error:
            errors.append(str(error))
    if errors and not shards:
        raise BadBaselineError(errors[0])
    branch = origin.branch if re.fullmatch(r"[\w./+-]{1,60}", origin.branch) else ""
    return Baseline(
        shards, branch, origin.is_complete and len(shards) == len(origin.shards), errors
    )


def _open_shard(directory: Path) -> BaselineShard:
    baseline_index = _decode_file(directory / INDEX_FILE, BaselineIndex)
    if baseline_index.version not in DIGEST_SCHEMES:
        raise BadBaselineError("it was stored by another version of testcam")
    return BaselineShard(baseline_index, _StoredPassReader(directory / index.IMAGES_FILE))


def _decode_file(path: Path, struct_type: type[T]) -> T:
    with _translate_read_errors(path.name), _open_regular_file(path, index.MAX_INDEX_BYTES) as file:
        return msgspec.json.decode(file.read(), type=struct_type)


def _open_regular_file(path: Path, max_bytes: int) -> BinaryIO:
    """Open `path` only if it is a regular file, since a link could lead anywhere and a pipe could
    block.
    """
    status = path.lstat()
    if not stat.S_ISREG(status.st_mode):
        raise BadBaselineError(f"its {path.name} is not a plain file")
    if status.st_size > max_bytes:
        raise BadBaselineError(
            f"its {path.name} is over the limit of {formatting.format_size(max_bytes)}"
        )
    return path.open("rb")


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    """Replace the errors from reading the file `name`, since a decoder's message could quote it."""
    try:
        yield
    except OSError as error:
        raise BadBaselineError(f"its {name} cannot be read ({error.strerror})") from None
    except (ValueError, RecursionError, OverflowError):
        raise BadBaselineError(f"its {name} file is damaged") from None


class _StoredPassReader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def load_snapshots(self, test: StoredTest, header: RecordingHeader) -> StepSnapshots | None:
        candidates = [stored for stored in test.passes if stored.source == header.source]
        if len(candidates) > 1:
            candidates = [
                stored for stored in candidates if stored.screen_digest == hash_text(header.name)
            ]
        if len(candidates) != 1:
            return None
        with (
            _translate_read_errors(self._path.name),
            _open_regular_file(self._path, index.MAX_IMAGES_BYTES) as file,
        ):
            packed = msgspec.msgpack.decode(_read_blob(file, candidates[0].blob), type=PackedPass)
            _validate_snapshots(step_snapshots := packed.step_snapshots, packed.jpegs)
            pairs = zip(step_snapshots.snapshots, packed.jpegs, strict=True)
            return replace(
                step_snapshots, snapshots=[_attach_jpeg(p, _read_blob(file, b)) for p, b in pairs]
            )


def _read_blob(file: BinaryIO, blob: BlobRef) -> bytes:
    size = min(blob.size, index.MAX_IMAGES_BYTES)
    data = os.pread(file.fileno(), size, blob.offset) if size > 0 <= blob.offset else b""
    if not data or zlib.crc32(data) != blob.crc:
        raise ValueError
    return data


def _validate_snapshots(step_snapshots: StepSnapshots, jpegs: list[BlobRef]) -> None:
    snapshots, steps = step_snapshots.snapshots, step_snapshots.steps
    referenced_indices = {
        step_snapshots.initial_index,
        *step_snapshots.ending_indices,
        *(step.snapshot_index for step in steps),
    } - {None}
    if (
        not step_snapshots.ending_indices
        or max(len(snapshots), len(steps), len(step_snapshots.ending_indices)) > _MAX_SNAPSHOTS
        or not referenced_indices <= set(range(len(snapshots)))
        or sum(abs(p.size[0] * p.size[1]) for p in snapshots) > _MAX_PIXELS
        or sum(abs(blob.size) for blob in jpegs) > index.MAX_IMAGES_BYTES
        or any(len(snapshot.masked_boxes) > _MAX_MASKED_BOXES for snapshot in snapshots)
    ):
        raise ValueError


def _attach_jpeg(snapshot: Snapshot, jpeg: bytes) -> Snapshot:
    height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
    screen = Box(0, 0, width, height)
    if (width, height) != snapshot.size:
        raise ValueError
    return replace(
        snapshot, content_box=snapshot.content_box.intersect_with(screen) or screen, jpeg=jpeg
    )
