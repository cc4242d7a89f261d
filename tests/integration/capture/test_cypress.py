"""Cypress cannot be installed from a package, so a page in Chromium raises its events."""

import json
import sys

import numpy as np
import pytest
from marked_pixels import count_color_pixels, count_marker_pixels, iter_stored_frames
from PIL import Image
from support import FIXTURES, CliRunner

pytestmark = pytest.mark.xdist_group("cypress")


@pytest.fixture(scope="module", params=[[], ["--run-project"]], ids=["electron", "chrome"])
def run(request, tmp_path_factory):
    cli_runner = CliRunner(tmp_path_factory.mktemp("cypress"))
    cli_runner.write_file("desk.cy.js", "\ncy.get('#status').should('have.text', 'Saved');\n")
    command = [sys.executable, FIXTURES / "cypress" / "cypress_double.py", *request.param]
    run = cli_runner.run(command, "--keep-take", "--no-overlays")
    assert run.returncode == 0, run.stderr
    return run


def test_each_attempt_is_a_chapter(run):
    assert [(c["title"], c["attempt"], c["status"]) for c in run.chapters] == [
        ("desk.cy.js › desk › opens", 1, "passed"),
        ("desk.cy.js › desk › saves", 1, "failed"),
        ("desk.cy.js › desk › saves", 2, "passed"),
        ("desk.cy.js › desk › is not written", 1, "skipped"),
    ]


def test_a_failure_has_its_steps_its_location_and_its_frame_from_before_the_clean_up(run):
    chapter = run.find_chapter("saves")
    assert [(step["title"], step.get("failed", False)) for step in chapter["steps"]] == [
        ("Go to /desk", False),
        ("Type in #password", False),
        ("Click", False),
        ("Click #save", False),
        ("Expect #status to have text", True),
    ]
    assert (chapter["location"]["file"], chapter["location"]["line"]) == ("desk.cy.js", 2)
    assert chapter["headline"] == 'Expected "Saved" in <p#status>, got "Not ***"'
    with Image.open(run.directory / chapter["still"]) as still:
        assert count_color_pixels(np.asarray(still.convert("RGB")), "blue") > 100_000


def test_a_constructed_click_lands_on_its_element(run):
    (click,) = [event for event in run.recording["events"] if event["kind"] == "click"]
    assert (click["x"], click["y"]) == (280 + 640 / 2, 60 + 440 / 2)
    x, y = click["x"], click["y"]
    assert (
        count_color_pixels(
            run.open_video().get_frame_at(click["t_s"])[y - 10 : y + 10, x - 10 : x + 10], "red"
        )
        == 400
    )


def test_typed_text_is_in_no_file_and_in_no_frame_of_the_command_log(run):
    assert "typing" in [event["kind"] for event in run.recording["events"]]
    files = [path for path in run.directory.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"horse" in path.read_bytes()] == []
    pixel_counts = [
        (count_marker_pixels(frame), count_color_pixels(frame, "mask"))
        for _, frame in iter_stored_frames(run.directory)
    ]
    assert not any(marker_count for marker_count, _ in pixel_counts) and any(
        mask_count for _, mask_count in pixel_counts
    )


def test_the_listener_adds_no_global_and_no_verdict_handler(run):
    report = json.loads(run.stdout)
    assert report["globals"] == []
    assert not {"fail", "uncaught:exception"} & set(report["listened_events"])


def test_only_the_port_that_its_window_names_is_connected_to_even_if_it_opens_late(cli_runner):
    run = cli_runner.run([sys.executable, FIXTURES / "cypress" / "late_port.py", "--run-project"])
    assert run.stdout == "['devtools']\n"
