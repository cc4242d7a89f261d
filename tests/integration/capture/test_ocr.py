"""A secret in a desktop app. Its text is magenta and ordinary text is blue."""

import sys
from pathlib import Path

from drawn_text import TOKEN, count_text_pixels, read_stored_frames
from PIL import Image
from support import FIXTURES, find_helper_process, is_alive, wait_until

import testcam
from testcam.storage.directories import RunDirectory

APP = [sys.executable, str(FIXTURES / "secret_app.py")]


def count_pixels_in_outputs(run):
    """Returns the counts of secret and of ordinary pixels, in each frame of each file of `run`."""
    (raw_recording,) = RunDirectory(run.directory).list_raw_recordings()
    frames = {"raw": read_stored_frames(raw_recording).values()}
    for path in run.directory.rglob("*.mp4"):
        frames[path.name] = [pixels for _, pixels in run.open_video(path).iter_frames()]
    return {name: [count_text_pixels(frame) for frame in frames[name]] for name in frames}


def test_the_failing_frame_is_shown_with_its_secret_covered(cli_runner):
    run = cli_runner.run([*APP, "fail"], "--keep-take", env={"API_TOKEN": TOKEN})
    counts = count_pixels_in_outputs(run)
    assert (run.returncode, run.warnings) == (1, {})
    for name in ("raw", "screen.mp4"):
        secret_counts, ordinary_counts = zip(*counts[name], strict=True)
        assert max(secret_counts) == 0 and max(ordinary_counts) > 300
    still = Image.open(run.directory / run.find_chapter("shows the key")["still"])
    secret_count, ordinary_count = count_text_pixels(still.convert("RGB"))
    assert secret_count == 0 and ordinary_count > 300


def test_without_auto_mask_the_secret_is_shown(cli_runner):
    run = cli_runner.run([*APP, "fail"], "--keep-take", "--no-auto-mask", env={"API_TOKEN": TOKEN})
    assert max(secret_count for secret_count, _ in count_pixels_in_outputs(run)["raw"]) > 300


def test_a_killed_run_leaves_no_secret_and_no_worker(cli_runner):
    process = cli_runner.start_run([*APP, "wait"], "--keep-take", env={"API_TOKEN": TOKEN})
    cli_runner.wait_for_file("ready")
    capture_process = find_helper_process(process, "capture")
    wait_until(capture_process.children)
    workers = capture_process.children()
    process.kill()
    run = cli_runner("render", cli_runner.find_latest_run_directory())
    secret_counts, ordinary_counts = zip(*count_pixels_in_outputs(run)["raw"], strict=True)
    assert max(secret_counts) == 0 and max(ordinary_counts) > 300
    wait_until(lambda: not any(map(is_alive, workers)))


def test_frames_are_hidden_with_a_warning_when_ocr_cannot_be_loaded(cli_runner):
    cli_runner.write_file("broken/tesserocr.py", "raise ImportError('libtesseract is missing')")
    # testcam's processes use PYTHONPATH only if testcam itself is on it.
    python_path = f"{cli_runner.directory / 'broken'}:{Path(testcam.__file__).parents[1]}"
    environment = {"API_TOKEN": TOKEN, "PYTHONPATH": python_path}
    run = cli_runner.run([*APP, "fail"], "--keep-take", env=environment)
    assert run.returncode == 1 and "libtesseract is missing" in run.warnings["ocr-failed"]
    assert set(count_pixels_in_outputs(run)["raw"]) == {(0, 0)}
