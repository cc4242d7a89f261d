"""A run's journal, which has everything except frames and input: tests, warnings and the run's end."""

import contextlib
import os
from typing import Literal

from msgspec import Struct

from testcam.geometry import Box
from testcam.manifest import CauseKind, Location, Status
from testcam.ownership import Owner
from testcam.scrub import Scrubber
from testcam.storage import record_file
from testcam.storage.directories import RunDirectory


class _JournalRecord(Struct, tag=True, frozen=True, omit_defaults=True):
    pass


class Mark(
    _JournalRecord,
    frozen=True,
    tag="Mark",
    rename={
        "attempt_number": "attempt",
        "worker_id": "lane",
        "runner_id": "runner",
        "attempt_id": "id",
        "test_number": "test",
        "reports_failure_immediately": "prompt",
        "trace_path": "trace",
        "uses_shared_browser": "crowded",
    },
):
    """Something that happened to one attempt of a test.

    `start` begins a test and `chapter` a plain chapter. `fail` is the time of a failure. `end`
    gives the verdict, and `stop` says that the attempt is over without one. `rename` only replaces
    the attempt's title.
    """

    t: float
    event: Literal["start", "chapter", "fail", "end", "stop", "rename"]
    title: str
    status: Status | None = None
    message: str = ""
    #: The number of this attempt of its test. It is 0 until it has been counted.
    attempt_number: int = 0
    failed_t: float | None = None
    worker_id: str = ""
    screen: str = ""
    #: Distinguishes runners that run concurrently, for marks that have no id.
    runner_id: int = 0
    #: These number the run's attempts, and its distinct titles, from 1. `MarkPairer` sets both.
    attempt_id: int = 0
    test_number: int = 0
    #: Whether a failure will be marked as it happens, and not only at the end.
    reports_failure_immediately: bool = False
    location: Location | None = None
    #: The path of the runner's own trace.
    trace_path: str = ""
    #: Whether the test may be using a browser that other workers use too.
    uses_shared_browser: bool = False
    #: Whether `title` omits parts that may be passwords. A later mark has the full title.
    is_title_partial: bool = False

    @property
    def owner(self) -> Owner:
        owner = Owner(self.worker_id, self.screen)
        return owner.with_shared_browser() if self.uses_shared_browser else owner


class StepEvent(
    _JournalRecord,
    frozen=True,
    tag="StepTaken",
    rename={
        "attempt_id": "id",
        "worker_id": "lane",
        "has_failed": "failed",
        "is_heading": "heading",
    },
):
    """A step of a test began. The same step comes a second time if it then fails."""

    t: float
    title: str
    #: A runner's hook, `testcam mark`, or the observer in a page.
    origin: Literal["runner", "mark", "page"]
    #: If this is 0, the step belongs to the attempt that was running in this worker or on this
    #: screen.
    attempt_id: int = 0
    worker_id: str = ""
    screen: str = ""
    has_failed: bool = False
    #: Whether it only names the steps that follow it.
    is_heading: bool = False


class CauseEvent(
    _JournalRecord, frozen=True, tag="CauseSeen", rename={"attempt_id": "id", "worker_id": "lane"}
):
    """An error during a test. It is assigned to an attempt as a step is."""

    t: float
    kind: CauseKind
    text: str
    attempt_id: int = 0
    worker_id: str = ""
    screen: str = ""
    count: int = 1


class PopupEvent(
    _JournalRecord, frozen=True, tag="PopupShown", rename={"attempt_id": "id", "worker_id": "lane"}
):
    """A dialog or a list that a headless browser has open but does not draw. No `kind` closes it."""

    t: float
    kind: Literal["alert", "confirm", "prompt", "beforeunload", "select"] | None
    lines: list[str] = []
    #: Of the list's control, in the raw recording's pixels.
    box: Box | None = None
    attempt_id: int = 0
    worker_id: str = ""
    screen: str = ""


