"""The timeline of a clip: the order of its frames, its captions and its pointer layers."""

import random

import pytest
from recording_builder import RecordingBuilder

from testcam.geometry import Box
from testcam.results.attempt import Attempt
from testcam.results.attempts import AttemptTracker
from testcam.results.step_resolver import StepResolver
from testcam.storage.journal import StepEvent
from testcam.storage.record_file import append_record
from testcam.storage.records import Frame, PageChange, PointerEvent, RecordingEnd, Tick
from testcam.timeline.clip import build_clip_timeline
from testcam.timeline.layers import Cursor, Ripple, StepBar
from testcam.timeline.output_frames import RenderStyle

SIZE = 1280, 720


def build_timeline(tmp_path, records, steps, start_t=0.0, end_t=3.0):
    """Store `records` and the runner's `steps` as one failed attempt, and pace its clip."""
    builder = RecordingBuilder(tmp_path)
    ticks = [Tick(n / 4) for n in range(1, int(end_t * 4) + 1)]
    records = sorted([*records, *ticks], key=lambda record: record.t)
    records += [Tick(end_t), RecordingEnd(end_t, "finished")]
    with builder.raw_recording.get_segment_path(0).open("ab") as file:
        for record in records:
            append_record(file.fileno(), record)
    attempt = Attempt("t", 1, start_t, end_t, "failed", failed_t=end_t)
    for t, title in steps:
        attempt.details.add_detail(StepEvent(t, title, "runner"))
    result = StepResolver(builder.raw_recording, (), AttemptTracker()).resolve_attempt(attempt)
    style = RenderStyle(final_hold_s=2, has_smooth_motion=True)
    return build_clip_timeline(records, result, [], style)


def make_frame(t, has_content=True):
    content = Box(0, 0, *SIZE) if has_content else None
    return Frame(t, *SIZE, content, (content,) if content else ())


def test_steps_before_the_first_frame_keep_their_captions(tmp_path):
    """The previous test's page was closed, and this test's first frame arrived late."""
    records = [make_frame(0.1), make_frame(0.9, has_content=False), make_frame(2.5)]
    timeline = build_timeline(tmp_path, records, [(1.1, "Go"), (1.3, "Fill")], start_t=1)
    assert list(timeline.step_times) == [1, 2]


def test_click_before_the_first_frame_of_a_page_is_not_drawn_on_the_previous_page(tmp_path):
    click = [PointerEvent(1.2, "down", 9, 9), PointerEvent(1.21, "up", 9, 9)]
    records = [make_frame(0.1), PageChange(1), *click, make_frame(1.6)]
    output_frames = build_timeline(tmp_path, records, [(0.2, "Go"), (1.1, "Click")]).output_frames
    previous_page_layers = [
        layer
        for output_frame in output_frames
        if output_frame.frame.t < 1
        for layer in output_frame.layers
    ]
    assert {layer.text for layer in previous_page_layers if isinstance(layer, StepBar)} <= {
        "",
        "Go",
    }
    assert not any(isinstance(layer, Ripple) for layer in previous_page_layers)
    assert "Click" in [
        layer.text for layer in output_frames[-1].layers if isinstance(layer, StepBar)
    ]


@pytest.mark.parametrize("seed", range(40))
def test_property_frames_are_held_in_order_and_the_cursor_arrives_before_the_ripple(tmp_path, seed):
    rng, screen = random.Random(seed), Box(0, 0, *SIZE)
    t, records, steps, click_positions = 0.0, [Frame(0, *SIZE, screen, (screen,))], [], []
    for index in range(rng.randrange(1, 8)):
        steps.append(StepEvent(t := t + rng.choice([0.001, 0.03, 0.7]), f"{index}", "runner"))
        if rng.random() < 0.6:
            click_positions.append(position := (100 * index + 50, rng.randrange(700)))
            t += rng.choice([0.004, 0.05, 0.6])
            records += [
                PointerEvent(t, "down", *position),
                PointerEvent(t := t + 0.001, "up", *position),
            ]
        for _ in range(rng.randrange(3)):
            records.append(Frame(t := t + rng.uniform(0.014, 0.2), *SIZE, screen, (screen,)))
    step_titles = [(step.t, step.title) for step in steps]
    output_frames = build_timeline(tmp_path, records, step_titles, end_t=t + 0.01).output_frames
    frame_times = [output_frame.frame.t for output_frame in output_frames]
    assert frame_times == sorted(frame_times) and frame_times[-1] == max(
        record.t for record in records if isinstance(record, Frame)
    )
    captions = [
        next(layer.text for layer in output_frame.layers if isinstance(layer, StepBar))
        for output_frame in output_frames
    ]
    assert list(dict.fromkeys(filter(None, captions))) == [step.title for step in steps]
    for index, (output_frame, caption) in enumerate(
        zip(output_frames[:-1], captions, strict=False)
    ):
        if caption and captions[index + 1] != caption:
            held_frames = [
                candidate
                for candidate, candidate_caption in zip(output_frames, captions, strict=True)
                if (candidate.frame, candidate_caption) == (output_frame.frame, caption)
            ]
            assert output_frames[index + 1].video_t - held_frames[0].video_t >= 0.5
    for position in click_positions:
        cursor_video_t, ripple_video_t = (
            next(
                candidate.video_t
                for candidate in output_frames
                if any(
                    isinstance(layer, layer_type) and layer.position == position
                    for layer in candidate.layers
                )
            )
            for layer_type in (Cursor, Ripple)
        )
        assert cursor_video_t < ripple_video_t
