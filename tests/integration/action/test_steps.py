"""Starts the action's steps as the runner does, for the cases that act cannot simulate."""

import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest
from act_runner import skip_or_fail
from recording_builder import RecordingBuilder
from support import ROOT, RunResult, build_app_command, build_environment, wait_until

from testcam.action.baseline_cache import CachePlan
from testcam.action.shards import MatrixJob
from testcam.comparison.baseline.reader import open_baseline
from testcam.github import bundle

pytestmark = pytest.mark.xdist_group("action")
UV = Path(sys.executable).with_name("uv")
RED_APP_COMMAND = shlex.join(build_app_command("red", "0.6"))


class StepRunner:
    """Runs steps with `directory` as their working directory, step directory and RUNNER_TEMP."""

    def __init__(self, directory, python):
        self.directory, self.python = directory, str(python)
        self.env = build_environment(
            RUNNER_TEMP=str(directory), GITHUB_OUTPUT=str(directory / "output")
        )

    def start(self, *command, **inputs):
        inputs = {"step_directory": self.directory, "python": self.python} | inputs
        env = self.env | {f"TESTCAM_INPUT_{name.upper()}": str(inputs[name]) for name in inputs}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            command, cwd=self.directory, env=env, start_new_session=True, **pipes
        )

    def start_script(self, script, **inputs):
        command = (sys.executable, "-I", ROOT / "entrypoint.py", "action", "run")
        return self.start(*command, run=script, **inputs)

    def run_script(self, script, **inputs):
        """Run the `run` step to its end, and return `(output, exit_code)`."""
        step = self.start_script(script, **inputs)
        return step.communicate(timeout=120)[0], step.returncode

    def prepare_upload(self, **inputs):
        step = self.start(self.python, "-I", "-m", "testcam.action", "prepare-upload", **inputs)
        return step.communicate(timeout=120)[0]

    def run_installer(self, python, action=ROOT):
        step = self.start(python, "-I", action / "entrypoint.py", "action", "install")
        return step.communicate(timeout=240)[0]


@pytest.fixture
def steps(tmp_path):
    return StepRunner(tmp_path, sys.executable)


@pytest.mark.parametrize("python", [sys.executable, ""], ids=["recorded", "unrecorded"])
@pytest.mark.parametrize(
    ("shell", "script", "expected_code"),
    [
        ("", "testcam mark {one}; (exit 5) | cat; exit 9", 5),
        ("sh", "(exit 5) | cat; testcam mark one; (exit 6); exit 9", 6),
        ("bash --noprofile {0} 'an argument'", 'false; exit "${#1}"', 11),
        ("python", "import sys; sys.exit(7 if __file__.endswith('.py') else 1)", 7),
        ("zsh", "true", 2),
        ("bash '{0}", "true", 2),
        ("bash", " ", 2),
    ],
)
def test_the_shell_input_behaves_as_in_a_run_step(steps, python, shell, script, expected_code):
    output, exit_code = steps.run_script(script, shell=shell, python=python)
    assert exit_code == expected_code and ("::error" in output) == (expected_code == 2), output


def test_an_invalid_boolean_input_is_named_in_the_error(steps):
    steps.env |= {"TESTCAM_OPTION_TRIM": "maybe", "GITHUB_ACTIONS": "true"}
    output, exit_code = steps.run_script("true")
    assert exit_code == 2 and output.startswith("::error title=testcam::trim: cannot use 'maybe'")


def test_an_unrecorded_script_does_not_inherit_pythons_coerced_locale(steps):
    steps.env = {name: value for name, value in steps.env.items() if name[:3] not in ("LC_", "LAN")}
    assert steps.run_script('test -z "${LC_CTYPE-}"', python="")[1] == 0


def test_a_cancel_reaches_the_script(steps):
    step = steps.start_script(f"trap 'exit 77' INT; {RED_APP_COMMAND}; touch ready; sleep 60")
    wait_until((steps.directory / "ready").exists, 90)
    step.send_signal(signal.SIGINT)
    assert step.wait(30) == 77 and "exit-code=77" in (steps.directory / "output").read_text()


def test_a_step_that_no_signal_reached_is_cancelled_by_the_next(steps):
    """In a `container:` job, the runner kills only its `docker exec`, and the step keeps running."""
    step = steps.start_script(f"trap 'exit 77' INT; {RED_APP_COMMAND}; touch ready; sleep 60")
    wait_until((steps.directory / "ready").exists, 90)
    step.stdout.close()
    upload_step = steps.start(
        sys.executable, "-m", "testcam.action", "prepare-upload", outcome="cancelled"
    )
    assert step.wait(60) == 77
    assert upload_step.wait(60) == 0 and len([*steps.directory.glob("testcam-*.mp4")]) == 1
    run = RunResult(Path((steps.directory / "run-path").read_text()))
    assert run.manifest["cancelled"] and "red" in run.open_video().get_color_names()


def test_a_process_that_reuses_the_steps_pid_is_not_signalled(steps):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as unrelated_process:
        (steps.directory / "pid").write_text(str(unrelated_process.pid))
        steps.prepare_upload()
        assert unrelated_process.poll() is None


def test_a_cancel_before_recording_starts_is_reported_as_cancelled(steps, cli_runner):
    steps.prepare_upload(outcome="cancelled", exit_code=130)
    assert "Cancelled" in cli_runner("publish", "--dry-run", "run").stdout


