"""A disk that fills up during a run loses no result that can be kept, and is named."""

import subprocess
import sys

import pytest
from support import RunResult, build_app_command

PYTEST = [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", "-p", "no:pytest-qt"]
FILL_DISK = "cat /dev/zero >> disk/filler 2>/dev/null"
SUITE = f"""
import os, pytest
def test_fills_disk():
    os.system({FILL_DISK!r})
@pytest.mark.parametrize("index", range(60))
def test_passes(index):
    pass
def test_fails():
    assert 1 == 2
"""
#: Writes more than the reserved 1 MiB, in parts that the recorder reads in between.
LONG_RUNNER = """
import json, os, time
fd = os.open(os.environ["TESTCAM_MARKS"], os.O_WRONLY | os.O_APPEND)
for index in range(24):
    line = json.dumps({"event": "end", "title": str(index), "padding": "x" * 65000}) + "\\n"
    os.write(fd, line.encode())
    if index % 2:
        os.system("testcam mark --step synchronize; sleep 0.5")
"""


@pytest.fixture
def disk(cli_runner):
    """A file system of 8 MiB."""
    (path := cli_runner.directory / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "none", path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this user may not mount a file system")
    yield path
    subprocess.run(["umount", "-l", path], check=True)


@pytest.fixture
def short_disk_path(disk, tmp_path_factory):
    """A link to `disk` that is short enough to hold testcam's sockets."""
    link = tmp_path_factory.mktemp("t") / "d"
    link.symlink_to(disk)
    return str(link)


def test_a_full_temporary_directory_loses_no_result(cli_runner, short_disk_path):
    cli_runner.write_file("test_a.py", SUITE)
    run = cli_runner.run(PYTEST, env={"TMPDIR": short_disk_path})
    assert run.manifest["tests"] == {"passed": 61, "failed": 1, "flaky": 0, "skipped": 0}
    assert short_disk_path in run.warnings["disk-full"] and "results-lost" not in run.warnings


def test_the_space_of_marks_that_were_read_is_reused(cli_runner, short_disk_path):
    script = f'{FILL_DISK}; "$@"'
    command = ["sh", "-c", script, "sh", sys.executable, "-c", LONG_RUNNER]
    run = cli_runner.run(command, env={"TMPDIR": short_disk_path})
    assert (run.returncode, run.manifest["tests"]["passed"]) == (0, 24)


def test_a_test_whose_end_is_lost_is_not_called_failed(cli_runner, short_disk_path):
    script = f"""
        echo '{{"event": "start", "title": "a"}}' >> "$TESTCAM_MARKS"; {FILL_DISK}
        head -c 2000000 /dev/zero >> "$TESTCAM_MARKS"; true"""
    run = cli_runner.run(["sh", "-c", script], env={"TMPDIR": short_disk_path})
    assert run.find_chapter("a")["status"] == "skipped"
    assert short_disk_path in run.warnings["results-lost"]


def test_a_run_on_a_full_output_disk_can_be_rendered_later(cli_runner, disk):
    command = build_app_command("red", "0.5", "green", "0.5", f"${FILL_DISK}", "noise:1")
    run = cli_runner.run(command, "--output-dir", "disk")
    assert run.returncode == 0 and "No space left" in run.stderr
    (disk / "filler").unlink()
    (directory,) = disk.glob("python*")
    assert cli_runner("render", directory).returncode == 0
    assert {"red", "green"} <= set(RunResult(directory).open_video().get_color_names())
