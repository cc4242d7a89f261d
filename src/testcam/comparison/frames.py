"""Builds the frames of a comparison: each step's press and result, up to the first difference."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from testcam.comparison.alignment import StepPair, align_steps
from testcam.comparison.difference import StepDifference, find_first_difference
from testcam.comparison.snapshots import Snapshot, SnapshotStep, StepSnapshots, list_actions
from testcam.geometry import Box, compute_bounding_box
from testcam.results.attempt import Attempt
from testcam.results.causes import RankedCause
from testcam.results.explanation import is_element_failure
from testcam.results.steps import AttemptResult, StepResult
from testcam.storage.records import FailureTarget, Frame
from testcam.timeline.failure_highlight import build_failure_highlight
from testcam.timeline.layers import CauseList, Cursor, Label, Layer, Ripple, StepBar
from testcam.timeline.output_frames import OutputFrame
from testcam.timeline.pacing import compute_step_durations

_ENDING_FRAME_S = 0.5
_FINAL_HOLD_S = 2.0
#: With the final frame, this many fit in the maximum length of a clip.
_MAX_STEPS = 7
_UNCERTAIN_END_TEXT = "Its last result may have come after this frame"
_MAX_OUTLINES = 6
#: Differences that are closer than this share an outline.
_OUTLINE_MERGE_DISTANCE_PX = 40
#: Each frame costs the scaling of two images, so the zoom uses only every nth frame of a clip's.
_ZOOM_STRIDE = 3


class Panel(NamedTuple):
    snapshot: Snapshot
    layers: tuple[Layer, ...] = ()


class ComparisonFrame(NamedTuple):
    duration_s: float
    failing: Panel
    passing: Panel
    step_bar: StepBar
    #: The step that the frame belongs to, if any.
    step: StepResult | None = None


class Comparison(NamedTuple):
    failing: StepSnapshots
    passing: StepSnapshots
    #: The failure's compared steps. `pairs` has one entry for each, unless it is empty.
    steps: list[StepResult]
    #: Of all of the failure's steps.
    step_count: int
    pairs: list[StepPair]
    difference: StepDifference | None
    #: Those that the pass did not have, the most likely first.
    causes: Sequence[RankedCause]


def build_comparison(
    attempt: Attempt,
    result: AttemptResult,
    failing: StepSnapshots,
    passing: StepSnapshots,
    causes: Sequence[RankedCause],
) -> Comparison:
    """Align `failing`, the snapshots of `attempt`, with `passing`, and find where they differ."""
    pairs, difference = align_steps(failing, passing), None
    # If the time of the failure is estimated, its last snapshot may show what came after it.
    if not attempt.is_estimated:
        target_boxes: list[Box] = []
        if (target := result.failure_target) and is_element_failure(attempt, result):
            target_boxes = [*target.boxes, *filter(None, [target.occluder_box])]
        difference = find_first_difference(failing, passing, pairs, target_boxes)
    steps = [action.step for action in list_actions(result)]
    step_count = result.earlier_step_count + len(result.steps)
    return Comparison(failing, passing, steps, step_count, pairs, difference, causes)


def build_comparison_frames(comparison: Comparison, crop: Box) -> list[ComparisonFrame]:
    """Return the frames of the clip of `comparison`, which shows the part `crop` of the screen."""
    if not comparison.pairs:
        *frames, last = _iter_ending_frames(comparison.failing, comparison.passing)
        return [*frames, _build_end_frame(comparison, last.step_bar)]
    difference = comparison.difference
    last_index = difference.pair_index if difference else len(comparison.pairs) - 1
    frames = [*_iter_step_frames(comparison, max(0, last_index + 1 - _MAX_STEPS), last_index)]
    if not difference:
        # The runs may still differ, so the caption does not claim that they are equal.
        return [*frames[:-1], _build_end_frame(comparison, StepBar("How each run ended"))]
    step_bar = StepBar(comparison.steps[last_index].title, "First differs after")
    later_steps = comparison.steps[last_index + 1 :]
    next_id = later_steps[0].id if later_steps else comparison.step_count + 1
    causes = [ranked for ranked in comparison.causes if (ranked.step_id or 0) < next_id]
    snapshots = frames[-1].failing.snapshot, frames[-1].passing.snapshot
    held = _build_held_frame(*snapshots, step_bar, causes)
    return [*frames, *_iter_highlight_frames(held, difference.boxes, crop)]


def _iter_ending_frames(
    failing: StepSnapshots, passing: StepSnapshots
) -> Iterator[ComparisonFrame]:
    step_bar = StepBar("Aligned at their ends")
    for offset in range(max(len(failing.ending_indices), len(passing.ending_indices)), 0, -1):
        failing_panel, passing_panel = (
            Panel(run.snapshots[run.ending_indices[-offset:][0]]) for run in (failing, passing)
        )
        yield ComparisonFrame(_ENDING_FRAME_S, failing_panel, passing_panel, step_bar)


def _iter_step_frames(
    comparison: Comparison, first_index: int, last_index: int
) -> Iterator[ComparisonFrame]:
    failing = _get_snapshot(comparison.failing, comparison.failing.initial_index)
    passing = _get_snapshot(comparison.passing, comparison.passing.initial_index)
    for index, pair in enumerate(comparison.pairs[: last_index + 1]):
        step, is_shown = comparison.steps[index], index >= first_index
        step_bar = StepBar(step.title, f"{step.id}/{comparison.step_count}")
        failing_press, passing_press = map(_build_press_layers, (pair.failing, pair.passing))
        input_s, result_s = compute_step_durations(bool(failing_press or passing_press))
        if is_shown and failing and passing and input_s:
            panels = Panel(failing, failing_press), Panel(passing, passing_press)
            yield ComparisonFrame(input_s, *panels, step_bar, step)
        failing = _get_snapshot(comparison.failing, pair.failing.snapshot_index) or failing
        if pair.passing:
            passing = _get_snapshot(comparison.passing, pair.passing.snapshot_index) or passing
        if is_shown and failing and passing:
            labels = () if pair.passing else (Label("No such step", False, 1),)
            yield ComparisonFrame(result_s, Panel(failing), Panel(passing, labels), step_bar, step)


def _get_snapshot(run: StepSnapshots, index: int | None) -> Snapshot | None:
    return None if index is None else run.snapshots[index]


def _build_press_layers(step: SnapshotStep | None) -> tuple[Layer, ...]:
    if not (step and step.press_position):
        return ()
    return Ripple(step.press_position, 0.35), Cursor(step.press_position, 1, True)


def _build_held_frame(
    failing: Snapshot, passing: Snapshot, step_bar: StepBar, causes: Sequence[RankedCause]
) -> ComparisonFrame:
    layers = (CauseList((causes[0].cause.text,)),) if causes else ()
    return ComparisonFrame(_FINAL_HOLD_S, Panel(failing, layers), Panel(passing), step_bar)


def _build_end_frame(comparison: Comparison, step_bar: StepBar) -> ComparisonFrame:
    failing, passing = (
        run.snapshots[run.ending_indices[-1]] for run in (comparison.failing, comparison.passing)
    )
    held = _build_held_frame(failing, passing, step_bar, comparison.causes)
    if comparison.passing.is_end_captured:
        return held
    return held._replace(passing=Panel(passing, (CauseList((_UNCERTAIN_END_TEXT,)),)))


def _iter_highlight_frames(
    held: ComparisonFrame, boxes: list[Box], crop: Box
) -> Iterator[ComparisonFrame]:
    """Yield `held` with `boxes` outlined, while the view zooms from `crop` to them."""
    largest = sorted(_merge_nearby_boxes(boxes), key=lambda box: -box.area)[:_MAX_OUTLINES]
    start = OutputFrame(0, 0, Frame(0, *held.failing.snapshot.size, crop, ()), held.failing.layers)
    highlight = build_failure_highlight(start, FailureTarget(0, (*largest,)), crop, None)
    final_layers = highlight[-1].layers
    final = next(frame for frame in highlight if frame.layers == final_layers)
    frames = [*[f for f in highlight if f.layers != final_layers][::_ZOOM_STRIDE], final]
    end_times = [*(frame.video_t for frame in frames[1:]), final.video_t + _FINAL_HOLD_S]
    for frame, end_t in zip(frames, end_times, strict=True):
        shared_layers = tuple(layer for layer in frame.layers if not isinstance(layer, CauseList))
        failing = Panel(held.failing.snapshot, frame.layers)
        passing = Panel(held.passing.snapshot, shared_layers)
        yield ComparisonFrame(end_t - frame.video_t, failing, passing, held.step_bar)


def _merge_nearby_boxes(boxes: list[Box]) -> list[Box]:
    merged: list[Box] = []
    for box in boxes:
        while nearby := [*filter(box.expand_by(_OUTLINE_MERGE_DISTANCE_PX).intersect_with, merged)]:
            merged = [other for other in merged if other not in nearby]
            box = compute_bounding_box([box, *nearby])
        merged.append(box)
    return merged
