"""`testcam run`: streams, exit statuses, signals, flags and limits."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from recording_builder import RecordingBuilder
from support import (
    TESTCAM,
    RunResult,
    build_app_command,
    build_environment,
    find_helper_process,
    is_alive,
    wait_until,
)

from testcam.geometry import Box

LONG_APP_COMMAND = build_app_command("red", "0.5", "blue", "0.5", "$touch ready", "60")
COUNT_SIGNALS_SCRIPT = """
import signal, sys, time
received = []
signal.signal(signal.SIGINT, lambda *_: received.append(1))
print("ready", sys.stdin.isatty(), flush=True)
while not received: time.sleep(0.01)
time.sleep(0.4)
sys.exit(40 + len(received))
"""


def test_streams_and_status_pass_through(cli_runner):
    process = cli_runner.start_run(["sh", "-c", "cat; echo err >&2; exit 7"], stdin=subprocess.PIPE)
    run = cli_runner.wait_for_result(process, "in\0put")
    assert (run.returncode, run.stdout) == (7, "in\0put")
    first, *rest = run.stderr.splitlines()
    assert first == "err" and all(line.startswith("testcam: ") for line in rest)
    assert run.manifest["exit_code"] == 7 and run.manifest["recordings"] == []
    assert "DISPLAY" in run.warnings["nothing-drawn"]


@pytest.mark.parametrize(
    ("command", "flags", "status", "expected_text"),
    [
        (["no-such-program"], [], 127, "no-such-program: command not found"),
        (["/etc/passwd"], [], 126, "Permission denied"),
        (["touch", "ran"], ["--fps", "0"], 2, "--fps: cannot use '0'"),
        (["touch", "ran"], ["--display", ":9876"], 125, "cannot open display :9876"),
    ],
)
def test_a_command_that_cannot_start_leaves_nothing(
    cli_runner, command, flags, status, expected_text
):
    run = cli_runner.run(command, *flags)
    assert (run.returncode, run.directory) == (status, None)
    assert expected_text in run.stderr and not (cli_runner.directory / "ran").exists()


@pytest.mark.parametrize("status", [0, 3])
def test_without_xvfb_the_command_runs_and_the_install_command_is_named(cli_runner, status):
    run = cli_runner.run(
        ["/bin/sh", "-c", f'echo "[$DISPLAY]"; exit {status}'], env={"PATH": "/nowhere"}
    )
    assert (run.returncode, run.stdout) == (status, "[]\n")
    assert "apt-get install xvfb" in run.warnings["nothing-drawn"]
    assert ("no-xvfb" in run.warnings) == bool(status)


@pytest.mark.xdist_group("browsers")
def test_without_xvfb_a_headless_suite_is_recorded(cli_runner):
    cli_runner.write_file(
        "shop.py",
        f"""
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path={shutil.which("chromium")!r}).new_page()
    page.set_content('<body style="background: red">')
    page.wait_for_timeout(1500)
