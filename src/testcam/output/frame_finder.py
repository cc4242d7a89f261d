"""Finds the frame of a video that shows a given time, or a given frame, of its raw recording.

The cut's own arithmetic gives a time between two frames, where a player shows the earlier one.
"""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple

from testcam.render.segments import FrameTime, SegmentMetadata
from testcam.timeline.output_frames import MAX_UPDATE_DELAY_S

_MILLISECOND = 0.001


class VideoInterval(NamedTuple):
    """The part of a video that shows an interval of the raw recording."""

    start_s: float
    end_s: float
    #: Whether any frame of the video is from that interval.
    has_frames: bool

    def clamp_time(self, video_t: float) -> float:
        return min(max(video_t, self.start_s), self.end_s)


class FrameFinder:
    """`to_cut_time` maps a source time to its position in the cut, whichever frame is there."""

    def __init__(self, metadata: SegmentMetadata, to_cut_time: Callable[[float], float]) -> None:
        self._to_cut_time = to_cut_time
        self._metadata = metadata
        # A blank frame may still have the pixels of a page that has closed.
        self._frames = [frame for frame in metadata.frame_times if not frame.is_blank]

    def find_video_time(self, source_t: float) -> float:
        """Return the video time, nearest to the cut's, that shows the screen as at `source_t`."""
        video_t, index = self._to_cut_time(source_t), self._count_frames_before(source_t)
        if not self._has_frame_times(video_t) or index == 0:
            return video_t
        earlier = self._frames[index - 1]
        if index < len(self._frames) and earlier.frame_t < self._frames[index].frame_t < source_t:
            return self._frames[index].video_t
        return max(earlier.video_t, min(video_t, self._get_last_display_time(earlier)))

    def find_frame_time(self, frame_t: float, source_t: float) -> float | None:
        """Return the video time, nearest to `source_t`, that shows the raw frame at `frame_t`.

        Return None if the video skipped that frame, unless it differs only by a periodic change.
        """
        video_t = self._to_cut_time(source_t)
        if not self._has_frame_times(video_t):
            return video_t
        count = bisect.bisect_right(self._frames, frame_t, key=lambda frame: frame.frame_t)
        if not count:
            return None
        last = self._frames[count - 1]
        if last.frame_t != frame_t and count < len(self._frames):
            replaced_after_s = self._frames[count].video_t - self._to_cut_time(frame_t)
            is_cut = self._frames[count].frame_t > source_t + MAX_UPDATE_DELAY_S
            if replaced_after_s <= MAX_UPDATE_DELAY_S and not is_cut:
                return None
        first = bisect.bisect_left(self._frames, last.frame_t, key=lambda frame: frame.frame_t)
        return max(self._frames[first].video_t, min(video_t, self._get_last_display_time(last)))

    def find_interval(self, start_t: float, end_t: float) -> VideoInterval:
        """Return the interval from the first frame after `start_t` that is not blank to `end_t`."""
        start_s, end_s = self._to_cut_time(start_t), self.find_video_time(end_t)
        if not self._has_frame_times(start_s):
            return VideoInterval(start_s, max(start_s, end_s), True)
        if (index := self._count_frames_before(start_t)) < len(self._frames):
            first = self._frames[index]
            if first.source_t < end_t or start_t <= first.frame_t < end_t:
                return VideoInterval(first.video_t, max(first.video_t, end_s), True)
        return VideoInterval(start_s, start_s, False)

    def is_captured(self, source_t: float) -> bool:
        stop_info, gaps = self._metadata.stop_info, self._metadata.gaps
        has_stopped = bool(stop_info and stop_info[1] != "finished" and source_t > stop_info[0])
        index = bisect.bisect_left(gaps, source_t, key=lambda gap: gap[0])
        return not (has_stopped or (index > 0 and source_t < gaps[index - 1][1]))

    def _count_frames_before(self, source_t: float) -> int:
        return bisect.bisect_left(self._frames, source_t, key=lambda frame: frame.source_t)

    def _get_last_display_time(self, frame: FrameTime) -> float:
        frames = self._metadata.frame_times
        index = bisect.bisect_right(frames, frame.video_t, key=lambda frame: frame.video_t)
        return round(frames[index].video_t - _MILLISECOND, 3) if index < len(frames) else math.inf

    def _has_frame_times(self, video_t: float) -> bool:
        """Return False inside the segments of an interrupted run of format 1, which list none."""
        frames = self._metadata.frame_times
        return bool(frames) and video_t >= frames[0].video_t
