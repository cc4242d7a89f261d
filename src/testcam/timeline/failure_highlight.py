"""Builds the end of a clip, which outlines the failing element and zooms in if it is small."""

from msgspec.structs import replace

from testcam.geometry import Box, compute_bounding_box
from testcam.storage.records import FailureTarget
from testcam.timeline.layers import CauseList, Layer, Outline, Popup, StepBar, Zoom
from testcam.timeline.output_frames import OutputFrame

#: How long the final frame shows before the outline appears, and then before the zoom starts.
OUTLINE_DELAY_S, _ZOOM_DELAY_S = 0.5, 0.4
_ZOOM_S, _ZOOM_FPS = 0.7, 20
_FINAL_HOLD_S = 1.5
#: A view this wide shows text at about three quarters of its size on a phone.
_READABLE_WIDTH_PX = 520
_MIN_ZOOM, _MAX_ZOOM = 1.3, 2.5
_MARGIN_PX = 40
#: A change of more than this ratio of the view is a new page, which the zoom need not include.
_MAX_CONTEXT_RATIO = 0.5


def build_failure_highlight(
    last: OutputFrame, failure_target: FailureTarget, view: Box, changed_box: Box | None
) -> list[OutputFrame]:
    """Return the frames that follow `last` and outline `failure_target`.

    `view` is the part of the screen that the clip shows, and `changed_box` is the effect of the
    last action. The screen no longer changes, so the zoom hides nothing. No pointer is drawn.
    """
    if not failure_target.boxes:
        return _build_off_screen_frames(last)
    outlines: list[Layer] = [Outline(box, is_occluder=False) for box in failure_target.boxes]
    target_box = compute_bounding_box(failure_target.boxes)
    if failure_target.occluder_box:
        outlines.insert(0, Outline(failure_target.occluder_box, is_occluder=True))
    context_boxes = [
        box
        for box in (failure_target.occluder_box, changed_box)
        if box and box.area < view.area * _MAX_CONTEXT_RATIO
    ]
    has_popup = any(isinstance(layer, Popup) for layer in last.layers)
    zoomed_view = (
        None
        if has_popup
        else _compute_zoomed_view(compute_bounding_box([target_box, *context_boxes]), view)
    )
    final_view = zoomed_view or view
    is_target_low = target_box.y + target_box.h / 2 > final_view.y + final_view.h * 0.6
    kept_layers = [
        replace(layer, is_at_top=is_target_low) if isinstance(layer, CauseList) else layer
        for layer in last.layers
        if isinstance(layer, StepBar | CauseList | Popup)
    ]
    frames = [last._replace(video_t=last.video_t + 1 / _ZOOM_FPS, layers=(*outlines, *kept_layers))]
    video_t = frames[0].video_t + _ZOOM_DELAY_S
    zoom_frame_count = round(_ZOOM_S * _ZOOM_FPS) if zoomed_view else 0
    for index in range(1, zoom_frame_count + 1):
        progress, video_t = index / zoom_frame_count, video_t + 1 / _ZOOM_FPS
        zoom = Zoom(_interpolate_box(view, final_view, progress * progress * (3 - 2 * progress)))
        frames.append(last._replace(video_t=video_t, layers=(zoom, *outlines, *kept_layers)))
    return frames + [
        frames[-1]._replace(video_t=video_t + _FINAL_HOLD_S * fraction) for fraction in (0.5, 1)
    ]


def _build_off_screen_frames(last: OutputFrame) -> list[OutputFrame]:
    causes = [line for layer in last.layers if isinstance(layer, CauseList) for line in layer.lines]
    other_layers = [layer for layer in last.layers if not isinstance(layer, CauseList)]
    layers = (*other_layers, CauseList((*causes, "The element is scrolled out of sight")))
    return [
        last._replace(video_t=last.video_t + delay_s, layers=layers)
        for delay_s in (0.05, 1, _FINAL_HOLD_S)
    ]


def _compute_zoomed_view(subject: Box, view: Box) -> Box | None:
    """Return the part of `view` that magnifies `subject`, or None if that would gain too little."""
    subject = subject.expand_by(_MARGIN_PX)
    zoom = min(view.w / max(subject.w, _READABLE_WIDTH_PX), view.h / subject.h, _MAX_ZOOM)
    if zoom < _MIN_ZOOM:
        return None
    w, h = round(view.w / zoom), round(view.h / zoom)
    x, y = subject.x + (subject.w - w) // 2, subject.y + (subject.h - h) // 2
    return Box(max(view.x, min(x, view.right - w)), max(view.y, min(y, view.bottom - h)), w, h)


def _interpolate_box(start: Box, end: Box, progress: float) -> Box:
    return Box(*(round(a + (b - a) * progress) for a, b in zip(start, end, strict=True)))
