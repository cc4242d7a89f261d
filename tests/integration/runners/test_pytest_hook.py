"""The pytest hook, in real recordings of real pytest runs."""

import glob
import os
import shutil
import sys

import pytest
from support import FIXTURES

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:pytest-qt", "-p", "no:cacheprovider"]
PARALLEL_SUITE = """
import os, time, pytest
from color_app import Window

@pytest.mark.parametrize("color", ["red", "blue"])
def test_color(color):
    window = Window(); window.show_color(color)
    open(color, "w").write(os.environ["DISPLAY"])
    while not (os.path.exists("red") and os.path.exists("blue")): window.run_event_loop(0.05)
    window.run_event_loop(0.5)
    assert False, color
"""


@pytest.fixture
def tk_suite(cli_runner):
    shutil.copy(FIXTURES / "tk_suite.py", cli_runner.directory / "test_ui.py")


def list_outcomes(run):
    return [(c["title"].split("::")[1], c["status"], c["attempt"]) for c in run.chapters]


def test_each_attempt_is_a_chapter_and_the_clip_ends_before_the_teardown(cli_runner, tk_suite):
    command = [*PYTEST, "-k", "not hangs", "--reruns", "1", "--junitxml", "j.xml"]
    run = cli_runner.run(
        command, "--junit", "*.xml", "--keep-take", env={"API_TOKEN": "hunter2-very-secret"}
    )
    assert run.returncode == 1
    assert list_outcomes(run) == [
        ("test_passes", "passed", 1),
        ("test_fails", "failed", 1),
        ("test_fails", "failed", 2),
        ("test_flaky", "failed", 1),
        ("test_flaky", "passed", 2),
        ("test_skipped", "skipped", 1),
        ("test_expected_to_fail", "skipped", 1),
    ]
    assert run.manifest["tests"] == {"passed": 1, "failed": 1, "flaky": 1, "skipped": 2}
    failed_chapter = run.find_chapter("test_fails")
    assert failed_chapter["message"].startswith("AssertionError: wrong color, token ***")
    assert run.open_video(failed_chapter["clip"]).get_color_names(100, 200)[-2:] == ["blue", "red"]
    assert run.find_chapter("test_flaky")["flaky"] and "flaky" not in failed_chapter
    assert not any(
        b"hunter2" in path.read_bytes() for path in run.directory.rglob("*") if path.is_file()
    )


def test_a_chapter_starts_within_a_fifth_of_a_second(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        "from color_app import Window\nw = Window()\n"
        + "".join(
            f"def test_{color}(): w.show_color('{color}'); w.run_event_loop({wait_s})\n"
            for color, wait_s in (("red", 3), ("green", 0.4), ("blue", 0.4))
        ),
    )
    run = cli_runner.run(PYTEST)
    color_durations = run.open_video().get_color_durations()
    for color in ("green", "blue"):
        first_frame_s = sum(
            duration_s
            for _, duration_s in color_durations[
                : [name for name, _ in color_durations].index(color)
            ]
        )
        assert run.find_chapter(color)["start_s"] == pytest.approx(first_frame_s, abs=0.2)


def test_a_secret_that_the_suite_sets_is_scrubbed_and_a_collection_error_is_reported(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        "import os\nos.environ['DB_PASSWORD'] = 'hunter2hunter2'\ndef test_a(): assert 0, 'hunter2' * 2",
    )
    cli_runner.write_file("test_b.py", "import absent")
    run = cli_runner.run([*PYTEST, "--continue-on-collection-errors"])
    assert run.find_chapter("test_a")["message"].startswith("AssertionError: ***")
    assert run.find_chapter("test_b.py")["message"].startswith("ModuleNotFoundError")


def test_a_cancelled_run_reports_the_hanging_test(cli_runner, tk_suite):
    process = cli_runner.start_run([*PYTEST, "-k", "hangs"])
    cli_runner.wait_for_file("ready")
    process.terminate()
    run = cli_runner.wait_for_result(process)
    cli_runner("render", run.directory)
    interrupted = run.find_chapter("test_hangs")
    assert (interrupted["status"], interrupted["interrupted"], run.returncode) == (
        "failed",
        True,
        143,
    )
    assert run.open_video(interrupted["clip"]).get_color_names(100, 200)[-1] == "blue"


def test_parallel_workers_share_a_display_and_each_have_a_recording(cli_runner):
    cli_runner.write_file("test_a.py", PARALLEL_SUITE)
    run = cli_runner.run([*PYTEST, "-n2"])
    assert (cli_runner.directory / "red").read_text() == (cli_runner.directory / "blue").read_text()
    assert len(run.manifest["recordings"]) == 2
    for recording in run.manifest["recordings"]:
        (chapter,) = recording["chapters"]
        color = chapter["title"].split("[")[1][:-1]
        assert run.open_video(recording["video"]).get_color_names()[-1] == color
        assert run.open_video(chapter["clip"]).get_color_names(100, 200)[-1] == color


def test_shared_screen_gives_all_workers_one_recording(cli_runner):
    cli_runner.write_file("test_a.py", PARALLEL_SUITE)
    run = cli_runner.run([*PYTEST, "-n2"], "--shared-screen")
    assert (cli_runner.directory / "red").read_text() == (cli_runner.directory / "blue").read_text()
    assert len(run.recording["chapters"]) == 2


