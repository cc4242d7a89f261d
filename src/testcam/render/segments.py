"""A video is encoded in segments. Each starts on a keyframe, and a stored one survives a crash."""

import bisect
import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Struct

from testcam.manifest import Event, Skip, StopReason
from testcam.render.encode.encoders import EncodedChunk
from testcam.timeline.cut import KeptSpan
from testcam.timeline.output_frames import OutputFrame

#: A segment ends at whichever limit comes first. The frame count bounds the cost of a seek.
MAX_SEGMENT_FRAMES = 450
MAX_SEGMENT_S = 30.0


class FrameTime(NamedTuple):
    """One frame of the video."""

    video_t: float
    #: In the raw recording: the time that the frame stands for, and when its pixels were captured.
    source_t: float
    frame_t: float
    is_blank: bool

    @classmethod
    def from_output_frame(cls, output_frame: OutputFrame) -> "FrameTime":
        return cls(
            round(output_frame.video_t, 3),
            output_frame.source_t,
            output_frame.frame.t,
            output_frame.frame.content_box is None,
        )


class SegmentMetadata(Struct, rename={"stop_info": "ending", "frame_times": "frames"}):
    """The times of everything in one segment of the video."""

    spans: list[KeptSpan] = []
    events: list[Event] = []
    skips: list[Skip] = []
    #: The start and end of each capture gap, in source time.
    gaps: list[tuple[float, float]] = []
    #: When the raw recording ended, and why.
    stop_info: tuple[float, StopReason] | None = None
    #: Set once the segment is encoded. Segments of format 1 have none.
    frame_times: list[FrameTime] = []

    def append_metadata(self, later: "SegmentMetadata") -> None:
        self.spans += later.spans
        self.events += later.events
        self.skips += later.skips
        self.gaps += later.gaps
        self.frame_times += later.frame_times
        self.stop_info = later.stop_info

    def split_at_frame(
        self, output_frame: OutputFrame
    ) -> tuple["SegmentMetadata", "SegmentMetadata"]:
        """Return the metadata before `output_frame`, and the metadata from it on."""
        parts = SegmentMetadata(), SegmentMetadata(stop_info=self.stop_info)
        for span in self.spans:
            parts[span.video_t >= output_frame.video_t].spans.append(span)
        for event in self.events:
            parts[event.t_s >= output_frame.video_t].events.append(event)
        for skip in self.skips:
            parts[skip.t_s >= output_frame.video_t].skips.append(skip)
        for gap in self.gaps:
            parts[gap[0] >= output_frame.source_t].gaps.append(gap)
        return parts


class EncodedSegment(Struct, rename={"video_end_t": "end", "metadata": "ledger"}):
    size: tuple[int, int]
    video_end_t: float
    metadata: SegmentMetadata
    #: By format.
    chunks: dict[str, list[EncodedChunk]]


decode_segment = msgspec.msgpack.Decoder(EncodedSegment).decode


@dataclass
class SegmentPlan:
    """A segment to encode. It grows until `video_end_t` is known."""

    index: int
    output_frames: list[OutputFrame] = field(default_factory=list)
    metadata: SegmentMetadata = field(default_factory=SegmentMetadata)
    video_end_t: float | None = None
    source_end_t: float = 0.0
    encoded_count: int = 0

    def split_remainder(self) -> "SegmentPlan":
        """Move half of the remaining work into a new plan, and return that."""
        remaining = self.output_frames[self.encoded_count :]
        costs = list(
            itertools.accumulate(itertools.starmap(_estimate_cost, itertools.pairwise(remaining)))
        )
        middle = self.encoded_count + 1 + bisect.bisect(costs, costs[-1] / 2)
        first = self.output_frames[middle]
        self.metadata, later_metadata = self.metadata.split_at_frame(first)
        later = SegmentPlan(
            self.index + 1,
            self.output_frames[middle:],
            later_metadata,
            self.video_end_t,
            self.source_end_t,
        )
        self.output_frames, self.video_end_t, self.source_end_t = (
            self.output_frames[:middle],
            first.video_t,
            first.source_t,
        )
        return later


def _estimate_cost(previous: OutputFrame, output_frame: OutputFrame) -> float:
    """Return the relative encoding time. A fully changed frame takes about four times the minimum."""
    frame = output_frame.frame
    changed_area = 0 if frame is previous.frame else sum(box.area for box in frame.changes)
    return 1 + 3 * min(1, changed_area / (frame.width * frame.height))
