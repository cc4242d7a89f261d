import json
import sys

import pytest
from support import build_app_command


def test_mark_is_on_the_path_and_any_runner_can_append_lines(cli_runner):
    end_line = json.dumps({"event": "END", "title": "pay", "status": "FAIL", "message": "no"})
    steps = [
        "$testcam mark 'Sign in'",
        "green",
        "0.5",
        """$printf '\\357\\273\\277plain\\r\\n\\n{broken\\n' >> "$TESTCAM_MARKS" """,
        "0.3",
        """$echo '{"event": "start", "title": "pay"}' >> "$TESTCAM_MARKS" """,
        "red",
        "0.6",
        f"""$echo '{end_line}' >> "$TESTCAM_MARKS" """,
        "0.3",
    ]
    run = cli_runner.run(build_app_command(*steps), env={"PATH": "/usr/bin:/bin"})
    assert [(c["title"], c["status"]) for c in run.chapters] == [
        ("Sign in", "passed"),
        ("plain", "passed"),
        ("pay", "failed"),
    ]
    assert run.open_video(run.find_chapter("pay")["clip"]).get_color_names(100, 200)[-1] == "red"
    assert "Line 4" in run.warnings["bad-mark"]


def test_a_failure_that_is_marked_afterwards_gets_the_seconds_before_it(cli_runner):
    steps = "$testcam mark one", "green", "0.6", "red", "0.6", "$testcam mark two --status failed"
    run = cli_runner.run(build_app_command(*steps))
    assert run.open_video(run.find_chapter("two")["clip"]).get_color_names(100, 200)[-2:] == [
        "green",
        "red",
    ]


def test_mark_outside_a_recording_is_an_error(cli_runner):
    run = cli_runner("mark", "title", "--json")
    assert (run.returncode, json.loads(run.stdout)["error"]["code"]) == (1, "not-recording")


def test_a_line_over_the_limit_is_rejected_and_the_next_is_read(cli_runner):
    code = "import os; open(os.environ['TESTCAM_MARKS'], 'a').write('x' * 3_000_000 + '\\nnext')"
    run = cli_runner.run([sys.executable, "-c", code])
    assert [chapter["title"] for chapter in run.chapters] == ["next"]
    assert "1 MiB" in run.warnings["bad-mark"]


def test_a_line_with_no_time_is_timed_by_when_it_was_written(cli_runner):
    steps = "red", "4.5", '$echo late >> "$TESTCAM_MARKS"', "blue", "1"
    run = cli_runner.run(build_app_command(*steps), "--no-trim")
    durations = dict(run.open_video().get_color_durations())
    blue_start_s = run.open_video().duration_s - durations["blue"]
    assert run.find_chapter("late")["start_s"] == pytest.approx(blue_start_s, abs=0.2)
