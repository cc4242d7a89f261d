"""Recordings that outlive their caller: `start`, `stop`, `record`, the Python API and MCP."""

import asyncio
import base64
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from PIL import Image
from pyvirtualdisplay import Display
from support import (
    COLORS,
    TESTCAM,
    RunResult,
    Video,
    build_app_command,
    build_environment,
    classify_color,
    is_alive,
    wait_until,
)

import testcam


@pytest.fixture(autouse=True)
def discard_sessions(cli_runner):
    yield
    while (
        cli_runner(
            "stop",
            *[r["id"] for r in run_json(cli_runner, "status")["recordings"][:1]],
            "--discard",
        ).returncode
        == 0
    ):
        pass


def run_json(cli_runner, *arguments):
    return json.loads(cli_runner(*arguments, "--json").stdout)


def build_session_environment(started):
    return build_environment(**{name: value for name, value in started["env"].items() if value})


def run_app(started, *steps):
    subprocess.run(build_app_command(*steps), env=build_session_environment(started), check=True)


def find_daemon(cli_runner, started):
    return psutil.Process(
        json.loads((cli_runner.directory / "state" / f"{started['id']}.session").read_text())["pid"]
    )


def test_start_mark_status_and_stop(cli_runner):
    started = run_json(cli_runner, "start", "--screen", "640x480")
    assert (started["limit_s"], started["screens"]) == (
        600,
        [started["env"]["DISPLAY"]],
    ) and "testcam stop" in started["hint"]
    assert run_json(cli_runner, "start")["error"]["code"] == "already-recording"
    assert cli_runner("mark", "Checkout").returncode == 0
    run_app(started, "red", "4", "blue", "0.3")
    assert [(r["id"], r["state"]) for r in run_json(cli_runner, "status")["recordings"]] == [
        (started["id"], "recording")
    ]
    assert (cli_runner.directory / "state").stat().st_mode & 0o077 == 0
    descendants = find_daemon(cli_runner, started).children(recursive=True)
    stopped = run_json(cli_runner, "stop")
    assert Video(stopped["video"]).get_color_names()[-2:] == ["red", "blue"] and not any(
        map(is_alive, descendants)
    )
    assert stopped["duration_s"] < stopped["wall_s"] and stopped["stop_reason"] == "finished"
    assert stopped["size_bytes"] == os.path.getsize(stopped["video"])
    assert RunResult(Path(stopped["folder"])).find_chapter("Checkout")["status"] == "passed"
    assert run_json(cli_runner, "stop")["error"]["code"] == "not-recording"