TargetState = Literal["", "missing", "hidden", "disabled", "covered"]


class TargetStateEvent(
    _JournalRecord,
    frozen=True,
    tag="TargetSeen",
    rename={"last_query_t": "since", "attempt_id": "id", "worker_id": "lane"},
):
    """At a failure: the state of the element that the test looked for last."""

    t: float
    last_query_t: float
    state: TargetState
    attempt_id: int = 0
    worker_id: str = ""
    screen: str = ""


class SensitiveText(_JournalRecord, frozen=True, tag="PrivateText"):
    """The content of a password field or a masked element. It becomes a secret, and is never
    stored.
    """

    text: str


AttemptDetail = StepEvent | CauseEvent | PopupEvent | TargetStateEvent
#: The entries that contain text from a test or an app, and so must pass the scrubber.
TestEvent = Mark | AttemptDetail


class MarkWatermark(_JournalRecord, frozen=True, tag="Settled"):
    """Every mark up to this time has been stored."""

    t: float


class JunitResult(
    _JournalRecord,
    frozen=True,
    tag="Result",
    rename={
        "attempt_number": "attempt",
        "start_t": "start",
        "end_t": "end",
        "is_estimated": "estimated",
    },
):
    """One attempt from a JUnit file, with times only where the file allows them."""

    name: str
    group: str
    status: Status
    message: str = ""
    attempt_number: int = 1
    start_t: float | None = None
    end_t: float | None = None
    is_estimated: bool = False
    #: Where the test is defined, as the file spells it. Lines count from 1.
    file: str = ""
    line: int | None = None
    #: Where it failed. Once the result is stored, this replaces `file` and `line`.
    location: Location | None = None


class WarningEntry(_JournalRecord, frozen=True, tag="Warned"):
    code: str
    message: str


class HintEntry(_JournalRecord, frozen=True, tag="Hint"):
    """A likely cause, for the warning that nothing was drawn."""

    message: str


class RunEnd(_JournalRecord, frozen=True, tag="Ended", rename={"is_cancelled": "cancelled"}):
    t: float
    exit_code: int | None
    is_cancelled: bool = False


JournalEntry = TestEvent | MarkWatermark | JunitResult | WarningEntry | HintEntry | RunEnd


class Journal:
    """Safe to share between threads and between processes."""

    def __init__(self, run_directory: RunDirectory, scrubber: Scrubber | None = None) -> None:
        self.path = run_directory.journal_file
        #: For warnings and hints, which may quote a tool's output or an exception.
        self._scrubber = scrubber or Scrubber(os.environ)
        descriptor = record_file.open_for_append(run_directory.journal_file)
        self._file = os.fdopen(descriptor, "ab", buffering=0)
        self._reported: set[JournalEntry] = set()

    def add_entry(self, entry: JournalEntry) -> None:
        # A full disk is reported by capture, which meets it first.
        with contextlib.suppress(OSError, ValueError):
            record_file.append_record(self._file.fileno(), entry)

    def add_warning(self, code: str, message: str) -> None:
        self._add_once(WarningEntry(code, self._scrubber.scrub_text(message)))

    def warn_once_per_code(self, code: str, message: str) -> None:
        """Add a warning only if none with `code` has been added, for an error whose message varies."""
        if not any(
            isinstance(entry, WarningEntry) and entry.code == code for entry in list(self._reported)
        ):
            self.add_warning(code, message)

    def add_hint(self, message: str) -> None:
        self._add_once(HintEntry(self._scrubber.scrub_text(message)))

    def close(self) -> None:
        self._file.close()

    def _add_once(self, entry: JournalEntry) -> None:
        if entry not in self._reported:
            self._reported.add(entry)
            self.add_entry(entry)


def open_journal_reader(run_directory: RunDirectory) -> record_file.RecordFileReader[JournalEntry]:
    run_directory.journal_file.touch(0o600)
    return record_file.RecordFileReader(run_directory.journal_file, JournalEntry)
