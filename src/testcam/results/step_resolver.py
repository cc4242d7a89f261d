"""Resolves an attempt into the results of its steps."""

import bisect
import re
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from testcam.geometry import Box
from testcam.results.attempt import Attempt
from testcam.results.attempts import AttemptTracker
from testcam.results.gestures import GestureRecognizer, format_step_title
from testcam.results.recording_index import RecordingIndex
from testcam.results.step_boundaries import StepStart, find_step_boundaries
from testcam.results.steps import MAX_STEPS, AttemptResult, StepKind, StepResult, find_frame
from testcam.results.uncaptured import UncapturedPages
from testcam.storage.directories import RawRecording
from testcam.storage.journal import CauseEvent, PopupEvent, StepEvent
from testcam.storage.records import InputEvent, PointerEvent

E = TypeVar("E", bound=InputEvent | CauseEvent | PopupEvent)

_CHECK_TITLE = re.compile(r"(Expect|Verify|Wait for) ")
#: Marks come from other processes, so a test may appear to start this long before the last ends.
_MAX_MARK_OVERLAP_S = 0.25


class _Step(NamedTuple):
    t: float
    title: str
    kind: StepKind
    has_failed: bool = False


class StepResolver:
    """Resolves the attempts that are shown on `raw_recording`, each once. It is thread-safe.

    `masks` are the boxes that were given at render time.
    """

    def __init__(
        self, raw_recording: RawRecording, masks: tuple[Box, ...], attempts: AttemptTracker
    ) -> None:
        self.raw_recording, self.masks = raw_recording, masks
        self.header = raw_recording.read_header()
        self._attempts = attempts
        self._index = RecordingIndex(raw_recording, masks)
        self._cache: dict[Attempt, tuple[object, AttemptResult]] = {}
        self._lock = threading.Lock()

    def is_stored(self, attempt: Attempt) -> bool:
        """Return whether the recording has, or never started to store, all of `attempt`."""
        with self._lock:
            if self._index.watermark_t < attempt.details_cutoff_t:
                self._index.read()
            return (
                not self._index.has_records or self._index.watermark_t >= attempt.details_cutoff_t
            )

    def resolve_attempt(self, attempt: Attempt) -> AttemptResult:
        """Return the result of `attempt`, which must have ended."""
        is_stored = self.is_stored(attempt)
        # An interrupted attempt can still get its verdict, and an event can arrive late.
        version = attempt.status, attempt.details_cutoff_t, attempt.details.event_count
        with self._lock:
            cached_version, result = self._cache.get(attempt, (None, None))
            if result is None or cached_version != version:
                result = _build_result(attempt, self._index, self._find_exclusive_end(attempt))
                if is_stored and self._index.has_records:
                    self._cache[attempt] = version, result
            return result

    def _find_exclusive_end(self, attempt: Attempt) -> float | None:
        """Return until when the screen showed only `attempt`, or None if it shared the screen."""
        start_t, end_t = attempt.start_t or 0, attempt.details_cutoff_t
        for other in self._attempts.list_neighbors(attempt):
            if other.is_plain_chapter or other.start_t is None:
                continue
            if not other.is_shown_on(self.header):
                continue
            # A runner's worker runs one test at a time, however late it reports the end of one.
            is_sequential = (
                attempt.reports_failure_immediately
                and not attempt.is_plain_chapter
                and attempt.owner.worker_id == other.owner.worker_id
            )
            overlap_s = min(end_t, other.details_cutoff_t) - max(start_t, other.start_t)
            if overlap_s > _MAX_MARK_OVERLAP_S and not is_sequential:
                return None
            if start_t < other.start_t < end_t:
                end_t = other.start_t
        return end_t


def resolve_unrecorded_attempt(attempt: Attempt) -> AttemptResult:
    """Return the result of an attempt that no recording shows. Its steps have no frames."""
    return _build_result(attempt, None, attempt.details_cutoff_t)


