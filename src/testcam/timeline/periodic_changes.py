"""Marks the frames in which only a caret, a spinner or a clock changed.

Such a change continues its region's pattern, shows no new content, and is followed by another. So
the start of a spinner is kept, and so is whatever interrupts or replaces it.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from testcam.geometry import Box
from testcam.spinners import MAX_PERIOD_S, ChangingRegion, is_small_change
from testcam.storage.records import Frame, RecordingEnd, RegionThumbnail, Tick
from testcam.timeline.content_changes import ContentChangeDetector
from testcam.timeline.entries import AttemptBoundary, TimelineEntry

#: Bounds the work for each frame.
_MAX_REGIONS = 64


class PeriodicChange(Frame, frozen=True):
    """A frame that gives the cut no reason to keep its time."""


@dataclass
class _PendingEntry:
    entry: TimelineEntry
    #: The regions that must change again by `deadline_t` for this frame to be periodic.
    unconfirmed_count: int = 0
    deadline_t: float = 0.0


class _TrackedRegion(ChangingRegion):
    """A changing region with its content, and the frames that wait for its next change."""

    def __init__(self, t: float, box: Box, thumbnail: RegionThumbnail | None) -> None:
        super().__init__(t, box)
        self.pending_frames: list[_PendingEntry] = []
        self._content = ContentChangeDetector()
        self._detect_new_content(t, box, thumbnail)

    def process_change(self, frame: Frame, box: Box, thumbnail: RegionThumbnail | None) -> bool:
        """Return whether the change of `frame` in `box` is periodic, if another follows it."""
        has_new_content = self._detect_new_content(frame.t, box, thumbnail)
        if frame.t != self.last_change_t:
            for pending in self.pending_frames:
                if frame.t <= pending.deadline_t and self.matches_box(box):
                    pending.unconfirmed_count -= 1
            self.pending_frames = []
        return self.add_change(frame.t, box, frame.width * frame.height) and not has_new_content

    def _detect_new_content(self, t: float, box: Box, thumbnail: RegionThumbnail | None) -> bool:
        if thumbnail is None:
            return False
        return self._content.detect_new_content(t, box, thumbnail, self.box)


def mark_periodic_changes(entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    """Yield `entries` with each periodic frame as a `PeriodicChange`, up to `MAX_PERIOD_S` late."""
    regions: list[_TrackedRegion] = []
    queue: deque[_PendingEntry] = deque()
    for entry in entries:
        if isinstance(entry, Frame):
            regions = [r for r in regions if entry.t - r.last_change_t <= MAX_PERIOD_S]
            del regions[:-_MAX_REGIONS]
            queue.append(_classify_frame(entry, regions))
        elif isinstance(entry, AttemptBoundary):
            regions = []
        elif not isinstance(entry, Tick):
            queue.append(_PendingEntry(entry))
        is_end = isinstance(entry, RecordingEnd)
        while queue and (is_end or not queue[0].unconfirmed_count or entry.t > queue[0].deadline_t):
            first = queue.popleft()
            if isinstance(first.entry, Frame) and first.deadline_t and not first.unconfirmed_count:
                yield _to_periodic_change(first.entry)
            else:
                yield first.entry
        if isinstance(entry, Tick):
            yield Tick(min(entry.t, queue[0].entry.t)) if queue else entry


def _to_periodic_change(frame: Frame) -> PeriodicChange:
    return PeriodicChange(frame.t, frame.width, frame.height, frame.content_box, frame.changes)


def _classify_frame(frame: Frame, regions: list[_TrackedRegion]) -> _PendingEntry:
    """Add the changes of `frame` to `regions`, which is modified, and return what it waits for."""
    if not frame.changes:
        return _PendingEntry(_to_periodic_change(frame))
    periodic_regions: list[_TrackedRegion] = []
    for box, thumbnail in itertools.zip_longest(frame.changes, frame.thumbnails):
        nearby_box = box.expand_by(2)
        region = next((region for region in regions if region.box.intersect_with(nearby_box)), None)
        if not is_small_change(box, frame.width * frame.height):
            regions[:] = [region for region in regions if not region.box.intersect_with(box)]
        elif region is None:
            regions.append(_TrackedRegion(frame.t, box, thumbnail))
        elif region.process_change(frame, box, thumbnail):
            periodic_regions.append(region)
    if len(periodic_regions) < len(frame.changes):
        return _PendingEntry(frame)
    timeout_s = max(region.timeout_s for region in periodic_regions)
    pending = _PendingEntry(frame, len(periodic_regions), frame.t + timeout_s)
    for region in periodic_regions:
        region.pending_frames.append(pending)
    return pending
