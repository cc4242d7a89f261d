"""The entries of a timeline: a raw recording's records, merged in order with markers.

Every stage of the timeline is a generator that yields a `Tick` for each one that it receives, so
that a caller which follows a live recording is never blocked.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Literal

from testcam.storage.records import (
    MIN_CAPTURE_GAP_S,
    Frame,
    InputEvent,
    PageAnnotation,
    RecordingEnd,
    Tick,
    TimedRecord,
)
from testcam.timeline.layers import Layer


class CaptureGap(TimedRecord, frozen=True):
    """Capture stored nothing from `t` to `end_t`."""

    end_t: float


class AttemptBoundary(TimedRecord, frozen=True):
    """An attempt started, so the next change counts as new content again."""

    caption: str = ""


class KeepMarker(TimedRecord, frozen=True):
    """The cut keeps this time, even if the screen does not change."""


class FailureMarker(KeepMarker, frozen=True):
    caption: str = ""


class LayerCue(KeepMarker, frozen=True):
    """From this time on, `layer` replaces the previous layer in `slot`."""

    slot: Literal["step", "causes", "popup", "end"]
    layer: Layer | None


class ResultMarker(TimedRecord, frozen=True):
    """The frame before this shows a step's result, so the video must not skip it."""


class Pause(TimedRecord, frozen=True):
    """Source time stops until the next `Resume`, while video time continues."""


TimelineMarker = AttemptBoundary | KeepMarker | ResultMarker
TimelineEntry = (
    Frame | InputEvent | PageAnnotation | Tick | RecordingEnd | CaptureGap | TimelineMarker | Pause
)


def merge_markers(
    records: Iterable[TimelineEntry], markers: Iterable[TimelineMarker | Tick]
) -> Iterator[TimelineEntry]:
    """Merge `markers` into `records`. Markers may come in any order between their own ticks.

    Each tick of `records` is held until a tick of `markers` has passed it.
    """
    markers, sequence = iter(markers), itertools.count()
    pending: list[tuple[float, int, TimelineMarker]] = []
    watermark_t = tick_t = -math.inf
    for record in records:
        if isinstance(record, Tick | RecordingEnd):
            while watermark_t < record.t:
                marker = next(markers, Tick(math.inf))
                if not isinstance(marker, Tick):
                    heapq.heappush(pending, (marker.t, next(sequence), marker))
                elif marker.t > watermark_t:
                    watermark_t = marker.t
                else:
                    yield Tick(max(0.0, tick_t))
            while pending and pending[0][0] <= record.t:
                yield heapq.heappop(pending)[2]
            tick_t = record.t
        yield record


def sort_and_mark_gaps(records: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    """Yield `records` in the order of time, with a `CaptureGap` wherever the ticks stalled."""
    pending: list[TimelineEntry] = []
    reached_t: float | None = None
    for record in records:
        if not isinstance(record, Tick | RecordingEnd):
            if reached_t is None and not isinstance(record, TimelineMarker):
                reached_t = record.t
            if not (isinstance(record, TimelineMarker) and reached_t and record.t < reached_t):
                pending.append(record)
            continue
        if reached_t is not None and record.t - reached_t > MIN_CAPTURE_GAP_S:
            pending.append(CaptureGap(reached_t, record.t))
        if reached_t is not None:
            reached_t = max(reached_t, record.t)
        pending.sort(key=lambda entry: entry.t)
        due_count = sum(entry.t <= record.t for entry in pending)
        yield from pending[:due_count]
        del pending[:due_count]
        yield record
        if isinstance(record, RecordingEnd):
            return