def _build_result(
    attempt: Attempt, index: RecordingIndex | None, exclusive_end_t: float | None
) -> AttemptResult:
    start_t, end_t = attempt.evidence_start_t, attempt.details_cutoff_t
    has_failed = attempt.failed_t is not None
    if exclusive_end_t is not None and not has_failed:
        end_t = exclusive_end_t
    inputs = index.list_inputs(start_t, end_t) if index else []
    steps, first_id = _list_steps(attempt, inputs)
    frame_times: Sequence[float] = ()
    page_change_times: list[float] = []
    if index:
        # After its last step, a test that passed may close its window and leave the screen.
        last_step_t = steps[-1].t if steps else start_t
        exit_t = None if has_failed else index.find_screen_exit(last_step_t, end_t)
        frame_times = index.list_frame_times(start_t, exit_t or end_t)
        page_change_times = index.list_page_change_times(start_t, end_t)
    pages = UncapturedPages(frame_times, page_change_times)

    # A heading above reported steps has no extent of its own.
    has_reported_steps = any(
        step.kind not in (StepKind.HEADING, StepKind.GESTURE) for step in steps
    )
    bounded = [
        number
        for number, step in enumerate(steps)
        if step.kind is not StepKind.HEADING or not has_reported_steps or step is steps[-1]
    ]
    starts = [StepStart(steps[number].t, steps[number].kind) for number in bounded]
    boundaries = find_step_boundaries(starts, end_t, inputs, frame_times, pages)
    event_times = [boundary.event_t for boundary in boundaries]
    cutoff_t = attempt.details_cutoff_t
    step_inputs = _group_events(_drop_uncaptured_pointers(inputs, pages), event_times, cutoff_t)
    causes = _group_events(attempt.details.list_causes(), event_times, cutoff_t)
    popups = _group_events(attempt.details.popups, event_times, cutoff_t)
    ends = [(boundary.display_t, boundary.previous_frame_t) for boundary in boundaries[1:]]
    ends.append((end_t, find_frame(frame_times, end_t)))

    results = []
    target = attempt.details.target_event
    for number, step in enumerate(steps):
        position = bisect.bisect_left(bounded, number)
        boundary, step_id = boundaries[position], first_id + number
        if bounded[position] != number:
            times = step.t, boundary.display_t, boundary.display_t
            results.append(StepResult(step_id, step.title, step.kind, False, *times))
            continue
        step_end_t, frame_t = ends[position]
        if index and frame_t is not None and index.has_gap(max(frame_t, start_t), step_end_t):
            frame_t = None
        is_last = step is steps[-1]
        has_target = is_last and step.kind is not StepKind.HEADING
        results.append(
            StepResult(
                step_id,
                step.title,
                step.kind,
                has_failed=step.has_failed and is_last,
                start_t=step.t,
                display_t=boundary.display_t,
                end_t=step_end_t,
                inputs=step_inputs[position + 1],
                initial_frame_t=boundary.initial_frame_t,
                frame_t=frame_t,
                causes=causes[position + 1],
                popups=popups[position + 1],
                target=target if has_target and target and target.last_query_t >= step.t else None,
            )
        )
    return AttemptResult(
        start_t,
        end_t,
        results,
        early_inputs=step_inputs[0],
        early_causes=causes[0],
        early_popups=popups[0],
        frame_times=frame_times,
        failure_target=index.find_failure_target(start_t, end_t) if index else None,
        is_screen_shared=exclusive_end_t is None,
        has_capture_gap=not index or index.has_gap(start_t, end_t),
    )


def _list_steps(attempt: Attempt, inputs: Sequence[InputEvent]) -> tuple[list[_Step], int]:
    """Return the last `MAX_STEPS` steps of `attempt`, and the id of the first of those."""
    events, dropped_count = attempt.details.list_steps(attempt.details_cutoff_t)
    steps = [_Step(e.t, e.title, _classify_step(e), e.has_failed) for e in events]
    if not attempt.details.has_actions:
        recognizer = GestureRecognizer()
        gestures = filter(None, (recognizer.process_event(event, event.t) for event in inputs))
        steps += (_Step(g.t_s, format_step_title(g), StepKind.GESTURE) for g in gestures)
        steps.sort(key=lambda step: step.t)
    return steps[-MAX_STEPS:], dropped_count + max(0, len(steps) - MAX_STEPS) + 1


def _classify_step(event: StepEvent) -> StepKind:
    if event.is_heading:
        return StepKind.HEADING
    if event.origin == "mark":
        return StepKind.MARK
    is_check = event.origin == "runner" and _CHECK_TITLE.match(event.title)
    return StepKind.CHECK if is_check else StepKind.ACTION


def _drop_uncaptured_pointers(
    inputs: Sequence[InputEvent], pages: UncapturedPages
) -> list[InputEvent]:
    """Drop the moves and presses that would be drawn on the previous page's frame."""
    return [
        event
        for event in inputs
        if not (isinstance(event, PointerEvent) and event.phase != "up")
        or not pages.is_previous_page_shown(event.t)
    ]


def _group_events(
    events: Iterable[E], boundary_times: Sequence[float], end_t: float
) -> list[tuple[E, ...]]:
    """Return the `events` before the first of `boundary_times`, and then those from each one on."""
    groups: list[list[E]] = [[] for _ in range(len(boundary_times) + 1)]
    for event in events:
        if event.t <= end_t:
            groups[bisect.bisect_right(boundary_times, event.t)].append(event)
    return [tuple(group) for group in groups]
