"""Buffers the step, cause, popup and target events of one attempt, within fixed limits."""

from collections import Counter, deque

from testcam.manifest import CauseKind
from testcam.results.causes import CauseFingerprint, compute_fingerprint
from testcam.storage.journal import (
    AttemptDetail,
    CauseEvent,
    PopupEvent,
    StepEvent,
    TargetStateEvent,
)

#: For each origin. This is more than are ever listed, because teardown steps follow a failure.
_MAX_STEP_EVENTS = 1000
#: Distinct texts for each kind, and occurrences for each text.
_MAX_CAUSE_EVENTS = 50
_MAX_POPUP_EVENTS = 100


class AttemptDetails:
    def __init__(self) -> None:
        #: Increases with each event, so that a cached result can tell that it is stale.
        self.event_count = 0
        self.popups: deque[PopupEvent] = deque(maxlen=_MAX_POPUP_EVENTS)
        self.target_event: TargetStateEvent | None = None
        #: By origin, and then by time and title, since a step that fails is reported twice.
        self._steps: dict[str, dict[tuple[float, str], StepEvent]] = {}
        self._dropped_step_counts: Counter[str] = Counter()
        self._causes: dict[CauseKind, dict[str, list[CauseEvent]]] = {}

    def add_detail(self, detail: AttemptDetail) -> None:
        self.event_count += 1
        if isinstance(detail, StepEvent):
            steps = self._steps.setdefault(detail.origin, {})
            steps[detail.t, detail.title] = detail
            if len(steps) > _MAX_STEP_EVENTS:
                del steps[next(iter(steps))]
                self._dropped_step_counts[detail.origin] += 1
        elif isinstance(detail, CauseEvent):
            by_text = self._causes.setdefault(detail.kind, {})
            by_text[detail.text] = [*by_text.pop(detail.text, []), detail][-_MAX_CAUSE_EVENTS:]
            if len(by_text) > _MAX_CAUSE_EVENTS:
                del by_text[next(iter(by_text))]
        elif isinstance(detail, PopupEvent):
            self.popups.append(detail)
        else:
            self.target_event = self.target_event or detail

    @property
    def has_actions(self) -> bool:
        """Whether a runner or a page reported the test's actions."""
        return any(step.origin != "mark" and not step.is_heading for step in self._select_steps())

    def list_steps(self, end_t: float) -> tuple[list[StepEvent], int]:
        """Return the step events up to `end_t` in order, and the count of dropped earlier ones."""
        steps = sorted((s for s in self._select_steps() if s.t <= end_t), key=lambda step: step.t)
        origins = {step.origin for step in steps}
        return steps, sum(self._dropped_step_counts[origin] for origin in origins)

    def list_causes(self) -> list[CauseEvent]:
        groups = (group for by_text in self._causes.values() for group in by_text.values())
        return [cause for group in groups for cause in group]

    def index_causes(self) -> dict[CauseFingerprint, CauseEvent]:
        """Return one cause for each fingerprint."""
        causes = (group[0] for by_text in self._causes.values() for group in by_text.values())
        return {compute_fingerprint(cause.kind, cause.text): cause for cause in causes}

    def _select_steps(self) -> list[StepEvent]:
        """Return each step once. A runner reports assertions too, so it outranks the page."""
        runner_steps = self._steps.get("runner", {}).values()
        has_runner_actions = any(not step.is_heading for step in runner_steps)
        return [
            step
            for origin, steps in self._steps.items()
            if not (origin == "page" and has_runner_actions)
            for step in steps.values()
        ]
