"""Decides which input events and frames belong to each step.

Steps, input and frames are reported by different processes, and a test at machine speed starts its
next step before the last one is painted. This is the only module that joins them by time.
"""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

from testcam.results.steps import StepKind, find_frame
from testcam.results.uncaptured import UncapturedPages
from testcam.storage.records import InputEvent, PointerEvent, TypingEvent

#: Orders two events that would otherwise have the same time.
EPSILON_S = 1e-6
#: A runner reports a step's time in whole milliseconds, and from another process.
_CLOCK_TOLERANCE_S = 0.002
#: The result of input is painted no sooner than the first of these, and usually by the second.
_MIN_PAINT_DELAY_S, _MAX_PAINT_DELAY_S = 0.012, 0.1
#: A step whose input comes later than this was waiting, and the frames of the wait are its own.
_MAX_INPUT_DELAY_S = 0.4


class StepStart(NamedTuple):
    t: float
    kind: StepKind


class StepBoundary(NamedTuple):
    """Where one step begins, and the frames on either side."""

    #: Input events and errors from this time on belong to the step.
    event_t: float
    #: Frames after this time belong to it.
    display_t: float
    initial_frame_t: float | None
    #: The frame that shows the previous step's result.
    previous_frame_t: float | None


def is_press(event: InputEvent) -> bool:
    return isinstance(event, PointerEvent) and event.phase == "down"


def is_action_start(event: InputEvent) -> bool:
    """Return whether `event` can begin a step, which a release or the end of typing cannot."""
    if isinstance(event, PointerEvent):
        return event.phase != "up"
    return not isinstance(event, TypingEvent) or event.phase != "end"


def find_step_boundaries(
    starts: Sequence[StepStart],
    end_t: float,
    inputs: Sequence[InputEvent],
    frame_times: Sequence[float],
    pages: UncapturedPages,
) -> list[StepBoundary]:
    """Return a boundary for each of `starts`. All sequences are sorted, and end by `end_t`."""
    actions = [event for event in inputs if is_action_start(event)]
    action_times = [event.t for event in actions]
    indices = [bisect.bisect_left(action_times, s.t - _CLOCK_TOLERANCE_S) for s in starts]
    own_actions = [actions[a:b] for a, b in zip(indices, [*indices[1:], None], strict=False)]
    effect_times = _list_earliest_effects(starts, own_actions)
    boundaries: list[StepBoundary] = []
    previous = StepBoundary(0.0, -math.inf, None, None)
    for index, (start, own) in enumerate(zip(starts, own_actions, strict=True)):
        next_start_t = starts[index + 1].t if index + 1 < len(starts) else end_t
        immediate = [event for event in own if event.t - start.t < _MAX_INPUT_DELAY_S]
        event_t = max(previous.event_t, immediate[0].t if immediate else start.t)
        if press := next(filter(is_press, immediate), None):
            page_t, display_t = press.t, press.t + _MIN_PAINT_DELAY_S
        else:
            own_until_t = next_start_t if immediate else None
            page_t = display_t = _skip_late_frame(
                frame_times, previous.event_t, event_t, own_until_t
            )
        first_frame_t = pages.find_first_frame(page_t)
        display_t = max(display_t, first_frame_t or 0.0, previous.display_t + EPSILON_S)
        display_t = min(display_t, end_t)
        # A page that was first captured after a later action may already show that action.
        is_ambiguous = first_frame_t is not None and first_frame_t > effect_times[index]
        previous_frame_t = None if is_ambiguous else find_frame(frame_times, display_t)
        acts_on_input = own and start.kind in (StepKind.ACTION, StepKind.GESTURE)
        initial_frame_t = find_frame(frame_times, own[0].t if acts_on_input else start.t)
        if (initial_frame_t or 0.0) <= previous.event_t + _MIN_PAINT_DELAY_S and index:
            # The previous step's result had not been painted yet.
            initial_frame_t = max(initial_frame_t or 0.0, previous_frame_t or 0.0) or None
        previous = StepBoundary(event_t, display_t, initial_frame_t, previous_frame_t)
        boundaries.append(previous)
    return boundaries


def _list_earliest_effects(
    starts: Sequence[StepStart], own_actions: Sequence[Sequence[InputEvent]]
) -> list[float]:
    """Return, for each step, the earliest time at which it or a later one can change the screen."""
    times, earliest_t = [], math.inf
    for start, own in zip(reversed(starts), reversed(own_actions), strict=True):
        if start.kind not in (StepKind.CHECK, StepKind.HEADING):
            first = next(filter(is_press, own), own[0] if own else start)
            earliest_t = first.t + _MIN_PAINT_DELAY_S
        times.append(earliest_t)
    return times[::-1]


def _skip_late_frame(
    frame_times: Sequence[float], previous_event_t: float, event_t: float, own_until_t: float | None
) -> float:
    """Return `event_t`, or the time just after the previous step's result if that came later.

    `own_until_t` is the end of a step that sent input. Such a step has a result of its own, so it
    leaves a frame to the previous step only if it has another.
    """
    index = bisect.bisect_right(frame_times, previous_event_t + _MIN_PAINT_DELAY_S)
    frame_t, next_frame_t, *_ = *frame_times[index : index + 2], math.inf, math.inf
    is_previous_result = event_t < frame_t <= event_t + _MAX_PAINT_DELAY_S and (
        own_until_t is None
        or frame_t <= event_t + _MIN_PAINT_DELAY_S
        or next_frame_t <= own_until_t + _MIN_PAINT_DELAY_S
    )
    return frame_t + EPSILON_S if is_previous_result else event_t
