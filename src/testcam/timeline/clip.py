"""Builds the timeline of one attempt's clip: its last steps under captions, with their errors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import UnionType

from msgspec.structs import replace

from testcam import formatting
from testcam.results.causes import RankedCause
from testcam.results.step_boundaries import EPSILON_S
from testcam.results.steps import AttemptResult, StepKind, StepResult
from testcam.storage.journal import PopupEvent
from testcam.storage.records import Frame, InputEvent
from testcam.timeline.cut import cut_timeline
from testcam.timeline.entries import LayerCue, TimelineEntry, sort_and_mark_gaps
from testcam.timeline.layers import CauseList, KeyBadges, Label, Layer, Popup, StepBar
from testcam.timeline.output_frames import OutputFrame, RenderStyle, iter_output_frames
from testcam.timeline.pacing import insert_pauses
from testcam.timeline.periodic_changes import mark_periodic_changes

#: More do not fit in any clip.
_MAX_CLIP_STEPS = 24
#: How far before an attempt's end its clip may start.
_MAX_LOOK_BACK_S = 300.0
_EARLIER_STEPS_LABEL_S = 1.2
#: At equal times, a cue follows a frame and precedes input.
_SORT_ORDER: dict[type, int] = {Frame: 0, LayerCue: 1}


@dataclass
class ClipTimeline:
    output_frames: list[OutputFrame]
    #: When the end of the attempt is reached. Later frames hold it.
    end_video_t: float
    #: By step id: when its caption appears.
    step_times: dict[int, float]
    #: By the time of a cause: when it appears.
    cause_times: dict[float, float]
    #: One for each step, in order. A heading has the time of the step that follows it.
    caption_times: list[float]
    earlier_step_count: int

    def set_final_caption(self, text: str) -> None:
        """Put `text` in the step bar of the frames that hold the end of the attempt."""
        for index, frame in enumerate(self.output_frames):
            if frame.video_t >= self.end_video_t:
                layers = (
                    StepBar(text, elapsed_text=layer.elapsed_text)
                    if isinstance(layer, StepBar)
                    else layer
                    for layer in frame.layers
                )
                self.output_frames[index] = frame._replace(layers=tuple(layers))

    def get_trailing_frames(self, max_duration_s: float) -> list[OutputFrame]:
        """Return the last whole steps that fit in `max_duration_s`, with a label for the rest."""
        earliest_t = self.output_frames[-1].video_t - max_duration_s
        fitting_times = [t for t in self.caption_times if t >= earliest_t > 0]
        first_t = fitting_times[0] if fitting_times else earliest_t
        first_index = sum(frame.video_t < first_t - EPSILON_S for frame in self.output_frames)
        omitted_count = self.earlier_step_count + sum(t < first_t for t in self.caption_times)
        if not fitting_times:
            # The clip starts inside a step, on the frame that is showing then.
            first_index = max(0, first_index - 1)
            if self.caption_times and earliest_t > self.caption_times[0]:
                omitted_count -= 1
        frames = self.output_frames[first_index:]
        if not omitted_count:
            return frames
        label = Label(formatting.format_count(omitted_count, "earlier step"), False, 1.0)
        label_end_t = min(frames[0].video_t + _EARLIER_STEPS_LABEL_S, self.end_video_t)
        return [
            frame._replace(layers=(*_remove_layers(frame.layers, Label), label))
            if frame.video_t < label_end_t
            else frame
            for frame in frames
        ]


def get_clip_start(result: AttemptResult) -> float:
    """Return the earliest time of the raw recording that the clip of `result` can show."""
    has_more_steps = len(result.steps) > _MAX_CLIP_STEPS
    start_t = result.steps[-_MAX_CLIP_STEPS].start_t if has_more_steps else result.start_t
    return max(start_t, result.end_t - _MAX_LOOK_BACK_S)


def build_clip_timeline(
    records: Iterable[TimelineEntry],
    result: AttemptResult,
    causes: Sequence[RankedCause],
    style: RenderStyle,
) -> ClipTimeline:
    """Pace `result`. `records` supply its frames, and end with it. `causes` are those to draw."""
    start_t = get_clip_start(result)
    # Input comes from the steps, which say whose it is.
    entries: list[TimelineEntry] = [
        e for e in sort_and_mark_gaps(records) if not isinstance(e, InputEvent)
    ]
    end = entries.pop()
    steps = [step for step in result.steps[-_MAX_CLIP_STEPS:] if step.start_t >= start_t - 0.01]
    steps = steps or result.steps[-1:]
    first_frame_t = max([start_t, *result.frame_times[:1]])
    display_times = {step.id: step.display_t for step in result.steps}

    def create_cue(t: float, step_id: int | None, cue: LayerCue) -> LayerCue:
        """Return `cue` at `t`, but after the caption of its step and on a frame of the attempt."""
        t = max(t, first_frame_t, display_times.get(step_id or 0, t))
        return replace(cue, t=min(t + EPSILON_S / 2, end.t))

    step_cues = {
        step.id: LayerCue(min(max(step.display_t, first_frame_t), end.t), "step", step_bar)
        for step, step_bar in _iter_step_bars(steps)
    }
    cause_cues = {}
    lines: tuple[str, ...] = ()
    for cause, _, step_id in sorted(causes, key=lambda ranked: ranked.cause.t):
        lines += (cause.text,)
        cause_cues[cause.t] = create_cue(cause.t, step_id, LayerCue(0, "causes", CauseList(lines)))
    entries += (*step_cues.values(), *cause_cues.values())
    entries += (create_cue(p.t, None, _to_popup_cue(p)) for p in result.early_popups)
    entries += result.early_inputs
    for step in result.steps:
        entries += (create_cue(p.t, step.id, _to_popup_cue(p)) for p in step.popups)
        entries += (replace(e, t=min(max(e.t, step.display_t), end.t)) for e in step.inputs)
    entries.append(LayerCue(end.t, "end", None))
    entries.sort(key=lambda entry: (entry.t, _SORT_ORDER.get(type(entry), 2)))

    marked = mark_periodic_changes([*entries, end])
    cut = cut_timeline(marked, should_trim=True, speed=style.speed, start_t=start_t)
    paced = list(insert_pauses(cut))
    cue_times = {id(entry): video_t for video_t, entry in paced if isinstance(entry, LayerCue)}
    step_times = {key: cue_times[id(cue)] for key, cue in step_cues.items() if id(cue) in cue_times}
    cause_times = {t: cue_times[id(cue)] for t, cue in cause_cues.items() if id(cue) in cue_times}
    end_video_t = paced[-1].video_t
    frames = list(iter_output_frames(paced, style))
    if style.has_overlays:
        frames = [_add_clock(frame, result, frame.video_t >= end_video_t) for frame in frames]
    caption_times = _list_caption_times(steps, step_times)
    earlier_step_count = steps[0].id - 1 if steps else 0
    return ClipTimeline(
        frames, end_video_t, step_times, cause_times, caption_times, earlier_step_count
    )


def _iter_step_bars(steps: Sequence[StepResult]) -> Iterator[tuple[StepResult, StepBar]]:
    """Yield each step that gets a caption. A heading is prefixed to the step that follows it."""
    heading = ""
    for step in steps:
        is_heading = step.kind is StepKind.HEADING
        if not is_heading or step is steps[-1]:
            text = f"{heading} › {step.title}" if heading else step.title
            yield step, StepBar(text, f"{step.id}/{steps[-1].id}")
        heading = step.title if is_heading else ""


def _list_caption_times(steps: Sequence[StepResult], step_times: dict[int, float]) -> list[float]:
    times: list[float] = []
    for step in reversed(steps):
        if step.id in step_times:
            times.append(step_times[step.id])
        elif times:
            times.append(times[-1])
    return sorted(times)


def _to_popup_cue(event: PopupEvent) -> LayerCue:
    popup = Popup(event.kind, tuple(event.lines), event.box) if event.kind else None
    return LayerCue(event.t, "popup", popup)


def _add_clock(frame: OutputFrame, result: AttemptResult, is_at_end: bool) -> OutputFrame:
    """Put the elapsed time in the step bar of `frame`. The clock causes no frames of its own."""
    step_bar = next((layer for layer in frame.layers if isinstance(layer, StepBar)), StepBar())
    elapsed_s = max(0.0, min(frame.source_t, result.end_t) - result.start_t)
    text = f"{elapsed_s:.2f} s" if elapsed_s < 9.99 else formatting.format_duration(elapsed_s)
    # A caption already names the key that a badge would show.
    layers = _remove_layers(frame.layers, StepBar | KeyBadges if step_bar.text else StepBar)
    has_failed = is_at_end and result.failed_step is not None
    step_bar = replace(step_bar, elapsed_text=text, has_failed=has_failed)
    return frame._replace(layers=(step_bar, *layers))


def _remove_layers(layers: Iterable[Layer], kinds: type | UnionType) -> list[Layer]:
    return [layer for layer in layers if not isinstance(layer, kinds)]
