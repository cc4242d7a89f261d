"""Clips are paced: each step of a fast test is held long enough to be seen."""

import numpy as np
import pytest
from PIL import Image
from recording_builder import RecordingBuilder
from support import COLORS, classify_color

from testcam.geometry import Box
from testcam.storage.journal import CauseEvent, JunitResult, StepEvent
from testcam.storage.records import FailureTarget, KeyEvent, PointerEvent

SIZE = 1280, 720
ELEMENT_ERROR = "Error: expect(locator).toBeVisible() failed\n\nLocator: getByText('Saved')"


def add_click_step(builder, title, color):
    """Add a step named `title` with a click, after which the screen turns `color`."""
    builder.journal.add_entry(StepEvent(builder.t, title, "runner"))
    builder.advance_time(0.02).add_input(PointerEvent, "down", 300, 200).add_input(
        PointerEvent, "up", 300, 200
    )
    return builder.advance_time(0.02).add_frame(color).advance_time(0.02)


def record_click_steps(directory, colors, **options):
    """Return a builder with an unfinished test "t" that has one click step for each of `colors`."""
    builder = (
        RecordingBuilder(directory, **options)
        .add_mark("start", "t")
        .add_frame("white")
        .advance_time(0.01)
    )
    for index, color in enumerate(colors):
        add_click_step(builder, f"Step {index}", color)
    return builder


def fail_and_render(builder, message="no"):
    """Fail the test "t" with `message`, render the run, and return `(run, chapter)`."""
    run = (
        builder.advance_time(0.01)
        .add_mark("end", "t", "failed", message)
        .advance_time(0.6)
        .render_run(1)
    )
    return run, run.find_chapter("t")


def test_step_results_are_held_in_the_clip_and_preview_but_not_in_the_main_video(tmp_path):
    colors = ["red", "green", "blue", "yellow"]
    run, chapter = fail_and_render(record_click_steps(tmp_path, colors))
    color_durations = run.open_video(chapter["clip"]).get_color_durations(30, -120)
    assert [name for name, _ in color_durations] == ["white", *colors]
    assert min(duration_s for _, duration_s in color_durations[1:]) >= 0.5
    assert max(duration_s for _, duration_s in run.open_video().get_color_durations()[:-1]) < 0.11
    with Image.open(run.directory / chapter["preview"]) as preview:
        preview_colors = set()
        for index in range(preview.n_frames):
            preview.seek(index)
            preview_colors.add(
                classify_color(preview.convert("RGB").getpixel((30, preview.height - 120)))
            )
    assert preview_colors >= set(colors)
    step_end_times = [next_step["clip_s"] - 0.05 for next_step in chapter["steps"][1:]]
    assert [
        classify_color(run.open_video(chapter["clip"]).get_frame_at(t)[-120, 30])
        for t in step_end_times
    ] == colors[:-1]


def test_step_without_a_change_does_not_show_the_next_step_result(tmp_path):
    builder = (
        RecordingBuilder(tmp_path).add_mark("start", "t").add_frame("white").advance_time(0.01)
    )
    for title, color in (("Press Tab", None), ("Press Enter", "red"), ("Press Escape", "blue")):
        builder.journal.add_entry(StepEvent(builder.t, title, "runner"))
        builder.advance_time(0.01).add_input(KeyEvent, title.split()[1]).advance_time(0.03)
        (builder.add_frame(color) if color else builder).advance_time(0.02)
    run, chapter = fail_and_render(builder)
    step_end_times = [next_step["clip_s"] - 0.05 for next_step in chapter["steps"][1:]]
    assert [
        classify_color(run.open_video(chapter["clip"]).get_frame_at(t)[-120, 5])
        for t in step_end_times
    ] == [
        "white",
        "red",
    ]


def test_failure_target_outside_the_viewport_gets_a_label(tmp_path):
    def count_label_pixels(*annotation_types):
        builder = record_click_steps(tmp_path, ["white"], size=SIZE)
        for annotation_type in annotation_types:
            builder.writer.write_annotation(annotation_type(builder.t, ()))
        run, chapter = fail_and_render(builder, ELEMENT_ERROR)
        *_, (_, last_frame) = run.open_video(chapter["clip"]).iter_frames()
        return (last_frame[-120:].max(axis=2) < 90).sum()

    assert count_label_pixels(FailureTarget) > count_label_pixels() + 5000


def test_final_frame_has_a_caption_if_only_a_junit_file_reports_the_failure(tmp_path):
    def count_caption_pixels(builder):
        run = builder.render_run(1)
        still = np.array(Image.open(run.directory / run.find_chapter("t")["still"]).convert("RGB"))
        step_bar = still[-SIZE[1] - 60 : -SIZE[1]]
        return (step_bar.min(axis=2) > 245).sum()

    builder = RecordingBuilder(tmp_path, size=SIZE).add_frame("white").advance_time(1)
    builder.journal.add_entry(JunitResult("t", "", "failed", "no", start_t=0.2, end_t=0.9))
    assert count_caption_pixels(builder) > 2000
    builder = record_click_steps(tmp_path, [], size=SIZE).advance_time(1)
    assert count_caption_pixels(builder.add_mark("end", "t", "failed", "no")) == 0