def test_an_unfinished_run_can_be_rendered_from_its_bundle(tmp_path, cli_runner):
    builder = RecordingBuilder(tmp_path / "runs").add_frame("red").advance_time(1).end_run(1)
    job_bundle = bundle.create_bundle(
        [builder.run_directory.path], tmp_path, bundle.JobStep("job", "", 1)
    )
    archive = shutil.make_archive(tmp_path / "upload", "zip", job_bundle.directory)
    shutil.rmtree(tmp_path / "runs")
    zipfile.ZipFile(archive).extractall(tmp_path / "download")
    (directory,) = (tmp_path / "download").glob("*/")
    assert (
        cli_runner("render", directory).returncode == 0
        and RunResult(directory).open_video().get_color_names()[-1] == "red"
    )


@pytest.fixture
def minimal_action(tmp_path):
    """A copy of the installer with one requirement, which has no wheel after Python 3.13."""
    (requirements := tmp_path / "action" / "requirements").mkdir(parents=True)
    shutil.copy(ROOT / "entrypoint.py", requirements.parent)
    shutil.copy(ROOT / "requirements/installer.txt", requirements)
    compile_command = [
        UV,
        "pip",
        "compile",
        "-q",
        "--generate-hashes",
        "-o",
        requirements / "runtime.txt",
        "-",
    ]
    subprocess.run(compile_command, input="lz4==4.4.4", text=True, check=True)
    return requirements.parent


def is_installed(steps):
    python = steps.directory / "testcam/venv/bin/python"
    return subprocess.run([python, "-c", "import lz4.block"]).returncode == 0


def test_the_installer_works_from_a_uv_environment_and_does_not_modify_it(steps, minimal_action):
    subprocess.run([UV, "venv", "-q", "-p", sys.executable, steps.directory / "job"], check=True)
    steps.env |= {"VIRTUAL_ENV": str(steps.directory / "job"), "UV_PYTHON": "3.8", "PIP_USER": "1"}
    assert steps.run_installer(
        steps.directory / "job/bin/python", minimal_action
    ) == "" and is_installed(steps)
    assert not [*steps.directory.glob("job/lib/*/site-packages/*-info")]


def test_the_installer_falls_back_from_a_python_that_lacks_a_wheel(steps, minimal_action):
    python = shutil.which("python3.14") or skip_or_fail("Python 3.14 is not installed")
    assert steps.run_installer(python, minimal_action) == "" and is_installed(steps)


def test_the_installer_rejects_a_hash_mismatch(steps, minimal_action):
    requirements = minimal_action / "requirements/installer.txt"
    requirements.write_text(f"{requirements.read_text().split()[0]} --hash=sha256:{'0' * 64}")
    assert "Could not install testcam" in steps.run_installer(sys.executable, minimal_action)
    assert "python=" not in (steps.directory / "output").read_text()


def test_testcam_is_still_run_where_xvfb_cannot_be_installed(steps, install_directory):
    (steps.directory / "testcam").symlink_to(install_directory)
    steps.env["PATH"] = str(steps.directory / "nothing")
    assert "Could not install xvfb" in steps.run_installer(sys.executable)
    python = steps.directory / "testcam/venv/bin/python"
    assert f"python={python}" in (steps.directory / "output").read_text()
    output, _ = steps.run_script("true", shell="/bin/sh {0}", python=python)
    assert (steps.directory / "run-path").exists() and "nothing is recorded" not in output


@pytest.mark.parametrize(("api_level", "should_install"), [("35", True), ("", False)])
def test_on_macos_testcam_is_installed_only_if_there_is_a_target(
    steps, install_directory, api_level, should_install
):
    (steps.directory / "testcam").symlink_to(install_directory)
    install_on_macos = (
        "import entrypoint, sys; sys.platform = 'darwin'; entrypoint.run_install_step()"
    )
    steps.env["PYTHONPATH"] = str(ROOT)
    step = steps.start(sys.executable, "-Bc", install_on_macos, purpose="run", api_level=api_level)
    assert (
        step.wait(60) == 0
        and ("python=" in (steps.directory / "output").read_text()) == should_install
    )


def test_the_baseline_is_written_where_the_plan_says_and_no_variable_names_it(steps):
    steps.env["GITHUB_WORKSPACE"] = str(steps.directory)
    plan = CachePlan(True, "main", MatrixJob({}), "prefix", "ab")
    (steps.directory / "baseline.json").write_bytes(msgspec.json.encode(plan))
    output, exit_code = steps.run_script("testcam mark one --status passed; ! env | grep BASELINE")
    assert exit_code == 0, output
    assert open_baseline(steps.directory / "saved").find_tests("one")
    assert not Path((steps.directory / "run-path").read_text(), "baseline").exists()


def test_rendering_a_run_does_not_write_to_a_path_that_the_run_stores(tmp_path, cli_runner):
    builder = RecordingBuilder(tmp_path / "runs", baseline_output=str(tmp_path / "elsewhere"))
    run_directory = builder.add_frame("red").advance_time(1).end_run(0).run_directory.path
    assert cli_runner("render", run_directory).returncode == 0
    assert (run_directory / "baseline").exists() and not (tmp_path / "elsewhere").exists()
