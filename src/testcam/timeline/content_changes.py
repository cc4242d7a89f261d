"""Detects new content in a region that keeps changing.

A clock shows new shapes all the time, and a rotating ring is never captured at the same angle
twice. So there are three conservative tests: a new color, a break in a short cycle, and a cell
value outside the range of a long animation. Color distances are out of 255.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testcam.geometry import Box
from testcam.storage.records import RegionThumbnail

#: Cells this close are equal apart from codec noise.
_MAX_EQUAL_DISTANCE = 20
#: Cells this far apart show different things. In between, nothing is concluded.
_MIN_DISTINCT_DISTANCE = 40

#: Long enough for a spinner that cycles through several colors, and for every digit.
_COLOR_HISTORY_S = 12.0
_MAX_COLOR_HISTORY = 400
#: A thin stroke tints its cell less than a thick one of the same color.
_TINT_RATIO, _TINT_NOISE = 1.5, 24
#: For the same reason, only a larger change in brightness counts as a new color.
_MAX_BRIGHTNESS_DISTANCE = 96

#: Under ten, so that the digits of a counter do not count as a cycle.
_MAX_CYCLE_LENGTH = 8
#: Faster frames are samples of a smooth motion, which only seem to repeat for a while.
_MIN_CYCLE_STEP_S = 0.075

#: An animation has shown its whole range once that has not grown for so many changes and seconds.
_MIN_STABLE_CHANGES, _MIN_STABLE_S = 12, 2.0
#: How far from a region's first change its color range is tracked.
_RANGE_RADIUS_CELLS = 24

CellColors = NDArray[np.int16]


@dataclass(frozen=True)
class _Sample:
    """The thumbnail of one change. Its boxes are in cells."""

    t: float
    changed_box: Box
    thumbnail_box: Box
    cells: CellColors

    def get_cells(self, box: Box) -> CellColors:
        return self.cells[box.translate_by(-self.thumbnail_box.x, -self.thumbnail_box.y).slices]

    def measure_distance(self, earlier: "_Sample") -> float:
        """Return the largest color distance to `earlier`, or infinity if it does not cover this
        change.
        """
        if not earlier.thumbnail_box.contains_box(self.changed_box):
            return math.inf
        # Include the surrounding cells, since one dot of a spinner is equal in many of its states.
        shared_box = self.thumbnail_box.intersect_with(earlier.thumbnail_box) or self.changed_box
        return int(np.abs(self.get_cells(shared_box) - earlier.get_cells(shared_box)).max())


class ContentChangeDetector:
    """Keeps the content history of one region."""

    def __init__(self) -> None:
        self._colors, self._cycle, self._range = _ColorHistory(), _CycleDetector(), _ColorRange()

    def detect_new_content(
        self, t: float, box: Box, thumbnail: RegionThumbnail, region_box: Box
    ) -> bool:
        """Record a change in `box`, and return whether it shows new content.

        `region_box` is around the region's recent changes.
        """
        thumbnail_box = thumbnail.cell_box
        changed_box = box.to_grid_cells(thumbnail.cell_size).intersect_with(thumbnail_box)
        if changed_box is None:
            return False
        cells = np.frombuffer(thumbnail.colors, np.uint8).reshape(
            thumbnail_box.h, thumbnail_box.w, 3
        )
        sample = _Sample(t, changed_box, thumbnail_box, cells.astype(np.int16))
        # Do not short-circuit, since each test must record every change.
        results = [
            self._colors.has_new_color(sample),
            self._cycle.is_cycle_broken(sample),
            self._range.is_range_exceeded(sample, region_box.to_grid_cells(thumbnail.cell_size)),
        ]
        return any(results)


class _ColorHistory:
    """Compares the strongest tint of each hue, which is constant while a shape moves or blends."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()
        #: One row for each of `_times`: six tints, and the darkest and the brightest cell.
        self._history: CellColors = np.zeros((0, 8), np.int16)

    def has_new_color(self, sample: _Sample) -> bool:
        while self._times and (
            sample.t - self._times[0] > _COLOR_HISTORY_S or len(self._times) > _MAX_COLOR_HISTORY
        ):
            self._times.popleft()
            self._history = self._history[1:]
        colors = sample.get_cells(sample.changed_box).reshape(-1, 3)
        tints, brightness = colors - colors[:, (1, 2, 0)], colors.sum(axis=1) // 3
        extremes = *tints.max(axis=0), *-tints.min(axis=0), brightness.min(), brightness.max()
        row = np.array(extremes, np.int16).clip(0)
        low, high = np.minimum(self._history, row), np.maximum(self._history, row)
        is_similar = (high[:, :6] <= low[:, :6] * _TINT_RATIO + _TINT_NOISE).all(axis=1)
        is_similar &= (high[:, 6:] - low[:, 6:] <= _MAX_BRIGHTNESS_DISTANCE).all(axis=1)
        self._times.append(sample.t)
        self._history = np.vstack((self._history, row))
        return not is_similar.any()


