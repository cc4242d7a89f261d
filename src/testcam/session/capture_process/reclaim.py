"""Frees disk space near the size limit, so that a late failure is still recorded."""

import itertools
import math
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from testcam.results.attempts import AttemptTracker
from testcam.storage.directories import RawRecording, RunDirectory
from testcam.storage.journal import Journal, Mark, open_journal_reader

#: The renderer may still need a segment that ends this close to the time that it has reached.
_RENDER_MARGIN_S = 2.0


class _DeletionCost(IntEnum):
    """What is lost when a segment is deleted, from the least to the most."""

    NOTHING = 0
    RAW_FRAMES = 1
    PASSED_TESTS = 2
    START_OF_CLIP = 3


_WARNINGS_BY_COST = {
    _DeletionCost.RAW_FRAMES: (
        "The kept takes lack their oldest frames, which are only in the video"
    ),
    _DeletionCost.PASSED_TESTS: "Frames of passed tests were dropped",
    _DeletionCost.START_OF_CLIP: (
        "Frames of a running or failed test are in the video, but not in a clip"
    ),
}


class DiskSpaceReclaimer:
    """Deletes the segments whose loss costs least, oldest first."""

    def __init__(self, run_directory: RunDirectory, journal: Journal, keep_take: bool) -> None:
        #: By the name of each raw recording: the time up to which its main video is rendered.
        self.rendered_until_by_recording: dict[str, float] = {}
        self._run_directory, self._journal, self._keep_take = run_directory, journal, keep_take
        self._journal_reader = open_journal_reader(run_directory)
        self._attempts = AttemptTracker()

    def reclaim_bytes(self, required_bytes: int) -> int:
        """Delete segments until `required_bytes` are free or none is left. Return the bytes freed."""
        for entry, _ in self._journal_reader.read():
            if isinstance(entry, Mark):
                self._attempts.add_entry(entry)
        raw_recordings = self._run_directory.list_raw_recordings()
        segments = itertools.chain.from_iterable(map(self._iter_deletable_segments, raw_recordings))
        freed_bytes = 0
        for cost, _, path in sorted(segments):
            if freed_bytes >= required_bytes:
                break
            freed_bytes += path.stat().st_size
            path.unlink()
            if cost is not _DeletionCost.NOTHING:
                advice = "to stay inside --max-size. Raise it to keep everything."
                self._journal.add_warning("footage-dropped", f"{_WARNINGS_BY_COST[cost]}, {advice}")
        return freed_bytes

    def _iter_deletable_segments(
        self, raw_recording: RawRecording
    ) -> Iterator[tuple[_DeletionCost, float, Path]]:
        """Yield the cost, the start time and the path of each segment that can be deleted."""
        name, header = raw_recording.path.name, raw_recording.read_header()
        rendered_t = self.rendered_until_by_recording.get(name, 0.0) - _RENDER_MARGIN_S
        attempts = [each for each in self._attempts.all_attempts if each.is_shown_on(header)]
        last_pass_end_t = max(
            (attempt.end_t or 0 for attempt in attempts if attempt.status == "passed"), default=0.0
        )
        clip_intervals = [
            (attempt.start_t or 0, math.inf if attempt.end_t is None else attempt.end_t)
            for attempt in attempts
            if attempt.status == "failed" or attempt.end_t is None
        ]
        for (start_t, path), (end_t, _) in itertools.pairwise(raw_recording.list_segments()):
            is_in_clip = any(
                start_t < clip_end_t and clip_start_t < end_t
                for clip_start_t, clip_end_t in clip_intervals
            )
            if end_t <= rendered_t and is_in_clip:
                yield _DeletionCost.START_OF_CLIP, start_t, path
            elif end_t <= rendered_t:
                cost = _DeletionCost.RAW_FRAMES if self._keep_take else _DeletionCost.NOTHING
                yield cost, start_t, path
            elif end_t <= last_pass_end_t and not is_in_clip:
                yield _DeletionCost.PASSED_TESTS, start_t, path
