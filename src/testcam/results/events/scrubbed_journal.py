"""The only path into the journal for events that hold text from a test or an application."""

from collections import defaultdict

from msgspec.structs import replace

from testcam.results.events.mark_rewriter import MarkRewriter
from testcam.scrub import Scrubber
from testcam.storage.journal import (
    AttemptDetail,
    CauseEvent,
    Journal,
    Mark,
    PopupEvent,
    StepEvent,
    TestEvent,
)

#: Details are buffered until their test ends, by when its secrets are known. In a long test, each
#: is buffered for between this long and twice this long.
_MIN_BUFFER_DURATION_S = 30.0
_MASKED_ELEMENT_LABEL = "a hidden element"
#: A runner gives a step's time in whole milliseconds, and from another process.
_CLOCK_TOLERANCE_S = 0.002


class ScrubbedJournal:
    """Scrubs events and appends them to `journal`. It is not thread-safe."""

    def __init__(self, journal: Journal, scrubber: Scrubber, should_store_causes: bool) -> None:
        self.register_password = scrubber.register_password
        self._journal, self._scrubber = journal, scrubber
        self._should_store_causes = should_store_causes
        self._details_by_worker: dict[str, list[AttemptDetail]] = defaultdict(list)
        self._rewriter = MarkRewriter(journal, scrubber)

    def add_event(self, event: TestEvent) -> None:
        if isinstance(event, Mark):
            if event.event in ("end", "stop"):
                # A page's details arrive before marks do. Those of the next test stay buffered
                # until its start has been stored.
                self._flush_details(event.worker_id, event.t + _CLOCK_TOLERANCE_S)
            mark = self._scrub_mark(event)
            self._rewriter.track_title(mark)
            self._journal.add_entry(mark)
        elif self._should_store_causes or not isinstance(event, CauseEvent):
            self._details_by_worker[event.worker_id].append(event)

    def flush_expired_details(self, now_t: float) -> None:
        for worker_id, details in self._details_by_worker.items():
            if details and now_t - details[0].t > 2 * _MIN_BUFFER_DURATION_S:
                self._flush_details(worker_id, now_t - _MIN_BUFFER_DURATION_S)

    def redact_stored_marks(self, now_t: float) -> None:
        """Remove from the stored marks each secret that was registered after they were stored."""
        self._rewriter.redact_new_secrets(now_t)

    def _flush_details(self, worker_id: str, until_t: float) -> None:
        details = self._details_by_worker[worker_id]
        self._details_by_worker[worker_id] = [detail for detail in details if detail.t > until_t]
        due_details = [detail for detail in details if detail.t <= until_t]
        for detail in _redact_masked_element_names(due_details):
            self._journal.add_entry(self._scrub_detail(detail))

    def _scrub_mark(self, mark: Mark) -> Mark:
        from testcam.scrub.titles import hide_possible_passwords

        scrub_title, location = self._scrubber.scrub_title, mark.location
        # The message is first, because it may show by context that a part of the title is secret.
        message = self._scrubber.scrub_message(mark.message)
        title = full_title = scrub_title(mark.title)
        if mark.event in ("start", "chapter"):
            # The test has typed nothing yet. A later mark of the attempt has the full title.
            title = hide_possible_passwords(full_title)
        return replace(
            mark,
            title=title,
            is_title_partial=title != full_title,
            message=message,
            trace_path=scrub_title(mark.trace_path),
            location=location and replace(location, text=scrub_title(location.text)),
        )

    def _scrub_detail(self, detail: AttemptDetail) -> AttemptDetail:
        scrub_title = self._scrubber.scrub_title
        match detail:
            case StepEvent():
                return replace(detail, title=scrub_title(detail.title))
            case CauseEvent():
                return replace(detail, text=scrub_title(detail.text))
            case PopupEvent():
                return replace(detail, lines=[scrub_title(line) for line in detail.lines])
        return detail


def _redact_masked_element_names(details: list[AttemptDetail]) -> list[AttemptDetail]:
    """Return `details` with a generic title for each runner step that used a masked element.

    The page signals such a step by reporting a step with no title while it runs.
    """
    steps = [detail for detail in details if isinstance(detail, StepEvent)]
    masked_step_times: set[float] = set()
    current_step_t = -1.0
    for step in sorted(steps, key=lambda step: step.t + (0 if step.title else _CLOCK_TOLERANCE_S)):
        if not step.title:
            masked_step_times.add(current_step_t)
        elif _is_runner_action(step):
            current_step_t = step.t
    redacted = [detail for detail in details if not isinstance(detail, StepEvent)]
    redacted_steps: list[AttemptDetail] = []
    for step in steps:
        if step.title and step.t in masked_step_times and _is_runner_action(step):
            verb = step.title.split()[0]
            redacted_steps.append(replace(step, title=f"{verb} {_MASKED_ELEMENT_LABEL}"))
        elif step.title:
            redacted_steps.append(step)
    return [*redacted, *redacted_steps]


def _is_runner_action(step: StepEvent) -> bool:
    return step.origin == "runner" and not step.is_heading
