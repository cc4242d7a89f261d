"""The schema of `manifest.json`, which describes a finished run. docs/output.md documents each
field.
"""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from testcam.errors import Fault

FILE_NAME = "manifest.json"
VERSION = 1
MAX_BYTES = 64 * 1024**2

Status = Literal["passed", "failed", "skipped"]
StopReason = Literal["finished", "limit", "cancelled", "capture-failed"]
EventKind = Literal["click", "drag", "scroll", "key", "typing", "pinch"]
CauseKind = Literal["exception", "request", "console", "dialog", "crash", "log"]
BaselineHistory = Literal["passed-on-base", "failed-on-base", "new-test"]


class RunWarning(Struct, frozen=True):
    code: str
    message: str


class Event(Struct, omit_defaults=True):
    kind: EventKind
    t_s: float
    x: int | None = None
    y: int | None = None
    to_x: int | None = None
    to_y: int | None = None
    label: str | None = None


class Skip(Struct):
    kind: Literal["idle", "gap"]
    t_s: float
    wall_s: float


class Location(Struct, frozen=True, omit_defaults=True):
    #: Relative to the repository.
    file: str
    line: int
    #: The source text of that line, unless it may contain what a test types.
    text: str = ""


class Step(Struct, omit_defaults=True):
    title: str
    t_s: float | None = None
    failed: bool = False
    #: Its start time in the chapter's clip.
    clip_s: float | None = None
    #: Whether it only groups the steps that follow it.
    heading: bool = False
    #: Wall-clock seconds from its start to the failure. Set only if the chapter has causes.
    before_s: float | None = None
    #: Its number in the attempt, from 1.
    id: int = 0
    #: The time of its result frame in the recording and in the clip. None if that video has no such
    #: frame.
    result_s: float | None = None
    clip_result_s: float | None = None


class Cause(Struct, omit_defaults=True):
    """An error that occurred during an attempt. It may or may not be why the test failed."""

    kind: CauseKind
    text: str
    t_s: float | None = None
    #: Wall-clock seconds from its last occurrence to the failure.
    before_s: float = 0.0
    count: int = 1
    #: Whether tests that passed had it too.
    common: bool = False
    clip_s: float | None = None
    #: Whether this test had it too when it passed, in the baseline or on a retry.
    in_pass: bool = False
    #: The id of the step during which it last occurred.
    step: int | None = None


class Versus(Struct, omit_defaults=True):
    """A comparison of a failed attempt with a pass of the same test."""

    clip: str
    still: str
    preview: str
    against: Literal["base", "retry"]
    #: The first step whose result differs. Omitted if none is known to differ.
    step: str | None = None
    #: The steps in the clip, which ends at `step`, and the number of steps before them.
    steps: list[Step] = []
    earlier_steps: int = 0
    #: If the runs are stacked, the row at which the first starts. They have equal heights.
    stacked_from: int | None = None


class Chapter(Struct, omit_defaults=True):
    """One attempt of a test."""

    title: str
    status: Status
    attempt: int
    start_s: float | None = None
    end_s: float | None = None
    failed_s: float | None = None
    message: str = ""
    flaky: bool = False
    interrupted: bool = False
    estimated: bool = False
    clip: str | None = None
    still: str | None = None
    preview: str | None = None
    #: The same for a test in every attempt and every run.
    id: str = ""
    headline: str = ""
    location: Location | None = None
    #: The last steps, in order, and the number of steps before them.
    steps: list[Step] = []
    earlier_steps: int = 0
    #: The most likely first.
    causes: list[Cause] = []
    #: The path of the runner's own trace, relative to the repository.
    trace: str = ""
    #: Omitted if there is no baseline, or if the baseline is inconclusive.
    history: BaselineHistory | None = None
    versus: Versus | None = None
    #: Whether no frame between its start and end shows the attempt, or its failure.
    unseen: bool = False


class RecordedScreen(Struct):
    source: str
    video: str
    poster: str
    width: int
    height: int
    duration_s: float
    wall_s: float
    stop_reason: StopReason
    chapters: list[Chapter]
    events: list[Event]
    name: str = ""
    fps: float = 30
    size_bytes: int = 0
    videos: list[str] = []
    preview: str | None = None
    skips: list[Skip] = []

    @property
    def mp4_path(self) -> str:
        """The MP4 file, which is written with any `--format` for the report and the comment."""
        return self.video.rpartition(".")[0] + ".mp4"


class Totals(Struct):
    passed: int = 0
    failed: int = 0
    flaky: int = 0
    skipped: int = 0


class BaselineInfo(Struct, omit_defaults=True):
    """The earlier run that this one was compared with."""

    commit: str = ""
    #: Known only where the action fetched it.
    branch: str = ""
    #: False where that branch has not saved one yet.
    found: bool = True
    #: Whether it is known, for each passed test, if it is new.
    knows_new_tests: bool = False
    #: Whether it crashed or was cancelled, and lacks some of this run's tests.
    stopped_early: bool = False


class Manifest(Struct):
    version: int
    name: str
    exit_code: int | None
    warnings: list[RunWarning]
    recordings: list[RecordedScreen]
    started: str = ""
    commit: str = ""
    reproduce: str = ""
    cancelled: bool = False
    tests: Totals = msgspec.field(default_factory=Totals)
    #: Results that belong to no recording.
    unplaced: list[Chapter] = []
    baseline: BaselineInfo | None = None

    @property
    def has_failed(self) -> bool:
        return bool(self.tests.failed) if self.exit_code is None else self.exit_code != 0


def load_manifest(run_directory: Path) -> Manifest:
    path = run_directory / FILE_NAME
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Fault("bad-manifest", f"{path} is over the limit of {MAX_BYTES >> 20} MiB")
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except (OSError, ValueError, RecursionError) as error:
        raise Fault("bad-manifest", f"cannot read {path}: {error}") from None
    if manifest.version > VERSION:
        raise Fault("bad-manifest", f"{path} is version {manifest.version}. Upgrade testcam")
    return manifest
