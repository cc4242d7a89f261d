"""Finding the first step at which two runs differ, from raw recordings that are not rendered."""

import json
import random

import pytest
from drawn_app import STATUS_BOX, AppRecordingBuilder

from testcam.comparison.baseline.index import DIGEST_SCHEME
from testcam.comparison.frames import build_comparison
from testcam.comparison.snapshot_extractor import SnapshotExtractor
from testcam.comparison.snapshots import list_actions
from testcam.geometry import Box
from testcam.results.attempt import Attempt
from testcam.results.attempts import AttemptTracker
from testcam.results.run_results import RunResults
from testcam.results.step_resolver import StepResolver
from testcam.storage.journal import StepEvent, open_journal_reader
from testcam.storage.records import PointerEvent

BUTTON_POSITION = 100, 250


@pytest.fixture
def find_difference(tmp_path):
    """Return a function that records a passing and a failing scenario, and compares them.

    A scenario is a function that adds steps and screens to a builder. The result is the title of
    the first step that differs and the outlined boxes, or None.
    """

    def record_and_extract(scenario, status, source):
        builder = AppRecordingBuilder(tmp_path).advance_time(0.1).add_mark("start", "test")
        builder.raw_recording.header_file.write_text(json.dumps({"source": source, "name": source}))
        scenario(builder)
        builder.add_mark("end", "test", status).end_run()
        run_results = RunResults(builder.run_directory)
        run_results.finalize_results(builder.t)
        attempt = run_results.attempts.all_attempts[0]
        result = StepResolver(builder.raw_recording, (), run_results.attempts).resolve_attempt(
            attempt
        )
        snapshots = SnapshotExtractor(builder.raw_recording, ()).extract_snapshots(
            result, list_actions(result), DIGEST_SCHEME, with_intermediate_frames=status == "failed"
        )
        return attempt, result, snapshots

    def find_difference(passing_scenario, failing_scenario, source="browser"):
        comparison = build_comparison(
            *record_and_extract(failing_scenario, "failed", source),
            record_and_extract(passing_scenario, "passed", source)[2],
            [],
        )
        return comparison.difference and (
            comparison.steps[comparison.difference.pair_index].title,
            comparison.difference.boxes,
        )

    return find_difference


def make_click_scenario(*screens, step_duration_s=0.08, final_wait_s=0.08, titles="ABCDEF"):
    """Return a scenario with one click step for each of `screens`.

    Each is a dict of arguments for `add_screen`, or None for a step that draws nothing.
    """

    def run_scenario(builder):
        for title, screen_options in zip(titles, screens, strict=False):
            builder.add_step(f"Click {title}", BUTTON_POSITION)
            (
                builder if screen_options is None else builder.add_screen(**screen_options)
            ).advance_time(step_duration_s)
        builder.advance_time(final_wait_s)

    return run_scenario


def test_missing_result_is_outlined_at_its_step(find_difference):
    passing_scenario = make_click_scenario({}, {"status": "Open"}, {"status": "Paid"})
    step, (box,) = find_difference(
        passing_scenario, make_click_scenario({}, {"status": "Open"}, None, final_wait_s=2)
    )
    assert step == "Click C" and Box(*STATUS_BOX).expand_by(4).contains_box(box)


def test_text_updated_in_only_one_run_differs_at_the_first_step(find_difference):
    def make_total_scenario(screen_after_click):
        return lambda builder: (
            builder.add_screen(status="1 of 16.00").advance_time(0.1)
            and make_click_scenario(screen_after_click)(builder)
        )

    difference = find_difference(
        make_total_scenario({"status": "2 of 16.08"}), make_total_scenario(None)
    )
    assert difference[0] == "Click A"


def test_steps_are_aligned_regardless_of_their_times(find_difference):
    screens = [{"patch": color} for color in ("red", "green", "blue")]
    failing_scenario = make_click_scenario(*screens, {"patch": "yellow"}, step_duration_s=1.1)
    difference = find_difference(
        make_click_scenario(*screens, {"patch": "purple"}), failing_scenario
    )
    assert difference[0] == "Click D"


def test_moved_button_differs_at_its_first_step_and_is_outlined_at_both_positions(find_difference):
    def make_scenario(button):
        screens_with_button = [{"button": button, "status": status} for status in ("One", "Two")]
        return make_click_scenario({}, *screens_with_button, {"dialog": 1.0, "button": (200, 200)})

    step, boxes = find_difference(make_scenario((60, 300)), make_scenario((500, 300)))
    assert (step, sorted(round(box.x, -1) for box in boxes)) == ("Click B", [60, 500])


def test_moved_button_that_changes_again_still_differs_at_its_first_step(find_difference):
    def make_scenario(x, status):
        return make_click_scenario(
            {}, {"button": (x, 300)}, {"button": (x + 8, 306), "status": status}, final_wait_s=1
        )

    assert find_difference(make_scenario(60, "Paid"), make_scenario(500, ""))[0] == "Click B"


def test_dialog_that_does_not_close_differs(find_difference):
    difference = find_difference(
        make_click_scenario({}, {"dialog": 1.0}, {}),
        make_click_scenario({}, {"dialog": 1.0}, None),
    )
    assert difference[0] == "Click C"


def test_content_only_in_the_failure_differs_only_if_the_pass_was_captured_long_enough(
    find_difference,
):
    failing_scenario = make_click_scenario({}, {"patch": "red"}, final_wait_s=2)
    difference = find_difference(
        make_click_scenario({}, None, final_wait_s=0.6), failing_scenario, "x11"
    )
    assert difference[0] == "Click B"
    difference = find_difference(
        make_click_scenario({}, None, None, step_duration_s=0.6), failing_scenario
    )
    assert difference[0] == "Click B"
    # The passing run may have drawn the same content just before its window or page closed.
    assert find_difference(make_click_scenario({}, None), failing_scenario, "x11") is None
    assert find_difference(make_click_scenario({}, None, final_wait_s=2), failing_scenario) is None