class _CycleDetector:
    """Detects a break in a cycle of a few states, as of a status light, a caret or a text spinner."""

    def __init__(self) -> None:
        self._recent_samples: deque[_Sample] = deque(maxlen=_MAX_CYCLE_LENGTH)
        #: For each cycle length, the number of consecutive changes that have matched it.
        self._match_counts = [0] * _MAX_CYCLE_LENGTH

    def is_cycle_broken(self, sample: _Sample) -> bool:
        distances = [sample.measure_distance(earlier) for earlier in reversed(self._recent_samples)]
        distances += [math.inf] * (_MAX_CYCLE_LENGTH - len(distances))
        length = next(
            (n for n, match_count in enumerate(self._match_counts, 1) if match_count >= max(2, n)),
            0,
        )
        is_broken = (
            bool(length)
            and self._has_discrete_steps(sample)
            and min(distances[:length]) > _MIN_DISTINCT_DISTANCE
        )
        # States that are indistinguishable from the previous one would match any cycle length.
        self._match_counts = [
            match_count + 1 if cell_distance <= _MAX_EQUAL_DISTANCE < distances[0] else 0
            for match_count, cell_distance in zip(self._match_counts, distances, strict=True)
        ]
        self._recent_samples.append(sample)
        return is_broken

    def _has_discrete_steps(self, sample: _Sample) -> bool:
        return sample.t - self._recent_samples[0].t >= _MIN_CYCLE_STEP_S * len(self._recent_samples)


class _ColorRange:
    """Tracks the minimum and maximum color of each cell."""

    def __init__(self) -> None:
        self._reset_range(Box(0, 0, 0, 0), 0.0)

    def _reset_range(self, box: Box, t: float) -> None:
        self._box = box
        self._low: CellColors = np.full((box.h, box.w, 3), 255, np.int16)
        self._high: CellColors = np.zeros_like(self._low)
        self._last_growth_t, self._stable_change_count = t, 0

    def is_range_exceeded(self, sample: _Sample, region_box: Box) -> bool:
        if not self._box.contains_box(sample.thumbnail_box):
            self._reset_range(sample.thumbnail_box.expand_by(_RANGE_RADIUS_CELLS), sample.t)
        is_stable = (
            self._stable_change_count >= _MIN_STABLE_CHANGES
            and sample.t - self._last_growth_t >= _MIN_STABLE_S
        )
        # Outside `region_box`, a counter may only be carrying into its next digit.
        inner_box = sample.changed_box.intersect_with(region_box)
        is_exceeded = (
            is_stable
            and inner_box is not None
            and self._measure_excess(sample, inner_box) > _MIN_DISTINCT_DISTANCE
        )
        self._stable_change_count += 1
        if self._measure_excess(sample, sample.changed_box) > _MAX_EQUAL_DISTANCE:
            self._last_growth_t, self._stable_change_count = sample.t, 0
        # New content does not widen the range, so that it is detected again next time.
        if not is_exceeded:
            low, high = self._get_limits(sample.thumbnail_box)
            np.minimum(low, sample.cells, out=low)
            np.maximum(high, sample.cells, out=high)
        return is_exceeded

    def _get_limits(self, box: Box) -> tuple[CellColors, CellColors]:
        slices = box.translate_by(-self._box.x, -self._box.y).slices
        return self._low[slices], self._high[slices]

    def _measure_excess(self, sample: _Sample, box: Box) -> int:
        (low, high), cells = self._get_limits(box), sample.get_cells(box)
        return int(np.maximum(low - cells, cells - high).max())