def test_a_shell_evaluates_what_start_prints(cli_runner):
    script = 'eval "$("$@" start --name "it\'s \\$(x)")"; python -m color_app red 0.5; testcam stop'
    env = build_environment(**cli_runner.env, PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin")
    process = subprocess.run(
        ["sh", "-ec", script, "sh", *TESTCAM],
        cwd=cli_runner.directory,
        env=env,
        capture_output=True,
        text=True,
    )
    assert Video(process.stdout.strip()).get_color_names()[-1] == "red"


def test_different_screens_record_together_and_discard_keeps_nothing(cli_runner):
    with Display(manage_global_env=False) as display:
        first = run_json(cli_runner, "start", "--display", display.new_display_var)
        assert (
            run_json(cli_runner, "start", "--display", display.new_display_var)["error"]["code"]
            == "already-recording"
        )
        second = run_json(cli_runner, "start", "--name", "other")
        assert run_json(cli_runner, "stop")["error"]["code"] == "ambiguous"
        assert run_json(cli_runner, "stop", display.new_display_var, "--discard") == {
            "id": first["id"],
            "discarded": True,
        }
    assert not os.path.exists(first["folder"]) and os.path.exists(second["folder"])


def test_a_forgotten_recording_ends_at_its_limit_and_is_still_returned(cli_runner):
    started = run_json(cli_runner, "start", "--max-duration", "4s")
    run_app(started, "red", "0.3")
    wait_until(lambda: run_json(cli_runner, "status")["recordings"][0]["state"] == "ended")
    # The display is still there, and its name is free for another recording.
    run_app(started, "blue", "0.1")
    assert run_json(cli_runner, "stop", run_json(cli_runner, "start")["id"], "--discard")[
        "discarded"
    ]
    descendants = find_daemon(cli_runner, started).children(recursive=True)
    stopped = run_json(cli_runner, "stop")
    assert (stopped["stop_reason"], Video(stopped["video"]).get_color_names()[-1]) == (
        "limit",
        "red",
    )
    assert descendants and not any(map(is_alive, descendants))


PAST_TIME_LIMIT_SCRIPT = """
import subprocess, sys, testcam, time
from testcam.session.background import registry
with testcam.record(max_duration="1s"):
    while registry.list_sessions()[0].is_recording(): time.sleep(0.05)
    subprocess.run(sys.argv[1:], check=True)
    print("drawn", flush=True)
    time.sleep(60)
"""


def test_past_its_limit_a_block_keeps_its_display_for_as_long_as_its_process_lives(cli_runner):
    command = [sys.executable, "-c", PAST_TIME_LIMIT_SCRIPT, *build_app_command("red", "0.1")]
    env = build_environment(**cli_runner.env)
    api_process = subprocess.Popen(
        command, cwd=cli_runner.directory, env=env, stdout=subprocess.PIPE
    )
    cli_runner.processes.append(api_process)
    assert api_process.stdout.readline() == b"drawn\n"
    descendants = psutil.Process(api_process.pid).children(recursive=True)
    assert "Xvfb" in [process.name() for process in descendants]
    api_process.kill()
    wait_until(lambda: not any(map(is_alive, descendants)))


def test_start_needs_xvfb(cli_runner):
    run = cli_runner("start", env={"PATH": "/nowhere"})
    assert run.returncode == 125 and "apt-get install xvfb" in run.stderr


def test_a_killed_daemon_leaves_no_lock_and_its_recording_is_recovered(cli_runner):
    started = run_json(cli_runner, "start")
    run_app(started, "red", "0.5")
    (process := find_daemon(cli_runner, started)).kill()
    wait_until(lambda: not is_alive(process))
    assert "id" in run_json(cli_runner, "start")
    assert (
        Video(run_json(cli_runner, "stop", started["id"])["video"]).get_color_names()[-1] == "red"
    )


def test_a_state_directory_that_others_can_enter_is_refused(cli_runner):
    (cli_runner.directory / "open").mkdir()
    (cli_runner.directory / "open").chmod(0o777)
    assert (
        "private"
        in cli_runner("start", env={"TESTCAM_STATE_DIR": str(cli_runner.directory / "open")}).stderr
    )


def test_record_uses_its_default_duration_and_clamps_to_the_limit(cli_runner):
    cli_runner.write_file("testcam.yaml", "defaultDuration: 1s\nmaxDuration: 2s\ntrim: false\n")
    with Display(manage_global_env=False) as display:
        app = subprocess.Popen(
            build_app_command("red", "$echo", "60"), env=display.env(), stdout=subprocess.PIPE
        )
        app.stdout.readline()
        short, long = (
            run_json(cli_runner, "record", *arguments, "--display", display.new_display_var)
            for arguments in ([], ["5m"])
        )
        app.kill()
        app.wait()
    assert 1 <= short["wall_s"] < 2 <= long["wall_s"] < 4 and Video(
        long["video"]
    ).get_color_names() == ["red"]
    assert [warning["code"] for warning in long["warnings"]][-1] == "time-limit"


def test_the_python_api_records_a_block_and_its_exception(cli_runner, monkeypatch):
    monkeypatch.setenv("TESTCAM_STATE_DIR", cli_runner.env["TESTCAM_STATE_DIR"])
    before = dict(os.environ)
    with (
        pytest.raises(ZeroDivisionError),
        testcam.record(
            output_dir=cli_runner.directory / "out", screen="640x480", format=["gif"]
        ) as recording,
    ):
        recording.mark("Divide")
        subprocess.run(build_app_command("red", "0.5"), check=True)
        raise ZeroDivisionError("by zero")
    assert dict(os.environ) == before
    assert (
        recording.result.video.suffix == ".gif"
        and Video(recording.result.video).get_color_names()[-1] == "red"
    )
    assert (
        RunResult(recording.result.folder).find_chapter("Divide")["message"]
        == "ZeroDivisionError: by zero"
    )
    with pytest.raises(testcam.Fault, match="--fps"), testcam.record(fps=0):
        pass


def test_mcp_with_the_sdks_client(cli_runner):
    def decode_image(reply):
        return Image.open(
            io.BytesIO(
                base64.b64decode(next(part.data for part in reply.content if part.type == "image"))
            )
        )

    async def run_client():
        server = StdioServerParameters(
            command=TESTCAM[0],
            args=[*TESTCAM[1:], "mcp"],
            env=build_environment(**cli_runner.env),
            cwd=cli_runner.directory,
        )
        async with (
            stdio_client(server, errlog=sys.__stderr__) as streams,
            ClientSession(*streams) as client,
        ):
            await client.initialize()
            assert {tool.name for tool in (await client.list_tools()).tools} == {
                "start",
                "stop",
                "record",
                "mark",
                "status",
                "screenshot",
            }
            refused = await client.call_tool("stop")
            assert refused.is_error and "not-recording" in refused.content[0].text
            started = json.loads(
                (await client.call_tool("start", {"screen": "400x300"})).content[0].text
            )
            assert (
                started["id"]
                in (await client.call_tool("mark", {"title": "Look"})).content[-1].text
            )
            app = subprocess.Popen(
                build_app_command("green", "0.8", "red", "$echo", "60"),
                env=build_session_environment(started),
                stdout=subprocess.PIPE,
            )
            app.stdout.readline()
            assert (
                decode_image(await client.call_tool("screenshot")).getpixel((100, 100))
                == COLORS["red"]
            )
            stopped = await client.call_tool("stop")
            app.kill()
            app.wait()
            assert [
                classify_color(decode_image(stopped).getpixel(position))
                for position in ((600, 100), (1000, 700))
            ] == ["green", "red"]
            assert stopped.content[-1].text == "No recording is active."
            abandoned = json.loads((await client.call_tool("start")).content[0].text)
            run_app(abandoned, "blue", "0.5")
        return Path(abandoned["folder"])

    directory = asyncio.run(run_client())
    wait_until((directory / "manifest.json").exists)
    assert RunResult(directory).open_video().get_color_names()[-1] == "blue"


def test_doctor_makes_a_trial_recording_or_names_the_fix(cli_runner):
    healthy = run_json(cli_runner, "doctor")
    assert (
        healthy["ok"]
        and healthy["checks"][-1]["detail"].startswith("1280×1024")
        and cli_runner.find_latest_run_directory() is None
    )
    unhealthy = cli_runner("doctor", env={"PATH": "/nowhere"})
    assert (
        unhealthy.returncode == 1
        and "✗ Xvfb" in unhealthy.stdout
        and "apt-get install xvfb" in unhealthy.stdout
    )


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["mark", "x"]])
def test_quick_commands_import_no_slow_module(cli_runner, arguments):
    command = [sys.executable, "-EXimporttime", "-m", "testcam", *arguments]
    imported = subprocess.run(
        command, env=build_environment(**cli_runner.env), capture_output=True, text=True
    ).stderr
    assert "click" in imported and not any(
        f" {name}\n" in imported
        for name in ("av", "numpy", "PIL", "msgspec", "yaml", "psutil", "logging")
    )


def test_shell_completion(cli_runner):
    env = {
        "_TESTCAM_COMPLETE": "bash_complete",
        "COMP_WORDS": "testcam run --target an",
        "COMP_CWORD": "3",
    }
    assert cli_runner(env=env).stdout == "plain,android\n"
