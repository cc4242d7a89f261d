"""The layout of a run's directory."""

import itertools
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from testcam import formatting
from testcam.errors import CorruptRecordingError, Fault, InvalidOptionError
from testcam.geometry import Box
from testcam.options.table import Options, validate_stored_options
from testcam.state_directory import try_lock
from testcam.storage.records import FORMAT_VERSION, RecordingHeader

CLIPS_DIRECTORY_NAME = "clips"


class RunInfo(
    msgspec.Struct,
    frozen=True,
    rename={
        "start_epoch_s": "started",
        "start_monotonic_s": "origin",
        "reproduce_command": "reproduce",
        "render_masks": "late_masks",
    },
):
    """`takes/run.json`: the options and the clock of a run."""

    options: Options
    #: The run's time zero, on the wall clock and on the monotonic clock.
    start_epoch_s: float
    start_monotonic_s: float
    commit: str = ""
    reproduce_command: str = ""
    version: int = FORMAT_VERSION
    #: Added by `testcam render`, in the raw recording's pixels. Those in `options` were applied at
    #: capture.
    render_masks: tuple[Box, ...] = ()

    def get_run_time(self) -> float:
        return time.monotonic() - self.start_monotonic_s

    def convert_monotonic_time(self, seconds: float, earliest_t: float) -> float | None:
        """Convert the monotonic time `seconds` to run time, or None unless it is from `earliest_t`
        to now.
        """
        t = seconds - self.start_monotonic_s
        return max(0.0, t) if earliest_t <= t <= self.get_run_time() else None

    def convert_epoch_time(self, seconds: float, earliest_t: float) -> float | None:
        """Convert the epoch time `seconds` by its age, so that an earlier clock adjustment has no
        effect.
        """
        age_s = time.time() - seconds
        return self.convert_monotonic_time(time.monotonic() - age_s, earliest_t)


class PendingVideo(msgspec.Struct, frozen=True, rename={"end_t": "end"}):
    """`takes/NAME.pending`: a video file that has not been imported as a raw recording yet."""

    #: Absolute, or inside `takes`, where it is ours to delete.
    path: str
    header: RecordingHeader
    end_t: float | None = None
    #: Whether it may show a secret, so that only a process that knows the secrets may import it.
    requires_ocr: bool = False


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path`, so that a reader sees either all of it or none of it."""
    partial_path = path.with_name(path.name + ".part")
    partial_path.write_bytes(data)
    partial_path.replace(path)


@dataclass(frozen=True)
class RawRecording:
    path: Path

    @property
    def header_file(self) -> Path:
        return self.path / "take.json"

    def read_header(self) -> RecordingHeader:
        try:
            return msgspec.json.decode(self.header_file.read_bytes(), type=RecordingHeader)
        except (ValueError, RecursionError) as error:
            raise CorruptRecordingError(f"{self.header_file}: {error}") from None

    def get_segment_path(self, t: float) -> Path:
        return self.path / f"{int(t * 1000):012}.seg"

    def list_segments(self) -> list[tuple[float, Path]]:
        """Return each segment with the time of its first frame, oldest first."""
        names = sorted(name for name in os.listdir(self.path) if name.endswith(".seg"))
        return [(int(name[:-4]) / 1000, self.path / name) for name in names]

    def get_encoded_segment_path(self, index: int, source_end_t: float) -> Path:
        return self.path / f"{index:06}-{int(source_end_t * 1000):012}.piece"

    def list_encoded_segments(self) -> list[tuple[float, Path]]:
        """Return the encoded segments up to the first missing one, each with its end in source
        time.
        """
        entries = enumerate(sorted(self.path.glob("*.piece")))
        consecutive = itertools.takewhile(lambda pair: int(pair[1].name[:6]) == pair[0], entries)
        return [(int(path.stem[7:]) / 1000, path) for _, path in consecutive]


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @classmethod
    def create_for_run(cls, info: RunInfo) -> "RunDirectory":
        parent = Path(info.options.output_dir).expanduser().absolute()
        timestamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        stem = f"{formatting.make_slug(info.options.name) or 'run'}-{timestamp}"
        try:
            parent.mkdir(parents=True, exist_ok=True)
            # A directory that contains the user's own files must not become ignored.
            if not any(parent.iterdir()):
                (parent / ".gitignore").write_text("*\n")
            for count in itertools.count(1):
                run_directory = cls(parent / (stem if count == 1 else f"{stem}-{count}"))
                try:
                    run_directory.path.mkdir()
                    break
                except FileExistsError:
                    continue
            (run_directory.path / ".gitignore").write_text("*\n")
            run_directory.raw_recordings_directory.mkdir(mode=0o700)
            write_atomically(run_directory.info_file, msgspec.json.encode(info))
        except OSError as error:
            raise Fault("cannot-write", f"cannot write in {parent}: {error.strerror}") from None
        return run_directory

    def delete_encoded_segments(self) -> None:
        for path in self.raw_recordings_directory.glob("*/*.piece"):
            path.unlink()

    def delete_rendered_files(self) -> None:
        """Delete the clips, the encoded segments and each recording's videos and images."""
        self.delete_encoded_segments()
        if (self.path / CLIPS_DIRECTORY_NAME).exists():
            shutil.rmtree(self.path / CLIPS_DIRECTORY_NAME)
        for suffix in ("mp4", "webm", "gif", "png", "webp", "part"):
            for path in self.path.glob(f"*.{suffix}"):
                path.unlink()

    @property
    def raw_recordings_directory(self) -> Path:
        return self.path / "takes"

    @property
    def info_file(self) -> Path:
        return self.raw_recordings_directory / "run.json"

    @property
    def journal_file(self) -> Path:
        return self.raw_recordings_directory / "journal"

    def read_info(self) -> RunInfo:
        try:
            info = msgspec.json.decode(self.info_file.read_bytes(), type=RunInfo)
            validate_stored_options(info.options)
        except FileNotFoundError:
            raise InvalidOptionError(
                f"{self.path} holds no takes. Record with --keep-take"
            ) from None
        except (OSError, ValueError, RecursionError, InvalidOptionError) as error:
            raise CorruptRecordingError(f"cannot read {self.info_file}: {error}") from None
        if info.version > FORMAT_VERSION:
            raise Fault("bad-take", f"{self.path} is version {info.version}. Upgrade testcam")
        return info

    def get_raw_recording(self, name: str) -> RawRecording:
        return RawRecording(self.raw_recordings_directory / name)

    def list_raw_recordings(self) -> list[RawRecording]:
        entries = (
            self.get_raw_recording(entry.name)
            for entry in os.scandir(self.raw_recordings_directory)
            if entry.is_dir()
        )
        return sorted(
            (raw_recording for raw_recording in entries if raw_recording.header_file.exists()),
            key=lambda t: t.path,
        )

    def add_pending_video(self, name: str, video: PendingVideo) -> None:
        write_atomically(
            self.raw_recordings_directory / f"{name}.pending", msgspec.json.encode(video)
        )

    def acquire_lock(self, timeout_s: float = 0) -> int:
        """Lock the directory until the returned descriptor and its copies are closed."""
        fd = os.open(self.raw_recordings_directory, os.O_RDONLY)
        deadline = time.monotonic() + timeout_s
        while not try_lock(fd):
            if time.monotonic() >= deadline:
                os.close(fd)
                raise Fault("busy", f"{self.path} is still being recorded or rendered")
            time.sleep(0.05)
        return fd
