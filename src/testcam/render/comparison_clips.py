"""Writes the clip of a failure beside a pass, with its still and its preview."""

import math
from pathlib import Path

from testcam.comparison.frames import Comparison, ComparisonFrame, build_comparison_frames
from testcam.comparison.snapshots import Snapshot
from testcam.geometry import Box
from testcam.manifest import Step, Versus
from testcam.options.table import Options
from testcam.render.clip_data import compute_crop
from testcam.render.clips import list_result_times, write_chunks
from testcam.render.draw.comparison_canvas import (
    ComparisonCanvas,
    ComparisonLabels,
    decode_snapshot,
)
from testcam.render.draw.outline_margin import expand_to_whitespace
from testcam.render.draw.stills import save_png
from testcam.render.encode.encoders import open_encoder
from testcam.render.main_video import RenderJob
from testcam.results.steps import StepResult
from testcam.storage.records import Frame
from testcam.timeline.layers import StepBar
from testcam.timeline.output_frames import MAX_FRAME_DURATION_S, OutputFrame

#: The preview has the last step's press and result, and the final frame.
_PREVIEW_FRAME_COUNT = 3
_MIN_PREVIEW_FRAME_S = 0.45


def write_comparison(
    versus: Versus,
    comparison: Comparison,
    labels: ComparisonLabels,
    directory: Path,
    options: Options,
) -> RenderJob:
    """Write the files that `versus` names into `directory`, and add their steps to `versus`."""
    crop = _compute_shared_crop([*comparison.failing.snapshots, *comparison.passing.snapshots])
    frames = build_comparison_frames(_add_outline_margins(comparison, options.mask), crop)
    if not options.overlays:
        frames = [*map(_remove_overlays, frames)]
    canvas = ComparisonCanvas(crop, labels, options.overlays, options.mask)
    versus.stacked_from = canvas.stacked_from
    _set_listed_steps(versus, comparison, frames)
    clip = open_encoder("mp4", canvas.canvas, options.fps, options.bitrate)
    preview = open_encoder("webp", canvas.canvas, options.fps, options.bitrate)
    preview_indices = [
        n for n, frame in enumerate(frames) if frame.duration_s >= _MIN_PREVIEW_FRAME_S
    ][-_PREVIEW_FRAME_COUNT:]
    whole_canvas, video_t, preview_t = [Box(0, 0, *canvas.canvas.size)], 0.0, 0.0
    for index, frame in enumerate(frames):
        dirty, repeat_count = (
            canvas.paint_frame(frame),
            math.ceil(frame.duration_s / MAX_FRAME_DURATION_S),
        )
        for repeat in range(repeat_count):
            clip.encode_frame(
                round((video_t + frame.duration_s * repeat / repeat_count) * 1000),
                [] if repeat else dirty,
            )
        video_t += frame.duration_s
        if index in preview_indices:
            preview.encode_frame(round(preview_t * 1000), whole_canvas)
            preview_t += max(frame.duration_s, 1.0)
        yield True
    preview.encode_frame(round(preview_t * 1000), [])
    write_chunks(directory / versus.clip, clip.close(), canvas.canvas.size, video_t)
    write_chunks(directory / versus.preview, preview.close(), canvas.canvas.size, preview_t)
    save_png(canvas.canvas, directory / versus.still)


def _set_listed_steps(
    versus: Versus, comparison: Comparison, frames: list[ComparisonFrame]
) -> None:
    """Set `versus.steps` to one step for each caption in `frames`."""
    captions: dict[StepBar, tuple[float, StepResult | None]] = {}
    video_t = 0.0
    for frame in frames:
        captions.setdefault(frame.step_bar, (video_t, frame.step))
        video_t += frame.duration_s
    versus.steps = [
        Step(bar.text, clip_s=round(start_t, 3), id=step.id if step else 0)
        for bar, (start_t, step) in captions.items()
    ]
    if first_step := frames[0].step:
        versus.earlier_steps = comparison.steps.index(first_step)
    if comparison.difference:
        # The last caption names that step again, over its outlined result.
        versus.step = versus.steps.pop().title
    result_times = list_result_times((step.clip_s or 0 for step in versus.steps), video_t)
    for listed, result_t in zip(versus.steps, result_times, strict=False):
        listed.clip_result_s = result_t


def _add_outline_margins(comparison: Comparison, masks: tuple[Box, ...]) -> Comparison:
    """Widen each difference, so that its outline crosses no content in either run."""
    if not (difference := comparison.difference):
        return comparison
    pair = comparison.pairs[difference.pair_index]
    assert pair.passing
    failing = comparison.failing.snapshots[pair.failing.snapshot_index or 0]
    passing = comparison.passing.snapshots[pair.passing.snapshot_index or 0]
    images = (
        decode_snapshot(failing, ()),
        decode_snapshot(passing, (*masks, *failing.masked_boxes)),
    )
    boxes = [expand_to_whitespace(box, images) for box in difference.boxes]
    return comparison._replace(difference=difference._replace(boxes=boxes))


def _compute_shared_crop(snapshots: list[Snapshot]) -> Box:
    """Return the part of the screen that either run uses. A video's snapshots do not say."""
    has_one_size = len({snapshot.size for snapshot in snapshots}) == 1
    content_boxes = [
        p.content_box if p.content_box.area or has_one_size else Box(0, 0, *p.size)
        for p in snapshots
    ]
    frames = (
        Frame(0, *p.size, b if b.area else None, ())
        for p, b in zip(snapshots, content_boxes, strict=True)
    )
    return compute_crop([OutputFrame(0, 0, frame, ()) for frame in frames])


def _remove_overlays(frame: ComparisonFrame) -> ComparisonFrame:
    failing, passing = (panel._replace(layers=()) for panel in (frame.failing, frame.passing))
    return frame._replace(failing=failing, passing=passing)