def test_failed_click_without_input_attributes_the_difference_to_the_previous_step(find_difference):
    def run_failing_scenario(builder):
        builder.add_step("Click A", BUTTON_POSITION).advance_time(0.05)
        builder.journal.add_entry(StepEvent(builder.t, "Click B", "runner", has_failed=True))
        builder.advance_time(0.05).add_screen(button=(500, 300)).advance_time(2)

    difference = find_difference(make_click_scenario({}, {"dialog": 1.0}), run_failing_scenario)
    assert difference[0] == "Click A"


def test_pointer_move_alone_does_not_count_as_step_input(tmp_path):
    builder = AppRecordingBuilder(tmp_path).add_screen().add_step("Go to /").advance_time(0.1)
    builder.add_input(PointerEvent, "move", 0, 0).advance_time(1).add_step(
        "Click A", BUTTON_POSITION
    ).end_run()
    attempt = Attempt("test", 1, 0.0, builder.t)
    for entry, _ in open_journal_reader(builder.run_directory).read():
        if isinstance(entry, StepEvent):
            attempt.details.add_detail(entry)
    resolver = StepResolver(builder.raw_recording, (), AttemptTracker())
    actions = list_actions(resolver.resolve_attempt(attempt))
    assert [action.has_input for action in actions] == [False, True]


@pytest.mark.parametrize(
    ("passing_screens", "failing_screens"),
    [
        ([{"clock": "09:15"}, None], [{"clock": "23:48"}, None]),
        ([{"clock": "09:15:01"}, {"clock": "09:15:02"}], [{"clock": "17:40:01"}, None]),
        ([{}, {"status": "Order 1117"}], [{}, {"status": "Order 8046"}]),
        ([{}, {"caret": True}], [{}, None]),
        ([{}, {"patch": "red"}, None], [{}, None, {"patch": "red"}]),
        (
            [{}, {"masked_boxes": (Box(100, 100, 300, 200),)}],
            [{}, {"masked_boxes": (Box(90, 90, 400, 200),)}],
        ),
    ],
    ids=["clock", "ticking clock", "id", "caret", "late frame", "masks"],
)
def test_volatile_content_late_frames_and_masks_are_not_differences(
    find_difference, passing_screens, failing_screens
):
    difference = find_difference(
        make_click_scenario(*passing_screens, step_duration_s=0.6),
        make_click_scenario(*failing_screens, step_duration_s=0.6),
    )
    assert difference is None


def test_pass_that_ended_during_a_fade_does_not_differ(find_difference):
    difference = find_difference(
        make_click_scenario({}, {"dialog": 0.5}),
        make_click_scenario({}, {"dialog": 1.0}, final_wait_s=2),
    )
    assert difference is None


def test_run_whose_capture_started_late_does_not_differ(find_difference):
    def run_late_capture_scenario(builder):
        builder.add_step("Click A").add_step("Click B").advance_time(0.3).add_screen(
            status="Paid in full"
        ).advance_time(2)

    difference = find_difference(
        make_click_scenario({"status": "Open"}, {"status": "Paid in full"}),
        run_late_capture_scenario,
    )
    assert difference is None
    difference = find_difference(
        make_click_scenario({"status": "Open"}, None, step_duration_s=1),
        run_late_capture_scenario,
    )
    assert difference is None


def test_no_difference_is_reported_after_the_step_titles_diverge(find_difference):
    passing_scenario = make_click_scenario(
        {}, {"patch": "red"}, None, titles="AXC", step_duration_s=0.6
    )
    difference = find_difference(
        passing_scenario, make_click_scenario({}, {"patch": "blue"}, None, step_duration_s=0.6)
    )
    assert difference is None


def make_unchanged_app_scenario(seed, final_wait_s):
    """Return a scenario of the same app with random step durations, and late or dropped frames."""
    rng = random.Random(seed)
    clock_offset_s, phase = rng.randrange(86400), rng.randrange(360)
    states = [{}, {"status": "Open"}, {"status": "Open", "dialog": 1.0}, {"status": "Paid"}]

    def run_scenario(builder):
        def add_animated_screen(screen_options):
            clock_s = int(clock_offset_s + builder.t)
            clock = f"{clock_s // 3600:02}:{clock_s // 60 % 60:02}:{clock_s % 60:02}"
            builder.add_screen(
                clock=clock,
                spinner=phase + builder.t * 450,
                caret=builder.t % 1 < 0.5,
                **screen_options,
            )

        for index, (previous_state, state) in enumerate(zip([{}, *states], states, strict=False)):
            builder.add_step(f"Click {'ABCD'[index]}", BUTTON_POSITION)
            paint_t = builder.t + rng.uniform(0, 0.1)
            step_end_t = (
                builder.t + rng.uniform(0.02, 0.3) + (final_wait_s if state is states[-1] else 0)
            )
            while builder.t < step_end_t:
                if rng.random() < 0.8:
                    add_animated_screen(state if builder.t >= paint_t else previous_state)
                builder.advance_time(0.05)
        if final_wait_s:
            add_animated_screen(states[-1])

    return run_scenario


@pytest.mark.parametrize("seed", [*range(19), 106])
def test_property_unchanged_app_with_a_clock_and_a_spinner_has_no_difference(find_difference, seed):
    final_wait_s = 1.2 if seed % 2 else 0.01
    other_seed = seed + (100 if seed % 2 else 1000)
    difference = find_difference(
        make_unchanged_app_scenario(seed, 0),
        make_unchanged_app_scenario(other_seed, final_wait_s),
    )
    assert difference is None
