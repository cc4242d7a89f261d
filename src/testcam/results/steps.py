"""The result of each step of an attempt. Every output reads these, and none matches times again."""

import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from testcam.results.causes import CauseFingerprint, RankedCause, rank_causes
from testcam.storage.journal import CauseEvent, PopupEvent, TargetStateEvent
from testcam.storage.records import FailureTarget, InputEvent

#: Of one attempt. Earlier steps are only counted.
MAX_STEPS = 100


class StepKind(Enum):
    #: A runner or a page reported it.
    ACTION = auto()
    #: An assertion or a wait, which does not change the screen.
    CHECK = auto()
    #: It names the steps that follow it.
    HEADING = auto()
    #: From `testcam mark --step`.
    MARK = auto()
    #: Inferred from input events, because nothing reported the test's actions.
    GESTURE = auto()


@dataclass(frozen=True, slots=True)
class StepResult:
    """One step. Times are seconds since the run started, and a frame is named by its time."""

    #: Its number in the attempt, from 1.
    id: int
    title: str
    kind: StepKind
    has_failed: bool
    start_t: float
    #: Frames after this time belong to the step. Input can precede it, since painting lags input.
    display_t: float
    #: The next step's `display_t`, or the end of the attempt.
    end_t: float
    inputs: tuple[InputEvent, ...] = ()
    #: The frame on which the step acted, after any wait for its element.
    initial_frame_t: float | None = None
    #: The frame that shows its result. None if no frame is known to.
    frame_t: float | None = None
    #: The errors that occurred during it.
    causes: tuple[CauseEvent, ...] = ()
    #: The dialogs and lists that opened or closed during it.
    popups: tuple[PopupEvent, ...] = ()
    #: The state of the element that it was looking for when the test failed.
    target: TargetStateEvent | None = None


@dataclass(frozen=True, slots=True)
class AttemptResult:
    """The steps of one attempt on one screen, up to its failure or its end."""

    start_t: float
    end_t: float
    #: The last `MAX_STEPS`.
    steps: list[StepResult]
    #: The events before the first of `steps`.
    early_inputs: tuple[InputEvent, ...] = ()
    early_causes: tuple[CauseEvent, ...] = ()
    early_popups: tuple[PopupEvent, ...] = ()
    #: Its frames. The first may precede `start_t`, if it was still on the screen then.
    frame_times: Sequence[float] = ()
    failure_target: FailureTarget | None = None
    #: Whether another test was using the screen at the same time.
    is_screen_shared: bool = False
    #: Whether capture stalled or stopped during the attempt.
    has_capture_gap: bool = False

    @property
    def earlier_step_count(self) -> int:
        return self.steps[0].id - 1 if self.steps else 0

    @property
    def failed_step(self) -> StepResult | None:
        return self.steps[-1] if self.steps and self.steps[-1].has_failed else None

    def rank_causes(self, common_fingerprints: Collection[CauseFingerprint]) -> list[RankedCause]:
        """Return the causes of all steps, with those in `common_fingerprints` last."""
        occurrences: list[tuple[CauseEvent, int | None]] = [(c, None) for c in self.early_causes]
        occurrences += ((cause, step.id) for step in self.steps for cause in step.causes)
        return rank_causes(occurrences, common_fingerprints)


def find_frame(frame_times: Sequence[float], t: float) -> float | None:
    """Return the last of the sorted `frame_times` that is not after `t`."""
    count = bisect.bisect_right(frame_times, t)
    return frame_times[count - 1] if count else None
