"""Finds the first step whose result differs between a failure and a pass.

Two runs of one app never look the same: clocks tick, spinners rotate, and a frame comes late or not
at all. So a difference counts only if one run shows something that the other never shows around
that step, and the other was observed for long enough to have shown it. In doubt, none is reported.
"""

import bisect
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import simplejpeg

from testcam.comparison.alignment import StepPair, has_failed_before_input
from testcam.comparison.regions import (
    CELL_SIZE,
    BoolMask,
    Region,
    compute_diff_mask,
    expand_mask,
    is_blend,
    is_short_stroke,
    is_significant,
    is_text_change,
    iter_regions,
    to_cell_mask,
    to_pixel_mask,
)
from testcam.comparison.snapshots import MIN_OBSERVATION_S, SnapshotStep, StepSnapshots
from testcam.geometry import Box
from testcam.storage.pixels import Pixels, translate_decode_errors

#: By how many steps a frame may be late.
_MAX_LAG_STEPS = 3
#: Content that lasts this long is a state, and not a transition.
_MIN_STABLE_S = 0.25
#: A cell that changes this many times within this long of a time is in motion.
_MIN_MOTION_CHANGES, _MOTION_WINDOW_S = 3, 0.4
#: A larger element, such as the body, does not say where to look.
_MAX_TARGET_RATIO = 0.05
#: The minimum ratio of an image that changes when one page replaces another.
_MIN_NEW_PAGE_RATIO = 0.05
_MAX_REGIONS = 40
_MAX_HALVED_SIDE = 1600


class StepDifference(NamedTuple):
    pair_index: int
    boxes: list[Box]


def find_first_difference(
    failing: StepSnapshots, passing: StepSnapshots, pairs: list[StepPair], targets: Sequence[Box]
) -> StepDifference | None:
    """Return the first of `pairs` whose results differ, with the boxes that do.

    `failing` includes intermediate snapshots. `targets` are the elements that its error names.
    """
    pairs = [pair for pair in pairs if pair.is_comparable]
    size = failing.snapshots[-1].size
    if not pairs or any(p.size != size for run in (failing, passing) for p in run.snapshots):
        return None
    failing_run = _DecodedRun(failing, [pair.failing for pair in pairs])
    passing_run = _DecodedRun(passing, passing.steps)
    target_boxes = [box for box in targets if box.area <= size[0] * size[1] * _MAX_TARGET_RATIO]
    if (
        (last := pairs[-1]).is_at_failure
        and last.passing
        and last.passing.press_position
        and has_failed_before_input(pairs)
    ):
        target_boxes.append(Box(*last.passing.press_position, 1, 1).expand_by(CELL_SIZE))
    finder = _DifferenceFinder(
        failing_run,
        passing_run,
        pairs,
        [box.to_grid_cells(failing_run.downscale_factor) for box in target_boxes],
    )
    for step in range(len(pairs)):
        if regions := finder.find_differences(step):
            step, regions = finder.find_origin(step, regions)
            return StepDifference(
                step, [region.box.scale_by(failing_run.downscale_factor) for region in regions]
            )
    return None


