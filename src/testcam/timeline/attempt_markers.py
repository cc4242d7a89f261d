"""Turns the attempts that one recording shows into markers for its main video."""

from collections.abc import Iterator

from testcam.results.attempt import Attempt
from testcam.results.attempts import MAX_TITLE_DELAY_S, AttemptEvent
from testcam.results.run_results import RunResults
from testcam.results.step_boundaries import EPSILON_S
from testcam.results.step_resolver import StepResolver
from testcam.timeline.entries import (
    AttemptBoundary,
    FailureMarker,
    KeepMarker,
    ResultMarker,
    TimelineMarker,
)

#: With the cut's lead-in, this keeps the second before a failure.
_BEFORE_FAILURE_S = 0.75


class AttemptMarkerReader:
    """Follows `results` for the recording of `resolver`."""

    def __init__(self, results: RunResults, resolver: StepResolver) -> None:
        self._results, self._resolver = results, resolver
        self._event_count = 0
        #: Those that have started, and whose steps have no markers yet.
        self._unresolved: list[Attempt] = []

    def read(self) -> list[TimelineMarker]:
        """Return the markers that have become known since the last call."""
        events = self._results.attempts.events[self._event_count :]
        self._event_count += len(events)
        self._unresolved += (event.attempt for event in events if event.kind == "start")
        header = self._resolver.header
        markers: list[TimelineMarker] = []
        for event in events:
            if event.attempt.is_shown_on(header):
                markers += _iter_event_markers(event)
        attempts, self._unresolved = self._unresolved, []
        for attempt in attempts:
            if attempt.end_t is None:
                self._unresolved.append(attempt)
            elif not attempt.is_shown_on(header):
                continue
            elif self._results.end_record or self._resolver.is_stored(attempt):
                markers += self._iter_result_markers(attempt)
            else:
                self._unresolved.append(attempt)
        return markers

    def get_watermark(self) -> float:
        """Return the time before which no marker is still to come, as of the last `read`."""
        mark_t, tracker = self._results.mark_watermark_t, self._results.attempts
        times = [mark_t, *(attempt.start_t or 0 for attempt in tracker.untitled_attempts)]
        for attempt in tracker.list_open_attempts():
            if attempt.failed_t is None:
                failure_t = mark_t - _BEFORE_FAILURE_S if attempt.reports_failure_immediately else 0
                times.append(max(attempt.start_t or 0, failure_t))
        for attempt in self._unresolved:
            # The video does not wait for a long test's steps, or for a chapter's, which is unbounded.
            is_recent = mark_t - (attempt.start_t or 0) <= MAX_TITLE_DELAY_S
            is_awaited = is_recent and not attempt.is_plain_chapter
            if is_awaited and attempt.is_shown_on(self._resolver.header):
                times.append(attempt.start_t or 0)
        return min(times)

    def _iter_result_markers(self, attempt: Attempt) -> Iterator[ResultMarker]:
        result = self._resolver.resolve_attempt(attempt)
        for step in result.steps:
            if step.frame_t is not None and step.frame_t >= result.start_t:
                yield ResultMarker(step.frame_t + EPSILON_S)


def _iter_event_markers(event: AttemptEvent) -> Iterator[TimelineMarker]:
    if event.kind == "start":
        yield AttemptBoundary(event.t, event.caption)
    else:
        yield KeepMarker(max(event.attempt.start_t or 0, event.t - _BEFORE_FAILURE_S))
        yield FailureMarker(event.t, event.caption)
