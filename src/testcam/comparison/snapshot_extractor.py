"""Reads the frames that an attempt's result names from its raw recording, as JPEG snapshots."""

import bisect
import itertools
from collections.abc import Iterator, Sequence

import simplejpeg
from msgspec.structs import replace

from testcam.comparison.digests import DigestScheme
from testcam.comparison.snapshots import (
    ENDING_OFFSETS_S,
    MIN_OBSERVATION_S,
    ActionStep,
    Snapshot,
    SnapshotStep,
    StepSnapshots,
    find_frame_index,
)
from testcam.geometry import Box
from testcam.results.steps import AttemptResult
from testcam.storage.directories import RawRecording
from testcam.storage.pixels import Pixels
from testcam.storage.playback import Playback
from testcam.storage.reader import RawRecordingReader, StoredRecord
from testcam.storage.records import Frame, VideoPacket

#: To reach a frame that is further ahead than this, seeking is cheaper than reading on.
_MAX_READ_AHEAD_S = 300.0
#: A segment's file name gives the time of its first frame to within this.
_SEGMENT_NAME_PRECISION_S = 0.001
#: About how many intermediate frames of a failure are compared, and the limits for one step.
_INTERMEDIATE_FRAMES, _MIN_FRAMES_PER_STEP, _MAX_FRAMES_PER_STEP = 80, 6, 24
_JPEG_QUALITY = 80


def to_jpeg(pixels: Pixels) -> bytes:
    data: bytes = simplejpeg.encode_jpeg(pixels, _JPEG_QUALITY, "BGRX", "420", fastdct=True)
    return data


class SnapshotExtractor:
    """Reads `raw_recording` once if attempts come in order. A browser's JPEGs are copied as is."""

    def __init__(self, raw_recording: RawRecording, masks: tuple[Box, ...]) -> None:
        self._raw_recording, self._masks = raw_recording, masks
        self._source = raw_recording.read_header().source
        self._reader: RawRecordingReader | None = None
        self._records: Iterator[StoredRecord] = iter(())
        self._current: StoredRecord | None = None
        self._playback: Playback | None = None
        self._playback_t = 0.0

    def extract_snapshots(
        self,
        result: AttemptResult,
        actions: Sequence[ActionStep],
        scheme: DigestScheme,
        *,
        with_intermediate_frames: bool = False,
    ) -> StepSnapshots | None:
        """Return a snapshot for each of `actions`, or None if no frame is certainly the attempt's."""
        # A frame from before the attempt may be another test's, so it counts only if it is alone.
        times = result.frame_times
        times = times[bisect.bisect_left(times, result.start_t) :] or times
        if not times or result.is_screen_shared or result.has_capture_gap:
            return None
        steps = _build_steps(actions, times, result.end_t, scheme)
        offsets = (0.0,) if steps else ENDING_OFFSETS_S
        ending = [find_frame_index(times, times[-1] - offset_s) for offset_s in offsets]
        initial = find_frame_index(times, actions[0].step.initial_frame_t) if actions else None
        required = {initial, *ending, *(step.snapshot_index for step in steps)}
        if with_intermediate_frames:
            required.update(_iter_intermediate_indices(steps))
        snapshots: list[Snapshot] = []
        new_indices: dict[int | None, int] = {}
        for index in sorted(index for index in required if index is not None):
            if snapshot := self._read_snapshot(times[index]):
                new_indices[index] = len(snapshots)
                snapshots.append(snapshot)
        if ending[-1] not in new_indices:
            return None
        has_settled = not steps or result.end_t - steps[-1].action_t >= MIN_OBSERVATION_S
        return StepSnapshots(
            snapshots,
            [replace(step, snapshot_index=new_indices.get(step.snapshot_index)) for step in steps],
            has_first_step=not result.earlier_step_count,
            ending_indices=[new_indices[index] for index in ending if index in new_indices],
            initial_index=new_indices.get(initial),
            is_end_captured=self._source != "browser" and has_settled,
        )

    def _read_snapshot(self, t: float) -> Snapshot | None:
        """Return the frame at `t`, or None if it has been deleted or is masked whole."""
        if not (stored := self._find_record(t)):
            return None
        frame = stored.record if isinstance(stored.record, Frame) else None
        if frame and frame.is_raw_jpeg and frame.content_box and not self._masks:
            jpeg = stored.segment_reader.read_payload(stored.payload_extent)
            return Snapshot(t, (frame.width, frame.height), frame.content_box, (), jpeg)
        if not self._playback or not 0 <= t - self._playback_t < _MAX_READ_AHEAD_S:
            seek_t = t + _SEGMENT_NAME_PRECISION_S
            self._playback = Playback(self._raw_recording, seek_t, self._masks)
        self._playback_t = t
        self._playback.advance_to(t)
        height, width, _ = self._playback.pixels.shape
        screen = Box(0, 0, width, height)
        masked_boxes = (*(frame.masked_boxes if frame else ()), *self._masks)
        if any(box.contains_box(screen) for box in masked_boxes):
            return None
        content_box = (frame and frame.content_box) or screen
        jpeg = to_jpeg(self._playback.pixels)
        return Snapshot(t, (width, height), content_box, masked_boxes, jpeg)

    def _find_record(self, t: float) -> StoredRecord | None:
        current = self._current
        if not (self._reader and current and 0 <= t - current.record.t < _MAX_READ_AHEAD_S):
            self._reader = RawRecordingReader(self._raw_recording, t + _SEGMENT_NAME_PRECISION_S)
            self._records, self._current = iter(()), None
        while not self._current or self._current.record.t < t:
            stored = next(self._records, None)
            if stored is None:
                self._records = self._reader.read()
                if (stored := next(self._records, None)) is None:
                    return None
            if isinstance(stored.record, Frame | VideoPacket):
                self._current = stored
        return self._current if self._current.record.t == t else None


def _build_steps(
    actions: Sequence[ActionStep], frame_times: Sequence[float], end_t: float, scheme: DigestScheme
) -> list[SnapshotStep]:
    """Return a step for each of `actions`, whose `snapshot_index` is an index in `frame_times`."""
    ends = [(action.action_t, action.step.initial_frame_t) for action in actions[1:]]
    ends.append((end_t, frame_times[-1]))
    return [
        SnapshotStep(
            scheme.hash_step_title(action.step.title),
            action.action_t,
            action_end_t,
            action.has_input,
            action.press_position,
            find_frame_index(frame_times, frame_t),
            action.step.has_failed,
        )
        for action, (action_end_t, frame_t) in zip(actions, ends, strict=False)
    ]


def _iter_intermediate_indices(steps: Sequence[SnapshotStep]) -> Iterator[int]:
    """Yield the first few, the last few and a sample of the other frames of each of `steps`."""
    frames_per_step = _INTERMEDIATE_FRAMES // max(1, len(steps))
    count = max(_MIN_FRAMES_PER_STEP, min(_MAX_FRAMES_PER_STEP, frames_per_step)) // 3
    ends = [-1, *(step.snapshot_index for step in steps if step.snapshot_index is not None)]
    for previous_end, end in itertools.pairwise(ends):
        indices = range(previous_end + 1, end + 1)
        yield from indices[: count + 1]
        yield from indices[-count - 2 :]
        yield from indices[:: len(indices) // count + 1]
