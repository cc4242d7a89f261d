"""Runs the real action.yml under act, in a network namespace that has only loopback."""

import io
import json
import os
import shlex
import shutil
import subprocess
import textwrap
import zipfile

import pytest
from act_runner import require_program
from github_double import make_pull_request_event
from support import ROOT, Video, build_app_command

from testcam.github.comment_state import decode_state

pytestmark = pytest.mark.xdist_group("action")
RED_APP_COMMAND = shlex.join(build_app_command("red", "0.6"))
ACTION_PATHS = [ROOT / "action.yml", ROOT / "setup/action.yml", ROOT / "publish/action.yml"]
WORKFLOW_PATHS = [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/workflows/*.yml")]


def test_a_failing_script_fails_the_step_and_is_published(act, github):
    script = f"""
        echo "dir=$(basename "$PWD") $(env | grep -cE '^TESTCAM_(INPUT|OPTION|TOKEN)')"
        value='$(touch injected) "quoted"'
        testcam mark "pay $value"
        {RED_APP_COMMAND}
        exit 3
    """
    inputs = {
        "run": textwrap.dedent(script),
        "working-directory": "sub",
        "git-previews": True,
        "retention-days": 1,
    }
    inputs |= {
        "screen": "640x480",
        "mask": "0,0,50,50\n100,0,9,9",
        "name": "a $(touch injected) name",
    }
    result = act.run(
        [
            {"run": 'mkdir sub; echo "$PATH" > before'},
            {"id": "record", "uses": "OWNER/testcam@v1", "with": inputs},
            {
                "if": "always()",
                "env": {"OUT": "${{ toJSON(steps.record.outputs) }}"},
                "run": f'echo "$OUT" > {act.directory}/out; [ "$PATH" = "$(cat before)" ] && [ ! -e sub/injected ] && echo UNTOUCHED',
            },
        ]
    )
    assert (
        result.returncode == 1 and "dir=sub 0" in result.stdout and "| UNTOUCHED" in result.stdout
    ), result.stdout
    outputs = json.loads((act.directory / "out").read_text())
    assert outputs["exit-code"] == "3" and outputs["comment-url"] == github.comments[0]["html_url"]
    assert all(
        outputs[name] in github.comment_body for name in ("report-url", "video-url", "artifact-url")
    )
    assert "pay $(touch injected)" in github.comment_body and "![Recording]" in github.comment_body
    report, video, bundle_zip = (
        github.objects[str(artifact["id"])] for artifact in github.artifacts
    )
    assert report.startswith(b"<!doctype html>")
    (act.directory / "video.mp4").write_bytes(video)
    assert (
        Video(act.directory / "video.mp4").get_color_names()[-1],
        Video(act.directory / "video.mp4").get_color_names(4, 4),
    ) == ("red", ["mask"])
    archive = zipfile.ZipFile(io.BytesIO(bundle_zip))
    names = archive.namelist()
    assert any(name.endswith("manifest.json") for name in names) and not any(
        "takes" in name for name in names
    )
    assert not {report, video} & {archive.read(name) for name in names}
    assert {artifact["days"] for artifact in github.artifacts} == {"1"}


def test_matrix_jobs_and_repeated_steps_share_one_comment_and_have_unique_artifacts(act, github):
    step = {"uses": "OWNER/testcam@v1", "with": {"run": RED_APP_COMMAND, "screen": "640x480"}}
    # `pull-requests: write` may not permit a reaction on the pull request.
    github.inject_fault("issues/7/reactions", 403, always=True)
    result = act.run([step, step], strategy={"matrix": {"shard": [1, 2]}})
    assert result.returncode == 0, result.stdout
    assert len({artifact["name"] for artifact in github.artifacts}) == 12
    assert {artifact["days"] for artifact in github.artifacts} == {"14"}
    assert [run.name for run in decode_state(github.comment_body)] == ["test (1)"] * 2 + [
        "test (2)"
    ] * 2


def test_upload_and_comment_errors_do_not_fail_the_job(act, github):
    github.inject_fault("POST /(issues|git)", 403, always=True)
    step = {
        "uses": "OWNER/testcam@v1",
        "with": {"run": RED_APP_COMMAND},
        "env": {"UPLOADS_FAIL": "all"},
    }
    result = act.run([step], make_pull_request_event(is_fork=True))
    assert result.returncode == 0 and "fork's token is read-only" in result.stdout, result.stdout
    assert "The files could not be uploaded" in result.stdout


def test_standalone_files_stay_in_the_zip_if_their_upload_fails(act, github):
    step = {"uses": "OWNER/testcam@v1", "with": {"run": RED_APP_COMMAND}}
    result = act.run([step | {"env": {"UPLOADS_FAIL": "archive=false"}}])
    (artifact,) = github.artifacts
    names = zipfile.ZipFile(io.BytesIO(github.objects[str(artifact["id"])])).namelist()
    assert {"html", "mp4"} <= {name.rpartition(".")[2] for name in names}, result.stdout


def test_pipefail_is_set_unless_the_shell_input_overrides_it(act):
    def make_step(name, **shell):
        inputs = {"run": "(exit 5) | tee log", "comment": "never", **shell}
        return {"id": name, "uses": "OWNER/testcam@v1", "with": inputs, "if": "always()"}

    report = "echo codes=${{ steps.a.outputs.exit-code }},${{ steps.b.outputs.exit-code }}."
    result = act.run(
        [make_step("a"), make_step("b", shell="bash -e {0}"), {"if": "always()", "run": report}]
    )
    assert "| codes=5,0." in result.stdout, result.stdout


def test_an_issue_comment_run_finds_its_pull_request(act, github):
    event = {"issue_comment": None, "issue": {"number": 7, "pull_request": {"url": "7"}}}
    result = act.run([{"uses": "OWNER/testcam@v1", "with": {"run": "false"}}], event)
    assert "Failed" in github.comment_body, result.stdout


def test_a_killed_step_is_still_rendered_and_published(act, github):
    kill_step = "$kill -9 $(ps -o ppid= -p $TESTCAM); sleep 30"
    script = f"export TESTCAM=$PPID; {shlex.join(build_app_command('red', '0.8', kill_step))}"
    result = act.run([{"uses": "OWNER/testcam@v1", "with": {"run": script}}])
    assert (
        result.returncode == 1
        and "Cancelled" in github.comment_body
        and "[Video]" in github.comment_body
    ), result.stdout


def test_a_pass_without_a_recording_replaces_the_failure_in_the_comment(act, github):
    for script in (f"{RED_APP_COMMAND}; false", RED_APP_COMMAND):
        act.run(
            [{"uses": "OWNER/testcam@v1", "with": {"run": script, "keep": "failures"}}],
            attempt=len(github.comments) + 1,
        )
    assert "Passed" in github.comment_body and "Failed" not in github.comment_body


@pytest.mark.parametrize(("python", "exit_code"), [("none", 0), ("too old", 6)])
def test_without_a_usable_python_the_script_still_runs(act, python, exit_code):
    (bin_directory := act.directory / "tools").mkdir()
    for name in ("bash", "chmod", "env", "grep", "mkdir"):
        (bin_directory / name).symlink_to(shutil.which(name))
    if python == "too old":
        (bin_directory / "python3").write_text("#!/bin/sh\necho SyntaxError >&2; exit 1\n")
        (bin_directory / "python3").chmod(0o755)
    script = f'testcam mark one; echo "inputs=$(env | grep -c ^TESTCAM_)"; (exit {exit_code}) | env'
    result = act.run(
        [
            {
                "id": "record",
                "uses": "OWNER/testcam@v1",
                "with": {"run": script},
                "env": {"PATH": str(bin_directory)},
            },
            {"if": "always()", "run": "echo code=${{ steps.record.outputs.exit-code }}."},
        ]
    )
    assert result.returncode == bool(exit_code), result.stdout
    for line in ("runs unrecorded", "| inputs=0", f"| code={int(bool(exit_code))}."):
        assert line in result.stdout, result.stdout


def test_setup_and_publish_work_alone_and_workflow_run_merges_their_artifacts(act, github):
    result = act.run(
        [
            {"uses": "OWNER/testcam/setup@v1"},
            {
                "run": f"testcam run --name first -- {RED_APP_COMMAND}; "
                f"testcam run --name second -- {RED_APP_COMMAND} '$testcam mark broke --status failed'"
            },
            {
                "uses": "OWNER/testcam/publish@v1",
                "with": {"path": "testcam-recordings", "comment": "never"},
            },
        ]
    )
    assert (result.returncode, len(github.artifacts), github.comments) == (0, 3, []), result.stdout
    triggering_run = {
        "id": 9,
        "name": "CI",
        "head_sha": "a" * 40,
        "head_branch": "fix",
        "head_repository": {"owner": {"login": "fan"}},
    }
    result = act.run([{"uses": "OWNER/testcam/publish@v1"}], {"workflow_run": triggering_run})
    assert [run.name for run in decode_state(github.comment_body)] == ["second", "first"], (
        result.stdout
    )
    assert "broke" in github.comment_body and "/actions/runs/9/artifacts/" in github.comment_body


@pytest.mark.parametrize(
    "command",
    [
        ["check-jsonschema", "--builtin-schema", "vendor.github-actions", *ACTION_PATHS],
        ["actionlint", *WORKFLOW_PATHS],
        [
            "zizmor",
            "--offline",
            "--config",
            ROOT / ".github/zizmor.yml",
            *ACTION_PATHS,
            *WORKFLOW_PATHS,
        ],
    ],
    ids=lambda command: command[0],
)
def test_the_linters_pass(command):
    require_program(command[0])
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=os.environ)
    assert process.returncode == 0, process.stdout + process.stderr
