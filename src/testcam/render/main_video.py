"""The main video of one raw recording, which is planned and encoded in segments."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from testcam.manifest import Chapter
from testcam.render import segments
from testcam.render.draw.canvas import Canvas
from testcam.render.draw.stills import save_png
from testcam.render.encode.containers import Container, open_container
from testcam.render.encode.frame_encoder import OutputFrameEncoder
from testcam.render.segment_planner import SegmentPlanner
from testcam.render.segments import EncodedSegment, FrameTime, SegmentMetadata, SegmentPlan
from testcam.render.timeline_input import TimelineInput
from testcam.render.unedited import iter_unedited_frames
from testcam.results.run_results import RunResults
from testcam.results.step_resolver import StepResolver
from testcam.storage.directories import RawRecording, RunDirectory, RunInfo, write_atomically
from testcam.storage.playback import Playback
from testcam.storage.record_stream import RecordStream
from testcam.timeline.attempt_markers import AttemptMarkerReader
from testcam.timeline.cut import to_video_time
from testcam.timeline.output_frames import OutputFrame, RenderStyle, build_video_timeline

#: A raw segment's file name gives the time of its first frame to within this.
_SEGMENT_NAME_PRECISION_S = 0.001

#: Each iteration does a small amount of work. It yields False when it is waiting for more frames.
RenderJob = Iterator[bool]


class MainVideo:
    """Continues after the encoded segments that `target` already has."""

    def __init__(
        self,
        raw_recording: RawRecording,
        target: RunDirectory,
        info: RunInfo,
        results: RunResults,
        is_unedited: bool,
    ) -> None:
        self.raw_recording = raw_recording
        self.header = raw_recording.read_header()
        self.name = raw_recording.path.name
        self.options = options = info.options
        self.speed = 1.0 if is_unedited else options.speed
        self.masks = info.render_masks
        self.step_resolver = StepResolver(raw_recording, self.masks, results.attempts)
        #: Whether the poster shows a failure, and not the last frame.
        self.has_failure_poster = False
        self.poster_path = target.path / f"{self.name}.png"
        # The report and the comment need the MP4, whatever else was asked for.
        self.video_paths = {
            format: target.path / f"{self.name}.{format}" for format in (*options.format, "mp4")
        }
        self._segment_store = target.get_raw_recording(self.name)
        self._segment_store.path.mkdir(exist_ok=True)
        self._results, self._is_unedited = results, is_unedited
        timestamp_label = (
            info.commit[:7] if options.watermark is True else options.watermark or None
        )
        self._style = RenderStyle(
            options.fps, options.trim, options.speed, options.overlays, timestamp_label
        )
        self._append_lock = threading.Lock()
        self._start_video(self._segment_store.list_encoded_segments(), None)

    def _start_video(
        self, stored_segments: list[tuple[float, Path]], size: tuple[int, int] | None
    ) -> None:
        self.metadata = SegmentMetadata()
        self.duration_s = 0.0
        #: The source time up to which segments have been encoded and appended.
        self.rendered_until = 0.0
        self._containers: dict[str, Container] = {}
        self._size = size
        self._appended_count = 0
        self._unappended: dict[int, tuple[float, Path]] = {}
        for stale_path in set(self._segment_store.path.glob("*.piece")) - {
            path for _, path in stored_segments
        }:
            stale_path.unlink()
        for index, (source_end_t, path) in enumerate(stored_segments):
            self._append_segment(index, source_end_t, path)
        start_t, video_t = self.rendered_until, self.duration_s
        self.timeline_input = TimelineInput(self._results)
        records, markers = (
            self.timeline_input.iter_records(RecordStream(self.raw_recording, start_t, self.masks)),
            self.timeline_input.iter_markers(
                AttemptMarkerReader(self._results, self.step_resolver)
            ),
        )
        timeline = (
            iter_unedited_frames(records, start_t, video_t)
            if self._is_unedited
            else build_video_timeline(records, self._style, start_t, video_t, markers)
        )
        self.planner = SegmentPlanner(
            iter(()) if self.metadata.stop_info else timeline,
            self.options,
            len(stored_segments),
            self._size,
        )

    def plan_segments(self) -> None:
        """Plan up to the recording's next tick. A much larger frame restarts the video at its size."""
        self.timeline_input.is_starved = False
        self.planner.advance_to_tick()
        size, self.planner.required_size = self.planner.required_size, None
        spans, raw_segments = (
            self.metadata.spans,
            self.raw_recording.list_segments() if size else [],
        )
        # The start of the raw recording may have been deleted to free space.
        if raw_segments and (not spans or raw_segments[0][0] <= spans[0].source_t):
            for container in self._containers.values():
                container.close()
            self._start_video([], size)

    def render_segment(self, planner: SegmentPlanner, plan: SegmentPlan) -> RenderJob:
        """Encode and store `plan`. The job stops if the video is restarted with another planner."""
        if planner is not self.planner:
            return
        assert planner.size
        canvas = Canvas(planner.size)
        first = plan.output_frames[0]
        # A source that sends whole JPEGs shows page changes more often than scrolling.
        encoder = OutputFrameEncoder(
            self.open_playback(first),
            canvas,
            self.options,
            self.video_paths,
            expects_page_changes=first.frame.is_raw_jpeg,
        )
        while plan.encoded_count < len(plan.output_frames) or plan.video_end_t is None:
            if has_frame := plan.encoded_count < len(plan.output_frames):
                encoder.encode_frame(plan.output_frames[plan.encoded_count])
                plan.encoded_count += 1
            yield has_frame
            if planner is not self.planner:
                return
        if plan.metadata.stop_info and not self.has_failure_poster:
            save_png(canvas, self.poster_path)
        chunks = encoder.close()
        plan.metadata.frame_times = [
            FrameTime.from_output_frame(frame) for frame in plan.output_frames
        ]
        path = self._segment_store.get_encoded_segment_path(plan.index, plan.source_end_t)
        write_atomically(
            path,
            msgspec.msgpack.encode(
                EncodedSegment(canvas.size, plan.video_end_t, plan.metadata, chunks)
            ),
        )
        self._append_segment(plan.index, plan.source_end_t, path)

    def open_playback(self, first: OutputFrame) -> Playback:
        return Playback(self.raw_recording, first.frame.t + _SEGMENT_NAME_PRECISION_S, self.masks)

    def to_video_time(self, source_t: float) -> float:
        return round(to_video_time(self.metadata.spans, self.speed, self.duration_s, source_t), 3)

    def close(self, chapters: Sequence[Chapter]) -> None:
        for container in self._containers.values():
            container.close(chapters)

    def _append_segment(self, index: int, source_end_t: float, path: Path) -> None:
        """Append the segment at `path` once its predecessors are in, so that little is left for the
        end.
        """
        with self._append_lock:
            self._unappended[index] = source_end_t, path
            while self._appended_count in self._unappended:
                self.rendered_until, path = self._unappended.pop(self._appended_count)
                segment = segments.decode_segment(path.read_bytes())
                self._size, self.duration_s = segment.size, segment.video_end_t
                self.metadata.append_metadata(segment.metadata)
                for format, chunks in segment.chunks.items():
                    if format not in self._containers:
                        self._containers[format] = open_container(
                            self.video_paths[format], segment.size
                        )
                    self._containers[format].append_chunks(
                        chunks, round(segment.video_end_t * 1000)
                    )
                self._appended_count += 1
