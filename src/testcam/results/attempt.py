"""One run of one test. A retry is another attempt."""

import math
from dataclasses import dataclass, field

from testcam.manifest import Location, Status
from testcam.ownership import Owner
from testcam.results.details import AttemptDetails
from testcam.storage.records import RecordingHeader

#: A chapter that fails sooner than this after its start was marked only to report the failure.
_MAX_RETROACTIVE_FAILURE_S = 0.5


@dataclass(eq=False)
class Attempt:
    title: str
    number: int
    #: None for a JUnit result whose time is unknown.
    start_t: float | None
    end_t: float | None = None
    status: Status | None = None
    message: str = ""
    failed_t: float | None = None
    location: Location | None = None
    trace_path: str = ""
    owner: Owner = field(default_factory=Owner)
    #: Equal for the attempts of one test, even if a later title has more secrets scrubbed from it.
    test_key: int | str = 0
    #: A plain chapter needs no verdict, while a test that ends without one has failed.
    is_plain_chapter: bool = False
    #: Whether a "fail" mark would come as soon as it fails, and not only at its end.
    reports_failure_immediately: bool = True
    #: Whether it may have used a browser that other workers used too.
    uses_shared_browser: bool = False
    is_flaky: bool = False
    is_interrupted: bool = False
    is_estimated: bool = False
    #: Whether `failed_t` is only the end of its teardown, because a JUnit file gave the verdict.
    is_failure_time_unknown: bool = False
    #: The test's id in the manifest. It is assigned when the run has ended.
    test_id: str = ""
    details: AttemptDetails = field(default_factory=AttemptDetails)

    @property
    def caption(self) -> str:
        return self.title if self.number == 1 else f"{self.title} (attempt {self.number})"

    @property
    def evidence_start_t(self) -> float:
        """Its start, or the run's if it is a chapter that was marked only to report a failure."""
        start_t = self.start_t or 0.0
        if self.is_plain_chapter and self.failed_t is not None:
            return 0.0 if self.failed_t - start_t < _MAX_RETROACTIVE_FAILURE_S else start_t
        return start_t

    @property
    def details_cutoff_t(self) -> float:
        """The time of its failure, or else of its end. Later steps and causes are not reported."""
        return next(t for t in (self.failed_t, self.end_t, math.inf) if t is not None)

    def is_running_at(self, t: float) -> bool:
        return (
            self.start_t is not None
            and self.start_t <= t
            and (self.end_t is None or t <= self.end_t)
        )

    def is_shown_on(self, header: RecordingHeader) -> bool:
        """Return whether the recording with `header` can show this attempt."""
        return self.start_t is not None and self.owner.is_shown_on(header.owner)

    def set_result(self, status: Status, message: str) -> None:
        """Set the verdict, and keep `failed_t` consistent with it and inside the attempt."""
        self.status, self.message = status, message
        if status != "failed":
            self.failed_t = None
        elif self.start_t is not None and self.end_t is not None:
            failed_t = self.end_t if self.failed_t is None else self.failed_t
            self.failed_t = min(max(failed_t, self.start_t), self.end_t)
