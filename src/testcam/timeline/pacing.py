"""Slows a test down for a viewer, by pausing the recording around each press and after each step.

Frames are only held, never interpolated. Clips and comparisons both take their timing from here.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from testcam.geometry import Box
from testcam.storage.records import Frame, PointerEvent, RecordingEnd
from testcam.timeline.cut import Resume, TimedEntry
from testcam.timeline.entries import LayerCue, Pause, TimelineEntry
from testcam.timeline.layers import StepBar
from testcam.timeline.periodic_changes import PeriodicChange

#: By slot: the minimum time for which a step's result, or a dialog, stays on the screen.
_MIN_DISPLAY_S = {"step": 0.55, "popup": 1.0}
#: From a step's caption to its press. The pointer rests on its target for the last `_HOVER_S`.
_APPROACH_S, _HOVER_S = 0.45, 0.12
_PRESS_S = 0.28


class StepDurations(NamedTuple):
    #: From the step's caption to its result. It is 0 for a step with no press.
    input_s: float
    result_s: float


def insert_pauses(entries: Iterable[TimedEntry]) -> Iterator[TimedEntry]:
    """Yield `entries` up to the recording's end, delayed by the pauses that a viewer needs."""
    pacer = _Pacer()
    for timed in entries:
        yield from pacer.process_entry(timed)
        if isinstance(timed.entry, RecordingEnd):
            return


def compute_step_durations(has_press: bool) -> StepDurations:
    """Return the timing of a step that took no time, as one between two stored snapshots does."""
    cue, result = LayerCue(0, "step", StepBar()), Frame(0, 1, 1, Box(0, 0, 1, 1), ())
    presses = [PointerEvent(0, "down", 0, 0)] if has_press else []
    entries: list[TimelineEntry] = [cue, *presses, result, cue]
    paced = insert_pauses(TimedEntry(0, entry) for entry in entries)
    times = (video_t for video_t, entry in paced if entry is cue or entry is result)
    return StepDurations(*(end - start for start, end in itertools.pairwise(times)))


class _Pacer:
    def __init__(self) -> None:
        self._total_pause_s = 0.0
        self._caption_video_t = -_APPROACH_S
        self._has_cursor = False
        #: By slot: the video time since which its content has been on the screen.
        self._shown_since: dict[str, float] = {}

    def process_entry(self, timed: TimedEntry) -> Iterator[TimedEntry]:
        entry, is_in_step = timed.entry, "step" in self._shown_since
        if isinstance(entry, LayerCue) and entry.slot in _MIN_DISPLAY_S:
            yield from self._extend_previous_content(timed, entry)
        elif is_in_step and isinstance(entry, Frame) and not isinstance(entry, PeriodicChange):
            self._shown_since["step"] = self._get_video_time(timed)
        elif is_in_step and isinstance(entry, PointerEvent) and entry.phase != "up":
            yield from self._move_pointer(timed, entry)
        yield TimedEntry(self._get_video_time(timed), entry)
        if is_in_step and isinstance(entry, PointerEvent) and entry.phase == "down":
            self._shown_since["step"] = self._get_video_time(timed)
            yield from self._pause_for(timed, _PRESS_S)

    def _extend_previous_content(self, timed: TimedEntry, cue: LayerCue) -> Iterator[TimedEntry]:
        if (since := self._shown_since.pop(cue.slot, None)) is not None:
            shown_s = self._get_video_time(timed) - since
            yield from self._pause_for(timed, _MIN_DISPLAY_S[cue.slot] - shown_s)
        if cue.layer:
            self._shown_since[cue.slot] = self._get_video_time(timed)
        if cue.slot == "step":
            self._caption_video_t = self._get_video_time(timed)

    def _move_pointer(self, timed: TimedEntry, event: PointerEvent) -> Iterator[TimedEntry]:
        move = replace(event, phase="move")
        if not (self._has_cursor or event.finger_id):
            # The cursor has no earlier position, so it appears at its target.
            yield TimedEntry(self._get_video_time(timed), move)
            self._has_cursor = True
        arrival_video_t = self._caption_video_t + _APPROACH_S - _HOVER_S
        yield from self._pause_for(timed, arrival_video_t - self._get_video_time(timed))
        if event.phase == "down" and not event.finger_id:
            yield TimedEntry(self._get_video_time(timed), move)
            yield from self._pause_for(timed, _HOVER_S)

    def _pause_for(self, timed: TimedEntry, duration_s: float) -> Iterator[TimedEntry]:
        if duration_s > 0:
            yield TimedEntry(self._get_video_time(timed), Pause(timed.entry.t))
            self._total_pause_s += duration_s
            yield TimedEntry(self._get_video_time(timed), Resume(timed.entry.t, 0))

    def _get_video_time(self, timed: TimedEntry) -> float:
        return timed.video_t + self._total_pause_s