def test_a_restarted_worker_continues_its_predecessors_recording(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        """
import os, pytest
from color_app import Window
@pytest.mark.parametrize("n", range(8))
def test_n(n):
    window = Window(); window.show_color("red"); window.run_event_loop(0.3)
    if n in (0, 3): os._exit(1)
    window.root.destroy()
""",
    )
    run = cli_runner.run([*PYTEST, "-n2"])
    assert len(run.manifest["recordings"]) == 2
    assert run.manifest["tests"] == {"passed": 6, "failed": 2, "flaky": 0, "skipped": 0}
    assert "worker crashed" in run.find_chapter("[3]")["message"]


def test_a_suite_keeps_the_xvfb_that_it_starts(cli_runner, tk_suite):
    cli_runner.write_file(
        "conftest.py",
        """
from pyvirtualdisplay import Display
display = Display(size=(800, 600), color_depth=16, use_xauth=True)
def pytest_configure(): display.start()
def pytest_unconfigure(): display.stop()
""",
    )
    run = cli_runner.run([*PYTEST, "-k", "test_fails"])
    assert run.recording["width"] == 800
    clip = run.open_video(run.find_chapter("test_fails")["clip"])
    assert clip.get_color_names(100, 200)[-2:] == ["blue", "red"]


def test_a_qt_failure_gets_a_clip_of_its_window(cli_runner):
    cli_runner.write_file(
        "test_qt.py",
        """
from PySide6.QtWidgets import QWidget
def test_window(qtbot):
    window = QWidget(styleSheet="background: red"); qtbot.addWidget(window)
    window.setGeometry(0, 0, 400, 300); window.show(); qtbot.wait(500)
    assert window.width() == 1
""",
    )
    run = cli_runner.run([sys.executable, "-m", "pytest"])
    clip = run.open_video(run.find_chapter("test_window")["clip"])
    assert clip.get_color_names(100, 200)[-1] == "red"


def test_nested_runs_and_patched_modules_change_no_chapter(cli_runner):
    cli_runner.write_file(
        "test_a.py",
        """
import socket, time
def test_outer(pytester):
    pytester.makepyfile("def test_inner(): assert False")
    pytester.runpytest_inprocess("-p", "no:pytest-qt").assert_outcomes(failed=1)
    pytester.runpytest_subprocess("-p", "no:pytest-qt").assert_outcomes(failed=1)
def test_patched(monkeypatch):
    monkeypatch.setattr(socket, "socket", None); monkeypatch.setattr(time, "time", lambda: 0.0)
    monkeypatch.delenv("TESTCAM_CONTROL"); monkeypatch.delenv("TESTCAM_MARKS")
    assert False
""",
    )
    run = cli_runner.run([*PYTEST, "-p", "pytester"])
    assert list_outcomes(run) == [("test_outer", "passed", 1), ("test_patched", "failed", 1)]


def test_a_dropped_pythonpath_loses_the_chapters_and_nothing_else(cli_runner):
    cli_runner.write_file("test_a.py", "def test_a(): pass")
    run = cli_runner.run(["env", "-u", "PYTHONPATH", *PYTEST])
    assert (run.returncode, run.chapters) == (0, [])


def test_tox_forwards_the_display_and_the_hook(cli_runner, tk_suite):
    cli_runner.write_file(
        "tox.ini",
        f"""
[testenv]
skip_install = true
allowlist_externals = *
set_env = PYTHONPATH={FIXTURES}
commands = {" ".join(PYTEST)} -k test_passes
""",
    )
    tox = [sys.executable, "-m", "tox", "-e", "py", "--no-list-dependencies"]
    run = cli_runner.run(tox, env={"VIRTUALENV_NO_SEED": "1"})
    assert (run.returncode, list_outcomes(run)) == (0, [("test_passes", "passed", 1)]), run.stdout
    assert "green" in run.open_video().get_color_names()


def test_chapters_need_no_autoloaded_plugins(cli_runner):
    cli_runner.write_file("test_a.py", "def test_a(): pass")
    run = cli_runner.run(PYTEST, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert list_outcomes(run) == [("test_a", "passed", 1)]


def test_the_hooks_load_in_the_oldest_supported_pythons(cli_runner):
    pythons = glob.glob(os.path.expanduser("~/.pyenv/versions/3.[67].*/bin/python"))
    if not pythons:
        pytest.skip("pyenv has no Python 3.6 or 3.7")
    cli_runner.write_file("pytest.py", "hookimpl = lambda **_: lambda function: function")
    code = "import subprocess, testcam_pytest_hook as h; subprocess.call(['echo', h.__name__])"
    run = cli_runner.run(["sh", "-c", 'for python; do "$python" -c "$0"; done', code, *pythons])
    assert run.stdout.split() == ["testcam_pytest_hook"] * len(pythons), run.stderr


def test_a_script_that_replaces_pythonpath_keeps_its_chapters(cli_runner):
    cli_runner.write_file("lib/shop.py", "PRICE = 3")
    cli_runner.write_file("test_a.py", "import shop\ndef test_price(): assert shop.PRICE == 3")
    script = cli_runner.write_file("run.sh", "PYTHONPATH=lib pytest -p no:pytest-qt")
    search_path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    run = cli_runner.run(["sh", script], env={"PATH": search_path})
    assert [(c["title"], c["status"]) for c in run.chapters] == [
        ("test_a.py::test_price", "passed")
    ]
