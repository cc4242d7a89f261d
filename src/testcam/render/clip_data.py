"""Loads what one attempt's clip shows: its paced frames, and the highlight of its failure."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from testcam.geometry import Box, compute_bounding_box
from testcam.render.clip_records import NoClipError, NoClipReason, read_clip_records
from testcam.render.main_video import MainVideo
from testcam.results.attempt import Attempt
from testcam.results.causes import CauseFingerprint
from testcam.results.explanation import is_element_failure
from testcam.results.steps import AttemptResult
from testcam.storage.changes import find_bounding_boxes
from testcam.storage.playback import Playback
from testcam.storage.record_stream import RecordStream
from testcam.storage.records import Frame
from testcam.timeline.clip import ClipTimeline, build_clip_timeline, get_clip_start
from testcam.timeline.failure_highlight import OUTLINE_DELAY_S, build_failure_highlight
from testcam.timeline.output_frames import OutputFrame, RenderStyle

_FINAL_HOLD_S = 2.0
_MAX_DRAWN_CAUSES = 3
_MIN_CROP_WIDTH, _MIN_CROP_HEIGHT = 480, 270
#: Of 255, and above JPEG's noise.
_MIN_VISIBLE_DIFFERENCE = 32


@dataclass
class ClipData:
    result: AttemptResult
    timeline: ClipTimeline
    #: The part of the screen that is in use.
    crop: Box


def load_clip_data(
    video: MainVideo, attempt: Attempt, common_fingerprints: Collection[CauseFingerprint] = ()
) -> ClipData:
    """Load the clip of `attempt`. Causes in `common_fingerprints` are not drawn.

    Raises `NoClipError` if the recording of `video` has no frame of it, or only a wrong one.
    """
    result, options = video.step_resolver.resolve_attempt(attempt), video.options
    start_t = get_clip_start(result)
    stream = RecordStream(video.raw_recording, start_t, video.masks)
    records = list(read_clip_records(stream, start_t, result.end_t))
    ranked = result.rank_causes(common_fingerprints) if attempt.failed_t is not None else []
    # A dialog is drawn as a popup instead.
    causes = [entry for entry in ranked if not entry.is_common and entry.cause.kind != "dialog"]
    style = RenderStyle(
        options.fps,
        speed=options.speed,
        has_overlays=options.overlays,
        final_hold_s=_FINAL_HOLD_S,
        has_smooth_motion=True,
    )
    timeline = build_clip_timeline(records, result, causes[:_MAX_DRAWN_CAUSES], style)
    # A frame from before the start that is then cleared belongs to the previous test.
    frames = [record for record in records if isinstance(record, Frame)]
    has_own_frame = any(f.content_box and (f.t >= start_t or f is frames[-1]) for f in frames)
    if not (timeline.output_frames and has_own_frame):
        raise NoClipError(NoClipReason.NO_CONTENT)
    crop = compute_crop(timeline.output_frames)
    if result.failure_target and options.overlays and is_element_failure(attempt, result):
        outline_t = timeline.end_video_t + OUTLINE_DELAY_S
        kept = [frame for frame in timeline.output_frames if frame.video_t <= outline_t]
        last = kept[-1]._replace(video_t=outline_t)
        screen = Box(0, 0, last.frame.width, last.frame.height)
        view = crop.intersect_with(screen) or screen
        changed_box = _find_last_effect(video, result, last.frame)
        highlight = build_failure_highlight(last, result.failure_target, view, changed_box)
        timeline.output_frames = kept + highlight
    if attempt.is_failure_time_unknown:
        timeline.set_final_caption("End of the test. It may have failed earlier")
    return ClipData(result, timeline, crop)


def compute_crop(output_frames: list[OutputFrame]) -> Box:
    """Return the part of the screen that `output_frames` use, enlarged to a minimum size."""
    frames = [output_frame.frame for output_frame in output_frames]
    width, height = max(frame.width for frame in frames), max(frame.height for frame in frames)
    content_boxes = [frame.content_box for frame in frames if frame.content_box]
    used = compute_bounding_box(content_boxes or [Box(0, 0, width, height)])
    w, h = min(width, max(used.w, _MIN_CROP_WIDTH)), min(height, max(used.h, _MIN_CROP_HEIGHT))
    x, y = used.x - (w - used.w) // 2, used.y - (h - used.h) // 2
    return Box(max(0, min(x, width - w)), max(0, min(y, height - h)), w, h)


def _find_last_effect(video: MainVideo, result: AttemptResult, final_frame: Frame) -> Box | None:
    """Return the box around what changed from the last step with input to `final_frame`."""
    step = next((step for step in reversed(result.steps) if step.inputs), None)
    if not step or step.initial_frame_t is None:
        return None
    playback = Playback(video.raw_recording, step.initial_frame_t, video.masks)
    playback.advance_to(step.initial_frame_t)
    if playback.pixels.shape[:2] != (final_frame.height, final_frame.width):
        return None
    before = playback.pixels[::2, ::2, :3].astype(np.int16)
    playback.advance_to(final_frame.t)
    distance = np.abs(before - playback.pixels[::2, ::2, :3]).max(axis=2)
    boxes = find_bounding_boxes(distance > _MIN_VISIBLE_DIFFERENCE)
    return compute_bounding_box(boxes).scale_by(2) if boxes else None