""",
    )
    command = ["/usr/bin/env", f"PATH={os.environ['PATH']}", sys.executable, "shop.py"]
    run = cli_runner.run(command, env={"PATH": "/nowhere"})
    assert (run.returncode, run.warnings, run.open_video().get_color_names()[-1]) == (0, {}, "red")


def test_an_xvfb_that_does_not_start_stops_the_run(cli_runner):
    cli_runner.write_file("bin/Xvfb", "#!/bin/sh\necho no fonts >&2").chmod(0o755)
    run = cli_runner.run(
        ["/bin/sh", "-c", "echo ran"], env={"PATH": str(cli_runner.directory / "bin")}
    )
    assert (run.returncode, run.stdout) == (125, "") and "no fonts" in run.stderr


def test_a_dropped_cookie_is_named_as_the_cause(cli_runner):
    run = cli_runner.run(["env", "-u", "XAUTHORITY", *build_app_command("red", "0.1")])
    assert "refused a program that lacked its cookie" in run.warnings["nothing-drawn"]
    assert "refused" not in cli_runner.run(["xdpyinfo"]).warnings["nothing-drawn"]


def test_a_script_with_no_shebang_runs_as_in_a_shell(cli_runner):
    cli_runner.write_file("bin/suite", 'echo "$1"; exit 4').chmod(0o755)
    run = cli_runner.run(
        ["suite", "a  b"], env={"PATH": f"{cli_runner.directory}/bin:{os.environ['PATH']}"}
    )
    assert (run.returncode, run.stdout) == (4, "a  b\n")


@pytest.mark.parametrize(
    "flags",
    [
        ["-a", "-s", "-screen 0 800x600x24"],
        ["-as-screen 0 800x600x16 -nolisten tcp"],
        [
            "--auto-servernum",
            "--server-num=1",
            "--server-args=-screen 0, 800x600x24 +extension GLX",
        ],
    ],
)
def test_xvfb_runs_own_flags_set_the_screen(cli_runner, flags):
    run = cli_runner(
        "run", *flags, "xdotool", "getdisplaygeometry", env={"TESTCAM_SCREEN": "640x480"}
    )
    assert (run.returncode, run.stdout) == (0, "800 600\n")


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["-n", "99"], "--display :N"),
        (["--error-file=/dev/stdout"], "belongs to xvfb-run"),
        (["-l"], "no TCP port"),
        (["-s", "-screen 0 800x600x24 -ac -dpi 192"], "Drop '-ac -dpi 192'"),
        (["-s", "-screen 0 8x6x24"], "each side from 16"),
        (["-s", "-screen 0 800x600x24", "--screen", "640x480"], "different sizes"),
    ],
)
def test_other_xvfb_run_flags_are_refused_with_the_equivalent(cli_runner, flags, expected_text):
    run = cli_runner("run", *flags, "echo", "ran")
    assert (run.returncode, run.stdout) == (2, "") and expected_text in run.stderr


@pytest.mark.parametrize(
    "name", ["Chrome\u00a0(linux)", "\U0001f469\u200d\U0001f4bb", "e2e \U0001fae8"]
)
def test_a_name_may_hold_any_text(cli_runner, name):
    assert cli_runner.run(["true"], "--name", name).manifest["name"] == name


@pytest.mark.parametrize("name", ["a\nb", "a\x1b[2J", "a\u2028b", "a\u202eb", "\u00a0"])
def test_a_name_is_one_visible_line(cli_runner, name):
    assert "expected one line of text" in cli_runner.run(["true"], "--name", name).stderr


def test_the_suites_python_settings_reach_the_suite_and_not_testcam(cli_runner):
    for module in ("click", "msgspec", "numpy", "random"):
        for directory in ("vendor", "."):
            cli_runner.write_file(
                f"{directory}/{module}.py", f"raise SystemExit('the suite\\'s {module}')"
            )
    settings = {"PYTHONWARNINGS": "error", "PYTHONDEVMODE": "1", "PYTHONOPTIMIZE": "2"}
    script = 'echo "$PYTHONWARNINGS ${PYTHONPATH##*/}"; testcam mark pay; "$@"'
    command = ["sh", "-c", script, "sh", sys.executable, "-I", *build_app_command("red", "0.5")[1:]]
    run = cli_runner.run(
        command, env=settings | {"PYTHONPATH": str(cli_runner.directory / "vendor")}
    )
    assert (run.returncode, run.stdout, run.warnings) == (0, "error vendor\n", {})
    assert run.open_video().get_color_names()[-1] == "red" and run.find_chapter("pay")
    assert all(line.startswith("testcam: ") for line in run.stderr.splitlines())


def test_death_by_signal_is_reported_as_a_shell_does(cli_runner):
    assert cli_runner.run(["sh", "-c", "kill -SEGV $$"]).returncode == 139


def test_a_background_child_neither_delays_nor_dies(cli_runner):
    run = cli_runner.run(["sh", "-c", "sleep 300 >/dev/null 2>&1 & echo $!"])
    child = psutil.Process(int(run.stdout))
    assert is_alive(child)
    child.kill()


def test_eight_concurrent_runs_each_record_their_own_screen(cli_runner):
    colors = ["red", "green", "blue", "yellow"] * 2
    started = [
        cli_runner.start_run(build_app_command(color, "1.5"), "--output-dir", f"out{index}")
        for index, color in enumerate(colors)
    ]
    for index, (process, color) in enumerate(zip(started, colors, strict=True)):
        assert cli_runner.wait_for_result(process).returncode == 0
        (directory,) = (cli_runner.directory / f"out{index}").glob("python*")
        assert RunResult(directory).open_video().get_color_names()[-1] == color


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancel_leaves_a_video_and_no_process(cli_runner, number):
    process = cli_runner.start_run(["sh", "-c", '"$@"; exit 0', "sh", *LONG_APP_COMMAND])
    cli_runner.wait_for_file("ready")
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    if number == signal.SIGINT:
        # Tk handles the signal only at its next event.
        process.send_signal(signal.SIGTERM)
    run = cli_runner.wait_for_result(process)
    assert run.returncode in (128 + number, 143)
    assert cli_runner("render", run.directory).returncode == 0
    assert run.open_video().get_color_names()[-2:] == ["red", "blue"]
    assert run.recording["stop_reason"] == "cancelled"
    wait_until(lambda: not any(map(is_alive, descendants)))


def test_after_sigkill_nothing_is_left_running_and_render_finishes_the_run(cli_runner):
    process = cli_runner.start_run(
        ["sh", "-c", 'echo "$XAUTHORITY" > scratch; "$@"; exit 0', "sh", *LONG_APP_COMMAND]
    )
    cli_runner.wait_for_file("ready")
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert not os.path.exists((cli_runner.directory / "scratch").read_text().strip())
    run = cli_runner("render", cli_runner.find_latest_run_directory())
    assert run.open_video().get_color_names()[-2:] == ["red", "blue"]
    assert (run.manifest["exit_code"], run.recording["stop_reason"]) == (None, "cancelled")


def test_a_signal_to_the_whole_group_arrives_once(cli_runner):
    process = cli_runner.start_run([sys.executable, "-c", COUNT_SIGNALS_SCRIPT])
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert cli_runner.wait_for_result(process).returncode == 41


@pytest.mark.parametrize("method", ["key", "kill"])
def test_on_a_terminal_the_command_has_it_and_gets_each_interrupt_once(cli_runner, method):
    master_fd, slave_fd = pty.openpty()
    command = ["setsid", "--ctty", *TESTCAM, "run", sys.executable, "-c", COUNT_SIGNALS_SCRIPT]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave_fd)
    process = subprocess.Popen(
        command, cwd=cli_runner.directory, env=build_environment(), **streams
    )
    with open(master_fd, "r+b", buffering=0) as terminal:
        assert terminal.readline().strip() == b"ready True"
        terminal.write(b"\x03") if method == "key" else process.send_signal(signal.SIGINT)
        assert process.wait(60) == 41
    os.close(slave_fd)


def test_a_long_render_shows_its_progress_on_a_terminal(cli_runner):
    builder = RecordingBuilder(cli_runner.directory, size=(1920, 1080))
    for index in range(400):
        builder.add_frame(["red", "blue"][index % 2], Box(0, 0, 600, 600)).advance_time(0.04)
    master_fd, slave_fd = pty.openpty()
    process = cli_runner.start(
        "render", builder.end_run().run_directory.path, stderr=slave_fd, env={"TERM": "xterm"}
    )
    os.close(slave_fd)
    output = b""
    # On Linux, reading a pty whose other end is closed raises EIO.
    with contextlib.suppress(OSError), open(master_fd, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            output += chunk
    *bars, summary = output.decode().split("\r\x1b[K")[1:]
    assert process.wait() == 0 and "screen.mp4" in summary
    assert bars and all(re.fullmatch(r"testcam: rendering [━┄]{24} \d+%", bar) for bar in bars)


def test_as_pid_1_it_reaps_orphans(cli_runner):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user may not create a PID namespace")
    script = '(sleep 0.1 &); "$@"; echo $PPID; grep -l zombie /proc/[0-9]*/status; exit 3'
    command = [
        *unshare,
        *TESTCAM,
        "run",
        "sh",
        "-c",
        script,
        "sh",
        *build_app_command("red", "0.6"),
    ]
    process = subprocess.run(
        command, cwd=cli_runner.directory, env=build_environment(), capture_output=True, text=True
    )
    assert (process.returncode, process.stdout) == (3, "1\n")
    assert (
        RunResult(cli_runner.find_latest_run_directory()).open_video().get_color_names()[-1]
        == "red"
    )


def test_on_a_mac_the_command_runs_unrecorded(cli_runner):
    code = "import sys; from testcam.cli import main; sys.platform = 'darwin'; main()"
    command = [sys.executable, "-c", code, "run", "sh", "-c", "exit 5"]
    process = subprocess.run(
        command, cwd=cli_runner.directory, env=build_environment(), capture_output=True, text=True
    )
    assert (process.returncode, cli_runner.find_latest_run_directory()) == (
        5,
        None,
    ) and "unrecorded" in process.stderr


def test_the_time_limit_ends_the_recording_and_not_the_command(cli_runner):
    run = cli_runner.run(
        build_app_command("red", "4.5", "blue", "0.2", "$echo over"), "--max-duration", "4s"
    )
    assert (run.returncode, run.stdout, run.recording["stop_reason"]) == (0, "over\n", "limit")
    assert (
        run.open_video().get_color_names()[-1] == "red"
        and "--max-duration" in run.warnings["time-limit"]
    )


def test_rendering_has_idle_priority_while_the_command_runs(cli_runner):
    process = cli_runner.start_run(LONG_APP_COMMAND)
    cli_runner.wait_for_file("ready")
    threads = find_helper_process(process, "render_process").threads()
    assert os.SCHED_IDLE in {os.sched_getscheduler(thread.id) for thread in threads}


def test_kept_raw_recordings_render_again_without_overwriting(cli_runner):
    first = cli_runner.run(build_app_command("red", "3", "blue", "0.3"), "--keep-take")
    before = first.open_video().path.read_bytes()
    second = cli_runner("render", first.directory, "--no-trim", "--mask", "0,0,60,200")
    assert second.directory != first.directory and first.open_video().path.read_bytes() == before
    assert second.open_video().get_color_names(4, 4) == ["mask"]
    assert second.open_video().duration_s == pytest.approx(first.recording["wall_s"], abs=0.2)
    assert dict(second.open_video().get_color_durations(100, 100))["red"] > 2.8
    shutil.rmtree(first.directory / "takes")
    assert "--keep-take" in cli_runner("render", first.directory, "--no-trim").stderr


def test_a_directory_with_the_users_files_is_not_ignored(cli_runner):
    cli_runner.write_file("notes.txt", "mine")
    cli_runner.run(["true"], "--output-dir", ".")
    assert not (cli_runner.directory / ".gitignore").exists()


def run_with_keep_failures(cli_runner, ending):
    script = (
        f"testcam mark pays; {shlex.join(build_app_command('red', '0.4', 'blue', '0.4'))}; {ending}"
    )
    return cli_runner.run(["sh", "-c", script], "--keep", "failures")


def test_keep_failures_leaves_nothing_of_a_passing_run(cli_runner):
    run = run_with_keep_failures(cli_runner, "testcam mark pays --status passed")
    assert (run.returncode, run.directory) == (0, None) and "warning" not in run.stderr


@pytest.mark.parametrize(
    "ending",
    ["exit 1", "testcam mark pays --status failed; sleep 1.5", "testcam mark pays --status failed"],
    ids=["by its status", "by an early mark", "by a last mark"],
)
def test_keep_failures_renders_all_of_a_run_that_failed(cli_runner, ending):
    names = run_with_keep_failures(cli_runner, ending).open_video().get_color_names()
    assert [name for name in names if name in ("red", "blue")] == ["red", "blue"]
