"""Reads a run's journal into attempts and warnings, also while the run goes on."""

from testcam.manifest import RunWarning
from testcam.results.attempts import AttemptTracker
from testcam.storage import journal
from testcam.storage.directories import RunDirectory
from testcam.storage.journal import (
    HintEntry,
    JunitResult,
    Mark,
    MarkWatermark,
    RunEnd,
    WarningEntry,
)


class RunResults:
    def __init__(self, run_directory: RunDirectory) -> None:
        self.attempts = AttemptTracker()
        self.warnings: list[RunWarning] = []
        self.hints: list[str] = []
        #: How the run ended. It is set once nothing more will be read.
        self.end_record: RunEnd | None = None
        self._stored_end: RunEnd | None = None
        #: Every mark up to this time has been read.
        self.mark_watermark_t = 0.0
        self._reader = journal.open_journal_reader(run_directory)

    @property
    def has_failure(self) -> bool:
        run_end = self.end_record or self._stored_end
        return bool(
            self.attempts.failed_attempts
            or (run_end and (run_end.exit_code or run_end.is_cancelled))
        )

    def read(self) -> None:
        """Process the journal entries that have been written since the last call."""
        for entry, _ in self._reader.read():
            match entry:
                case WarningEntry():
                    self.warnings.append(RunWarning(entry.code, entry.message))
                    self.attempts.has_lost_marks |= entry.code == "results-lost"
                case HintEntry():
                    self.hints.append(entry.message)
                case MarkWatermark():
                    self.mark_watermark_t = entry.t
                    self.attempts.emit_overdue_captions(entry.t)
                case RunEnd():
                    self._stored_end = entry
                case Mark() | JunitResult():
                    self.attempts.add_entry(entry)
                case _:
                    self.attempts.add_detail(entry)

    def finalize_results(self, last_record_t: float) -> None:
        """Read the rest of the journal. If the recorder was killed, the run ends at
        `last_record_t`.
        """
        self.read()
        self.end_record = self._stored_end or RunEnd(last_record_t, None, is_cancelled=True)
        self.attempts.finish_run(self.end_record)
