"""Consumes the timeline of one raw recording, and divides its frames into segment plans."""

from collections import deque
from collections.abc import Iterator

from testcam.geometry import Box
from testcam.manifest import Event, Skip
from testcam.options.table import Options
from testcam.render.draw.layout import ViewTransform, compute_frame_size, compute_scale
from testcam.render.segments import MAX_SEGMENT_FRAMES, MAX_SEGMENT_S, SegmentPlan
from testcam.results.gestures import GestureRecognizer
from testcam.storage.records import Frame, InputEvent, RecordingEnd, Tick
from testcam.timeline.cut import KeptSpan, Resume, TimedEntry
from testcam.timeline.entries import CaptureGap
from testcam.timeline.labels import MIN_LABELED_SKIP_S
from testcam.timeline.output_frames import OutputFrame

#: A frame that is larger than the video by less than this ratio is scaled down.
_MAX_SIZE_RATIO = 1.25


class SegmentPlanner:
    def __init__(
        self,
        timeline: Iterator[OutputFrame | TimedEntry],
        options: Options,
        index: int,
        size: tuple[int, int] | None,
    ) -> None:
        #: The video's size, which is that of its first frame.
        self.size = size
        #: Set when a later frame needs a larger video.
        self.required_size: tuple[int, int] | None = None
        #: Plans that no job has started to encode. The last may still be growing.
        self.pending_plans: deque[SegmentPlan] = deque()
        self.current_plan = SegmentPlan(index)
        #: The frames of the first segment, for a preview.
        self.initial_frames = self.current_plan.output_frames
        self.has_content = index > 0
        self.is_done = False
        self._timeline = timeline
        self._options = options
        self._gestures = GestureRecognizer()
        self._frame: Frame | None = None

    def advance_to_tick(self) -> None:
        """Plan up to the recording's next tick."""
        for item in self._timeline:
            if isinstance(item, OutputFrame):
                self._add_frame(item)
            elif isinstance(item.entry, Tick):
                return
            else:
                self._add_metadata(item)
        self.is_done = True

    def split_last_plan(self) -> None:
        """Split the last plan in two. Call it when planning is done, while no job is encoding that
        plan.
        """
        self.current_plan = self.current_plan.split_remainder()
        self.pending_plans.append(self.current_plan)

    def _add_frame(self, output_frame: OutputFrame) -> None:
        plan, frame = self.current_plan, output_frame.frame
        self.has_content = self.has_content or frame.content_box is not None
        frame_width, frame_height = compute_frame_size(
            frame.width, frame.height, compute_scale(frame, self._options.resolution)
        )
        self.size = self.size or (frame_width, frame_height)
        width, height = self.required_size or self.size
        if frame_width > width * _MAX_SIZE_RATIO or frame_height > height * _MAX_SIZE_RATIO:
            self.required_size = max(frame_width, width), max(frame_height, height)
        if plan.output_frames and (
            len(plan.output_frames) >= MAX_SEGMENT_FRAMES
            or output_frame.video_t - plan.output_frames[0].video_t >= MAX_SEGMENT_S
        ):
            plan.video_end_t, plan.source_end_t = output_frame.video_t, output_frame.source_t
            plan = self.current_plan = SegmentPlan(plan.index + 1)
        if not plan.output_frames:
            self.pending_plans.append(plan)
        plan.output_frames.append(output_frame)

    def _add_metadata(self, timed: TimedEntry) -> None:
        video_t, entry = timed
        plan = self.current_plan
        if isinstance(entry, Frame):
            self._frame = entry
        elif isinstance(entry, Resume):
            plan.metadata.spans.append(KeptSpan(entry.t, video_t))
            if entry.skipped_s >= MIN_LABELED_SKIP_S and not entry.has_capture_gap:
                plan.metadata.skips.append(
                    Skip("idle", round(video_t, 3), round(entry.skipped_s, 3))
                )
        elif isinstance(entry, CaptureGap):
            plan.metadata.gaps.append((entry.t, entry.end_t))
            plan.metadata.skips.append(
                Skip("gap", round(video_t, 3), round(entry.end_t - entry.t, 3))
            )
        elif isinstance(entry, RecordingEnd):
            plan.metadata.stop_info = entry.t, entry.reason
            plan.video_end_t = (
                max(video_t, plan.output_frames[-1].video_t + 1 / self._options.fps)
                if plan.output_frames
                else video_t
            )
            plan.source_end_t = entry.t
        elif isinstance(entry, InputEvent) and (
            event := self._gestures.process_event(entry, video_t)
        ):
            plan.metadata.events.append(self._to_video_coordinates(event))

    def _to_video_coordinates(self, event: Event) -> Event:
        if self._frame and self.size:
            transform = ViewTransform.fit_inside(
                Box(0, 0, self._frame.width, self._frame.height), Box(0, 0, *self.size)
            )
            if event.x is not None and event.y is not None:
                event.x, event.y = transform.map_point(event.x, event.y)
            if event.to_x is not None and event.to_y is not None:
                event.to_x, event.to_y = transform.map_point(event.to_x, event.to_y)
        return event