class _DecodedRun:
    """One run's snapshots, which are decoded and downscaled when they are first needed."""

    def __init__(self, run: StepSnapshots, steps: list[SnapshotStep]) -> None:
        self.steps, self.snapshots = steps, run.snapshots
        self._initial_index = run.initial_index
        #: The last step whose result has had time to be drawn.
        self.last_captured_step = len(steps) - (1 if run.is_end_captured else 2)
        self.times = [snapshot.t for snapshot in run.snapshots]
        self.downscale_factor = 2 if max(run.snapshots[0].size) <= _MAX_HALVED_SIDE else 4
        self.get_pixels = cache(self._decode_pixels)
        self._get_changed_cells = cache(self._compute_changed_cells)
        #: Each step is expected to change the screen once.
        self._expected_changes = {
            bisect.bisect_right(self.times, step.action_t) for step in run.steps
        }

    def get_result(self, step: int) -> Pixels | None:
        index = self.steps[step].snapshot_index if 0 <= step < len(self.steps) else None
        index = self._initial_index if step == -1 else index
        return None if index is None else self.get_pixels(index)

    def find_painting_step(self, step: int) -> int:
        """Return the step during which the result of `step` was painted."""
        snapshot_index = self.steps[step].snapshot_index
        return next(
            n for n, other in enumerate(self.steps) if other.snapshot_index == snapshot_index
        )

    def iter_images(self, first: int, last: int) -> Iterator[Pixels]:
        """Yield every image from the result of step `first` to that of step `last`."""
        start = (self.steps[first].snapshot_index or 0) if first >= 0 else self._initial_index or 0
        end = self.steps[last].snapshot_index if last < len(self.steps) - 1 else len(self.times) - 1
        return map(self.get_pixels, range(start, (end or 0) + 1))

    def compute_motion_mask(self, t: float) -> BoolMask:
        start = bisect.bisect_left(self.times, t - _MOTION_WINDOW_S)
        end = bisect.bisect_right(self.times, t + _MOTION_WINDOW_S)
        counts = np.zeros(
            [length // CELL_SIZE for length in self.get_pixels(0).shape[:2]], np.int16
        )
        for index in range(max(1, start), end):
            if index not in self._expected_changes:
                counts += self._get_changed_cells(index)
        return expand_mask(counts >= _MIN_MOTION_CHANGES, 1)

    def is_changing_repeatedly(self, cells: BoolMask) -> bool:
        near = expand_mask(cells, 3)
        changes = (
            bool((self._get_changed_cells(index) & near).any())
            for index in range(1, len(self.times))
        )
        return sum(changes) >= _MIN_MOTION_CHANGES

    def compute_flicker_mask(self, step: int) -> BoolMask:
        """Return the cells in which something appeared and disappeared again during `step`."""
        before, after = (
            self.get_result(step - 1),
            self.get_pixels(self.steps[step].snapshot_index or 0),
        )
        cells = to_cell_mask(compute_diff_mask(after, after))
        if before is None:
            return cells
        for between in self.iter_images(step - 1, step):
            cells |= to_cell_mask(
                compute_diff_mask(between, before) & compute_diff_mask(between, after)
            )
        return expand_mask(cells, 2)

    def _compute_changed_cells(self, index: int) -> BoolMask:
        return expand_mask(
            to_cell_mask(compute_diff_mask(self.get_pixels(index - 1), self.get_pixels(index))), 1
        )

    def _decode_pixels(self, index: int) -> Pixels:
        snapshot = self.snapshots[index]
        _, _, width, height = Box(0, 0, *snapshot.size).to_grid_cells(self.downscale_factor)
        with translate_decode_errors():
            downscaled = simplejpeg.decode_jpeg(
                snapshot.jpeg,
                "BGRX",
                min_width=width,
                min_height=height,
                min_factor=self.downscale_factor,
            )[:height, :width]
        padded = np.zeros((*Box(0, 0, height, width).align_to_grid(CELL_SIZE)[2:], 4), np.uint8)
        padded[: downscaled.shape[0], : downscaled.shape[1]] = downscaled
        return padded


class _UnmatchedRegion(NamedTuple):
    """A region that one run shows at a step, and that the other does not show around that step."""

    region: Region
    #: Whether it was seen to stay, and whether that alone proves a difference.
    is_stable: bool
    is_conclusive: bool


class _DifferenceFinder:
    def __init__(
        self,
        failing_run: _DecodedRun,
        passing_run: _DecodedRun,
        pairs: list[StepPair],
        targets: list[Box],
    ):
        self._failing, self._passing, self._pairs, self._targets = (
            failing_run,
            passing_run,
            pairs,
            targets,
        )

    def find_differences(self, step: int) -> list[Region]:
        unmatched = self._find_unmatched(step)
        is_conclusive = any(match.is_conclusive for run in unmatched for match in run)
        if is_conclusive or all(any(match.is_stable for match in run) for run in unmatched):
            return _collect_regions(unmatched)
        return []

    def find_origin(self, step: int, regions: list[Region]) -> tuple[int, list[Region]]:
        """Return the step at which the regions in `found` first appeared, which may precede `step`."""
        while step:
            cells = np.any([region.cell_mask for region in regions], axis=0)
            if not all(
                _is_unchanged(run, step, step - 1, cells) for run in (self._failing, self._passing)
            ):
                # Its appearance has changed since, as a button's does under the pointer.
                overlapping = [
                    [each for each in run if (each.region.cell_mask & cells).any()]
                    for run in self._find_unmatched(step - 1)
                ]
                if not all(overlapping):
                    break
                regions = _collect_regions(overlapping)
            step -= 1
        return step, regions

    def _find_unmatched(self, step: int) -> list[list[_UnmatchedRegion]]:
        """Return the unmatched regions at `step` of the failing run, and those of the passing run."""
        candidates = self._find_candidates(step)
        return [
            [
                match
                for region in candidates
                if (match := self._check_unmatched(one, other, step, region))
            ]
            for one, other in ((self._failing, self._passing), (self._passing, self._failing))
        ]

    def _find_candidates(self, step: int) -> list[Region]:
        """Return the regions that differ at `step`, except masks, motion and text that may be a
        clock.
        """
        failing_image, passing_image = (
            self._failing.get_result(step),
            self._passing.get_result(step),
        )
        if failing_image is None or passing_image is None:
            return []
        pixels = compute_diff_mask(failing_image, passing_image)
        for run in (self._failing, self._passing):
            for box in run.snapshots[run.steps[step].snapshot_index or 0].masked_boxes:
                if (
                    part := box.to_grid_cells(run.downscale_factor)
                    .expand_by(CELL_SIZE)
                    .intersect_with(Box(0, 0, *pixels.T.shape))
                ):
                    pixels[part.slices] = False
        if not is_significant(pixels):
            return []
        failing, passing = self._failing.steps[step], self._passing.steps[step]
        # The second time is the end of the pass's step, on the failure's clock.
        end_times = failing.end_t, failing.action_t + passing.end_t - passing.action_t
        motion_mask = np.any([self._failing.compute_motion_mask(t) for t in end_times], axis=0)
        regions = sorted(
            iter_regions(pixels & ~to_pixel_mask(motion_mask)), key=lambda region: -region.box.area
        )
        near_motion = expand_mask(motion_mask, 2)
        return [
            region
            for region in regions[:_MAX_REGIONS]
            if self._is_relevant(region, step, failing_image, passing_image, near_motion)
        ]

    def _is_relevant(
        self,
        region: Region,
        step: int,
        failing_image: Pixels,
        passing_image: Pixels,
        near_motion: BoolMask,
    ) -> bool:
        box = region.box
        is_small = box.area <= failing_image.shape[0] * failing_image.shape[1] * _MAX_TARGET_RATIO
        if is_small and (near_motion & region.cell_mask).any():
            return False
        if any(box.intersect_with(target) for target in self._targets):
            return True
        if is_small and (self._failing.compute_flicker_mask(step) & region.cell_mask).any():
            return False
        if is_text_change(failing_image, passing_image, box):
            return self._is_rewritten_text(box, step)
        # A spinner may have been captured in too few frames to be detected as motion.
        return not (
            is_short_stroke(failing_image, passing_image, box)
            and self._failing.is_changing_repeatedly(region.cell_mask)
        )

    def _is_rewritten_text(self, box: Box, step: int) -> bool:
        """Return whether a line that was equal in both runs has changed, on a page that has not.

        A clock or an id differs from when it first appears, so it does not count.
        """
        runs = self._failing, self._passing
        failing_image, passing_image = (run.get_result(step - 1) for run in runs)
        if failing_image is None or passing_image is None:
            return False
        line = Box(box.x - 6 * box.h, box.y, box.w + 12 * box.h, box.h)
        line = line.intersect_with(Box(0, 0, *failing_image.shape[1::-1])) or box
        results = (run.get_pixels(run.steps[step].snapshot_index or 0) for run in runs)
        return not is_significant(
            compute_diff_mask(failing_image, passing_image)[line.slices]
        ) and all(
            to_cell_mask(compute_diff_mask(result_image, failing_image)).mean()
            < _MIN_NEW_PAGE_RATIO
            and is_text_change(result_image, failing_image, box)
            for result_image in results
        )

    def _check_unmatched(
        self, one: _DecodedRun, other: _DecodedRun, step: int, region: Region
    ) -> _UnmatchedRegion | None:
        """Return `region` if `one` shows content there at `step` that `other` never shows around
        it.
        """
        image, other_image = (
            run.get_pixels(run.steps[step].snapshot_index or 0) for run in (one, other)
        )
        cells, first_step = region.cell_mask.copy(), one.find_painting_step(step) - 1
        for candidate in other.iter_images(first_step, step + _MAX_LAG_STEPS):
            cells &= to_cell_mask(compute_diff_mask(image, candidate))
            if not cells.any():
                return None
        pixels = to_pixel_mask(cells) & compute_diff_mask(image, other_image)
        ends = (other.get_result(step + offset) for offset in (-1, 1))
        if not is_significant(pixels) or any(
            end is not None and is_blend(image, end, other_image, pixels) for end in ends
        ):
            return None
        last = step
        while last + 1 < len(self._pairs) and _is_unchanged(one, step, last + 1, cells):
            last += 1
        first, last_step = one.steps[step], one.steps[last]
        painted_t = one.times[first.snapshot_index or 0]
        has_lasted = last_step.end_t - painted_t >= _MIN_STABLE_S
        is_stable = has_lasted or last_step.snapshot_index != first.snapshot_index
        final = next((n for n in range(step, last + 1) if self._pairs[n].is_at_failure), None)
        if one is self._passing and final is not None:
            return (
                _UnmatchedRegion(region, True, True)
                if self._is_missing_at_failure(step, final, cells)
                else None
            )
        # A failure ends on a screenshot, so the results of all its steps were captured.
        captured_step = last if other is self._failing else min(last, other.last_captured_step)
        observed_s = (
            other.steps[captured_step].end_t - other.steps[step].action_t
            if captured_step >= step
            else 0
        )
        is_observed_long_enough = observed_s >= max(
            MIN_OBSERVATION_S, painted_t - first.action_t + _MIN_STABLE_S
        )
        # The run was only slower if it later shows what the other one does.
        later = (
            one.get_result(n) for n in range(last + 1, min(last + _MAX_LAG_STEPS, len(self._pairs)))
        )
        is_only_slower = any(
            p is not None and not is_significant(compute_diff_mask(p, other_image) & pixels)
            for p in later
        )
        return _UnmatchedRegion(
            region, is_stable, has_lasted and is_observed_long_enough and not is_only_slower
        )

    def _is_missing_at_failure(self, step: int, final: int, cells: BoolMask) -> bool:
        """Return whether the failing frame proves that `cells` never showed what the pass shows
        there.
        """
        if step < final:
            return _is_unchanged(self._failing, step, final, cells)
        # A pass whose last step changed nothing may lag by one frame, in a state that the failure
        # skipped.
        may_lag = _is_unchanged(self._passing, step, step - 1, cells)
        return not may_lag or _is_unchanged(self._failing, step, step - 1, cells)


def _collect_regions(runs: list[list[_UnmatchedRegion]]) -> list[Region]:
    return list({match.region.box: match.region for run in runs for match in run}.values())


def _is_unchanged(run: _DecodedRun, step: int, other_step: int, cells: BoolMask) -> bool:
    one, other = run.get_result(step), run.get_result(other_step)
    if one is None or other is None:
        return False
    return not is_significant(compute_diff_mask(one, other) & to_pixel_mask(cells))
