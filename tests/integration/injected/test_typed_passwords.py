"""A typed password is masked in the recording wherever a page shows it again."""

import sys

import pytest
from marked_pixels import count_color_pixels, count_marker_pixels, iter_stored_frames
from support import FIXTURES, CliRunner

pytestmark = pytest.mark.xdist_group("typed-passwords")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cli_runner = CliRunner(tmp_path_factory.mktemp("typed-passwords"))
    run = cli_runner.run([sys.executable, FIXTURES / "typed_passwords.py"], "--keep-take")
    assert run.returncode == 0, run.stderr
    return run


@pytest.fixture(scope="module")
def frames(run):
    return [pixels.copy() for _, pixels in iter_stored_frames(run.directory)]


def test_no_frame_shows_it_in_any_page_frame_or_canvas(run, frames):
    assert run.stdout.splitlines() == [
        "walnut-echo-81",
        "You chose walnut-navigation-82 today",
        "walnut-frame-83",
        "You chose walnut-page-84 today",
        "walnut-canvas-85",
    ]
    assert [index for index, pixels in enumerate(frames) if count_marker_pixels(pixels)] == []
    assert any(
        count_color_pixels(pixels, "mask") > 2000 and count_color_pixels(pixels, "green") > 150_000
        for pixels in frames
    )


def test_no_file_contains_it(run):
    paths = [path for path in run.directory.rglob("*") if path.is_file()]
    assert [path.name for path in paths if b"walnut" in path.read_bytes()] == []


def test_a_typed_word_leaves_the_sentences_that_contain_it_visible(frames):
    last_frame = [pixels for pixels in frames if count_color_pixels(pixels, "blue") > 40_000][-1]
    assert count_color_pixels(last_frame, "mask") < 500
