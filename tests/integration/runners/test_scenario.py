"""Runs the same scenario with every supported runner.

Each directory in fixtures/runners holds one runner's suite, and each `.toml` file in it is a
`RunnerConfig`. The suite has these tests, and shows colors with `scenario-helper` or in a page:

| Title has | Shows  | Then                                                                 |
|-----------|--------|----------------------------------------------------------------------|
| opens     | green  | passes                                                               |
| pays      | red    | waits at the barrier, and fails with "card declined"                 |
| ships     | blue   | waits at the barrier in another worker, and fails with "no courier"  |
| retries   | yellow | fails with "not yet" in its first attempt, and is rerun              |
| waits     |        | is skipped                                                           |
| stock     | white  | fails in its set-up with "no database"                               |

Each teardown shows purple, which must not be the last frame of any clip.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import pytest
from support import FIXTURES, NODE_MODULES, build_environment, classify_color

RUNNERS = FIXTURES / "runners"
FAILURES = {
    "pays": ("red", "card declined"),
    "ships": ("blue", "no courier"),
    "retries": ("yellow", "not yet"),
    "stock": ("white", "no database"),
}


@dataclass
class RunnerConfig:
    #: A shell command that runs the suite.
    command: str
    #: Features that the runner lacks: "parallel", "retry" or "skip". Without "retry", `retries` fails.
    missing_features: list[str] = field(default_factory=list)
    #: The titles of the steps of `pays`, of which the last one fails.
    steps: list[str] = field(default_factory=list)
    #: A regular expression for output that differs between runs, besides numbers and line order.
    volatile_output_pattern: str = "$^"

    def get_expected_results(self):
        """Return the status and the number of each attempt, by test."""
        return {
            "opens": [("passed", 1)],
            "pays": [("failed", 1)],
            "ships": [("failed", 1)],
            "retries": [("failed", 1)]
            + ([] if "retry" in self.missing_features else [("passed", 2)]),
            "waits": [] if "skip" in self.missing_features else [("skipped", 1)],
            "stock": [("failed", 1)],
        }

    def normalize_output(self, output):
        output = re.sub(self.volatile_output_pattern, "", output, flags=re.MULTILINE)
        output = re.sub(r" ?\(?[\d.]+ ?m?s\b\)?|\d+", "", output)
        return sorted(" ".join(line.split()) for line in output.splitlines() if line.strip())


def build_variables(config, state_directory):
    state_directory.mkdir()
    search_path = (RUNNERS, Path(sys.executable).parent, NODE_MODULES / ".bin", os.environ["PATH"])
    return {
        "PATH": os.pathsep.join(map(str, search_path)),
        "NO_COLOR": "1",
        "RECENT_NODE": str(files("playwright") / "driver" / "node"),
        "SCENARIO_STATE_DIRECTORY": str(state_directory),
        "SCENARIO_IS_PARALLEL": "" if "parallel" in config.missing_features else "1",
    }


@pytest.mark.parametrize(
    "path", sorted(RUNNERS.glob("*/*.toml")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_the_runner_reports_every_attempt_of_the_scenario(cli_runner, tmp_path_factory, path):
    config = RunnerConfig(**tomllib.loads(path.read_text()))
    shutil.copytree(path.parent, cli_runner.directory, dirs_exist_ok=True)
    shutil.copy(RUNNERS / "scenario-helper.cjs", cli_runner.directory)
    (cli_runner.directory / "node_modules").symlink_to(NODE_MODULES)
    state_root, command = tmp_path_factory.mktemp("scenario"), ["sh", "-c", config.command]
    try:
        unrecorded = subprocess.run(
            command,
            cwd=cli_runner.directory,
            env=build_environment(**build_variables(config, state_root / "plain")),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        run = cli_runner.run(command, env=build_variables(config, state_root / "recorded"))
    finally:
        # This also ends any `scenario-helper barrier` that is still waiting for the other worker.
        shutil.rmtree(state_root)

    assert run.returncode == unrecorded.returncode != 0
    assert "card declined" in unrecorded.stdout + unrecorded.stderr
    assert config.normalize_output(run.stdout) == config.normalize_output(unrecorded.stdout)
    suite_stderr = re.sub(r"(?m)^testcam: .*\n(?:  .*\n)*", "", run.stderr)
    assert config.normalize_output(suite_stderr) == config.normalize_output(unrecorded.stderr)
    assert run.warnings == {}

    expected_results = config.get_expected_results()
    chapters = sorted(run.chapters, key=lambda chapter: chapter["attempt"])
    attempts = {
        name: [c for c in chapters if name in c["title"].lower()] for name in expected_results
    }
    actual_results = {
        name: [(c["status"], c["attempt"]) for c in attempts[name]] for name in expected_results
    }
    assert actual_results == expected_results
    assert len(chapters) == sum(map(len, expected_results.values()))
    assert attempts["retries"][0].get("flaky", False) == ("retry" not in config.missing_features)

    for name, (color, error) in FAILURES.items():
        chapter = attempts[name][0]
        assert error in chapter["headline"]
        lines = (cli_runner.directory / chapter["location"]["file"]).read_text().splitlines()
        assert error in lines[chapter["location"]["line"] - 1]
        last_frame = run.open_video(chapter["clip"]).get_last_frame()
        assert (
            classify_color(last_frame[len(last_frame) * 2 // 3, last_frame.shape[1] // 2]) == color
        ), name

    if config.steps:
        steps = attempts["pays"][0]["steps"]
        assert [step["title"] for step in steps] == config.steps
        assert [step for step in steps if step.get("failed")] == steps[-1:]
    if "parallel" not in config.missing_features:
        pays, ships = attempts["pays"][0], attempts["ships"][0]
        recordings = run.manifest["recordings"]
        assert not any(pays in r["chapters"] and ships in r["chapters"] for r in recordings)
