"""A baseline from a run that stored none: its manifest has the verdicts, and its videos the frames.

A video has its overlays burnt in and no steps, so it gives only the last seconds of a test.
"""

import logging
from collections import defaultdict
from pathlib import Path

import av
import numpy as np

from testcam.comparison.baseline import index
from testcam.comparison.baseline.index import BaselineIndex, MaskSettings, StoredTest
from testcam.comparison.digests import hash_text
from testcam.comparison.snapshot_extractor import to_jpeg
from testcam.comparison.snapshots import (
    ENDING_OFFSETS_S,
    Snapshot,
    StepSnapshots,
    find_frame_index,
)
from testcam.geometry import Box
from testcam.manifest import Chapter, Manifest, RecordedScreen
from testcam.options.values import MAX_SIDE_PIXELS
from testcam.results.attempts import END_OF_RUN_TITLE
from testcam.storage.records import RecordingHeader

logger = logging.getLogger(__name__)

#: In a shorter chapter, the frame may belong to an adjacent test.
_MIN_CHAPTER_S = 0.2
#: The next test's caption may come this much early, as times are rounded to frames.
_MARGIN_S = 0.04
#: A video has a keyframe at least this often.
_MAX_DECODED_FRAMES = 1500
#: An empty screen is black but for the overlays.
_MIN_NON_BLACK_RATIO = 0.04


def build_index(manifest: Manifest) -> BaselineIndex:
    by_title: dict[str, list[Chapter]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)
    for chapters in (*(recording.chapters for recording in manifest.recordings), manifest.unplaced):
        recording_counts: dict[str, int] = defaultdict(int)
        for chapter in chapters:
            by_title[chapter.title].append(chapter)
            recording_counts[chapter.title] += chapter.attempt == 1
        # An attempt is listed once for each screen that shows it.
        counts |= {title: max(count, counts[title]) for title, count in recording_counts.items()}
    tests = [
        StoredTest(
            hash_text(title),
            index.derive_outcome(
                None if chapter.interrupted else chapter.status for chapter in attempts
            ),
            max(1, counts[title]),
        )
        for title, attempts in by_title.items()
    ]
    baseline_index = BaselineIndex(index.VERSION, manifest.commit, "passed", MaskSettings(), tests)
    is_interrupted = any(
        chapter.interrupted for attempts in by_title.values() for chapter in attempts
    )
    if manifest.cancelled or is_interrupted or END_OF_RUN_TITLE in by_title:
        baseline_index.run_outcome = "cut"
    elif manifest.has_failed or manifest.tests.failed:
        baseline_index.run_outcome = "failed"
    elif manifest.exit_code == 0:
        tests.append(StoredTest(hash_text(END_OF_RUN_TITLE), "passed"))
    return baseline_index


class VideoPassReader:
    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self._directory, self._manifest = directory, manifest

    def load_snapshots(self, test: StoredTest, header: RecordingHeader) -> StepSnapshots | None:
        screens = [screen for screen in self._manifest.recordings if screen.source == header.source]
        spans = [
            (screen, span) for screen in screens for span in _list_exclusive_spans(screen, test)
        ]
        if len(spans) != 1:
            return None
        screen, (start, end) = spans[0]
        path = self._directory / Path(screen.mp4_path).name
        if end - start < _MIN_CHAPTER_S or path.is_symlink() or not path.is_file():
            return None
        try:
            return _read_ending(path, start + _MARGIN_S, end - _MARGIN_S)
        except (av.FFmpegError, IndexError, OverflowError) as error:
            logger.warning("cannot decode the baseline video %s: %s", path, error)
            return None


def _list_exclusive_spans(screen: RecordedScreen, test: StoredTest) -> list[tuple[float, float]]:
    """Return the intervals in which the video of `screen` shows `test` and no other test."""
    if test.title_digest == hash_text(END_OF_RUN_TITLE) and not screen.chapters:
        return [(0, screen.duration_s)]
    intervals = [(c, c.start_s or 0, c.end_s or 0) for c in screen.chapters]
    return [
        (start, end)
        for chapter, start, end in intervals
        if hash_text(chapter.title) == test.title_digest
        and not chapter.estimated
        and all(c is chapter or min(end, e) - max(start, s) <= _MARGIN_S for c, s, e in intervals)
    ]


def _read_ending(path: Path, start: float, end: float) -> StepSnapshots | None:
    start = max(start, end - 2 * ENDING_OFFSETS_S[0])
    frames: list[av.VideoFrame] = []
    # Naming the format keeps a playlist under this name from opening other files.
    with av.open(str(path), format="mp4") as file:
        stream = file.streams.video[0]
        if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE_PIXELS:
            return None
        file.seek(int(start * av.time_base))
        for _, frame in zip(range(_MAX_DECODED_FRAMES), file.decode(stream), strict=False):
            if frame.time is None or frame.time > end:
                break
            if frame.time >= start and _has_content(frame):
                # Only the newest of each half second is needed.
                if len(frames) > 1 and frame.time - frames[-2].time < ENDING_OFFSETS_S[-2]:
                    frames.pop()
                frames.append(frame)
    if not frames:
        return None
    times = [frame.time for frame in frames]
    ending = [
        n
        for offset_s in ENDING_OFFSETS_S
        if (n := find_frame_index(times, times[-1] - offset_s)) is not None
    ]
    return StepSnapshots([*map(_to_snapshot, frames)], [], False, ending)


def _has_content(frame: av.VideoFrame) -> bool:
    small = frame.to_ndarray(width=64, height=64, format="gray", interpolation="POINT")
    return bool((small > 12).mean() > _MIN_NON_BLACK_RATIO)


def _to_snapshot(frame: av.VideoFrame) -> Snapshot:
    pixels = np.ascontiguousarray(frame.to_ndarray(format="bgra"), np.uint8)
    size = frame.width, frame.height
    # A video does not say which part of the screen is in use.
    return Snapshot(frame.time, size, Box(0, 0, 0, 0), (), to_jpeg(pixels))