def test_clip_contains_the_last_steps_that_fit_its_maximum_duration(tmp_path):
    run, chapter = fail_and_render(record_click_steps(tmp_path, ["red", "blue"] * 150))
    assert 10.5 < run.open_video(chapter["clip"]).duration_s < 12.1
    assert (len(chapter["steps"]), chapter["earlier_steps"]) == (100, 200)
    assert 6 <= sum("clip_s" in step for step in chapter["steps"]) <= 9
    label_region = run.open_video(chapter["clip"]).get_frame_at(0.3)[-240:-190, 100:220]
    assert (label_region.max(axis=2) < 90).sum() > 500, "a label shows the count of omitted steps"


def test_speed_option_scales_clip_duration(tmp_path):
    def measure_clip_duration(speed):
        builder = RecordingBuilder(tmp_path, speed=speed).add_mark("start", "t")
        for color in ["red", "blue"] * 6:
            builder.add_frame(color).advance_time(0.5)
        run, chapter = fail_and_render(builder)
        return run.open_video(chapter["clip"]).duration_s

    assert measure_clip_duration(1) - measure_clip_duration(2) == pytest.approx(3, abs=0.1)


def count_amber_pixels(pixels):
    """Count the pixels that have the color of a cause's label."""
    return (np.abs(pixels - (255, 196, 71)).max(axis=2) < 50).sum()


def test_cause_label_appears_at_its_time_and_a_common_cause_gets_none(tmp_path):
    builder = RecordingBuilder(tmp_path, size=SIZE).add_mark("start", "fine").advance_time(0.1)
    builder.journal.add_entry(CauseEvent(0.05, "console", "Deprecated"))
    builder.add_mark("end", "fine", "passed").advance_time(0.1).add_mark("start", "t").add_frame(
        "white"
    ).advance_time(0.01)
    builder.journal.add_entry(CauseEvent(builder.t, "console", "Deprecated"))
    add_click_step(add_click_step(builder, "One", "blue"), "Two", "green")
    builder.journal.add_entry(CauseEvent(builder.t, "request", "503 /api"))
    run, chapter = fail_and_render(builder.advance_time(0.4))
    request_cause, common_cause = chapter["causes"]
    assert (request_cause["text"], request_cause["before_s"], common_cause["common"]) == (
        "503 /api",
        0.41,
        True,
    )
    clip = run.open_video(chapter["clip"])
    assert (
        count_amber_pixels(clip.get_frame_at(request_cause["clip_s"] - 0.1))
        == 0
        < count_amber_pixels(clip.get_frame_at(request_cause["clip_s"] + 0.1))
    )


@pytest.mark.parametrize("message", [ELEMENT_ERROR, "1 is not 2"])
def test_final_frame_zooms_to_the_element_only_if_the_error_refers_to_it(tmp_path, message):
    builder, element = record_click_steps(tmp_path, ["white"], size=SIZE), Box(900, 500, 60, 20)
    builder.add_frame("blue", element).advance_time(0.1).add_frame(
        "green", Box(700, 450, 20, 20)
    ).advance_time(0.1)
    builder.writer.write_annotation(FailureTarget(builder.t, (element,)))
    run, chapter = fail_and_render(builder, message)
    last_frame = run.open_video(chapter["clip"]).get_last_frame()[-720:]

    def count_color_pixels(color):
        return (np.abs(last_frame - color).max(axis=2) < 60).sum()

    if message == ELEMENT_ERROR:
        assert (
            count_color_pixels(COLORS["blue"]) > 4 * element.area
            and count_color_pixels((255, 84, 56)) > 1000
        )
        assert count_color_pixels(COLORS["green"]) > 4 * 300, (
            "the last changed region stays in view"
        )
    else:
        assert (
            count_color_pixels(COLORS["blue"]) <= element.area
            and count_color_pixels((255, 84, 56)) == 0
        )


def test_steps_are_derived_from_input_if_the_runner_reports_none(tmp_path):
    builder = RecordingBuilder(tmp_path).add_mark("start", "t").add_frame("white").advance_time(0.1)
    builder.add_input(PointerEvent, "down", 9, 9).add_input(PointerEvent, "up", 9, 9).advance_time(
        0.02
    ).add_frame("red").advance_time(0.02)
    run, chapter = fail_and_render(
        builder.add_input(KeyEvent, "Ctrl+S").advance_time(0.02).add_frame("blue")
    )
    assert [step["title"] for step in chapter["steps"]] == ["Click", "Press Ctrl+S"]
    assert dict(run.open_video(chapter["clip"]).get_color_durations(200, -100))["red"] >= 0.5


def test_preview_of_a_passing_run_is_paced(tmp_path):
    builder = (
        record_click_steps(tmp_path, ["red", "blue"]).add_mark("end", "t", "passed").advance_time(1)
    )
    run = builder.render_run()
    with Image.open(run.directory / run.recording["preview"]) as preview:
        red_duration_ms = 0
        for index in range(preview.n_frames):
            preview.seek(index)
            pixel = preview.convert("RGB").getpixel((30, preview.height - 30))
            red_duration_ms += preview.info["duration"] * (classify_color(pixel) == "red")
    assert red_duration_ms >= 500


def test_retries_do_not_count_toward_the_clip_limit(tmp_path):
    builder = RecordingBuilder(tmp_path, size=(64, 48))
    for index in range(12):
        for attempt, color in ((1, "red"), (2, "blue")):
            builder.add_mark("start", f"t{index}", attempt_number=attempt).add_frame(
                color
            ).advance_time(0.05)
            builder.add_mark("end", f"t{index}", "failed")
    assert all("clip" in chapter for chapter in builder.advance_time(1).render_run(1).chapters)
