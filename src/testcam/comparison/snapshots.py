"""One attempt in the form in which two runs are compared: a snapshot after each action.

An assertion changes nothing, so an action's snapshot is the frame on which the next action acts.
"""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from testcam.geometry import Box
from testcam.results.step_boundaries import is_action_start, is_press
from testcam.results.steps import AttemptResult, StepKind, StepResult
from testcam.storage.records import PointerEvent
from testcam.timeline.layers import Point

#: An attempt with no steps is shown at these times before its end.
ENDING_OFFSETS_S = 2.0, 1.5, 1.0, 0.5, 0.0
#: A result that has not appeared this long after its step is not going to.
MIN_OBSERVATION_S = 0.45


class Snapshot(Struct, frozen=True, array_like=True):
    t: float
    size: tuple[int, int]
    content_box: Box
    masked_boxes: tuple[Box, ...]
    jpeg: bytes


class SnapshotStep(Struct, frozen=True, array_like=True):
    title_hash: str
    #: From its first input, or else its start, to that of the next step.
    action_t: float
    end_t: float
    has_input: bool
    press_position: Point | None
    #: None if no frame shows the step's result.
    snapshot_index: int | None
    has_failed: bool = False


class StepSnapshots(Struct, frozen=True, array_like=True):
    #: In the order of time.
    snapshots: list[Snapshot]
    steps: list[SnapshotStep]
    #: Whether `steps` begins with the test's first step.
    has_first_step: bool
    #: Its last snapshots, at `ENDING_OFFSETS_S`.
    ending_indices: list[int]
    #: The snapshot on which the first step acted.
    initial_index: int | None = None
    #: Whether its last result is certainly in a snapshot. A headless page may close unpainted.
    is_end_captured: bool = False


class ActionStep(NamedTuple):
    """A step that is compared, with the input of the gestures that it contains."""

    step: StepResult
    action_t: float
    has_input: bool
    press_position: Point | None


def list_actions(result: AttemptResult) -> list[ActionStep]:
    """Return the steps of `result` that are compared: those of the most descriptive kind."""
    kinds = {step.kind for step in result.steps}
    if kinds & {StepKind.ACTION, StepKind.CHECK, StepKind.MARK}:
        compared_kinds = {StepKind.ACTION, StepKind.MARK}
    else:
        compared_kinds = {StepKind.HEADING if StepKind.HEADING in kinds else StepKind.GESTURE}
    groups: list[list[StepResult]] = []
    for step in result.steps:
        if step.kind in compared_kinds:
            groups.append([step])
        elif groups and step.kind is StepKind.GESTURE:
            groups[-1].append(step)
    return [_build_action(group) for group in groups]


def find_frame_index(frame_times: Sequence[float], t: float | None) -> int | None:
    """Return the index of the last of the sorted `frame_times` that is not after `t`."""
    count = 0 if t is None else bisect.bisect_right(frame_times, t)
    return count - 1 if count else None


def _build_action(group: Sequence[StepResult]) -> ActionStep:
    step = group[0]
    inputs = [event for member in group for event in member.inputs if is_action_start(event)]
    # After a mark or a heading, the app may change without any input.
    acts_on_input = inputs and step.kind in (StepKind.ACTION, StepKind.GESTURE)
    # A browser sometimes moves the pointer by itself when a page has loaded.
    has_input = any(is_press(event) or not isinstance(event, PointerEvent) for event in inputs)
    presses = ((e.x, e.y) for e in inputs if isinstance(e, PointerEvent) and is_press(e))
    action_t = inputs[0].t if acts_on_input else step.start_t
    return ActionStep(step, action_t, has_input, next(presses, None))
