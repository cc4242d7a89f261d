"""The step after the script: finishes rendering its run, and creates the files to upload."""

import logging
import os
import shutil
import signal
from pathlib import Path

import msgspec
import psutil

from testcam import log, manifest
from testcam.action import baseline_cache, container
from testcam.action.inputs import INPUT_PREFIX, PrepareUploadInputs
from testcam.action.run import RUN_PATH_FILE
from testcam.errors import Fault
from testcam.github import bundle, workflow
from testcam.github.context import WorkflowContext
from testcam.storage.run_discovery import find_run_directories, is_finished

logger = logging.getLogger(__name__)

#: How the runner cancels a step: each signal, and how many seconds it then waits for an exit.
_CANCEL_SEQUENCE = ((signal.SIGINT, 7.5), (signal.SIGTERM, 2.5), (signal.SIGKILL, 2.5))


def prepare_upload(inputs: PrepareUploadInputs) -> None:
    """Create the bundle and the baseline's cache entry, and set the outputs that name them."""
    context = WorkflowContext.from_environment()
    _cancel_run_step(inputs.step_directory)
    container.remove_container(inputs.step_directory)
    run_directories = _find_and_finish_runs(inputs)
    if run_directories:
        workflow.set_output("run-directory", run_directories[0])
    elif inputs.exit_code is not None or inputs.is_cancelled:
        run_directories = [_create_verdict_only_run(inputs, context)]
    else:
        return
    step_id = f"{os.environ.get('GITHUB_JOB', '')}/{inputs.matrix}/{inputs.step_directory.name}"
    step = bundle.JobStep(step_id, inputs.matrix_label, context.attempt, inputs.is_cancelled)
    _set_bundle_outputs(bundle.create_bundle(run_directories, inputs.step_directory, step))
    if not inputs.is_cancelled and inputs.exit_code is not None:
        baseline_cache.prepare_cache_save(inputs.step_directory, context)


def _set_bundle_outputs(job_bundle: bundle.Bundle) -> None:
    workflow.set_output("bundle-name", job_bundle.directory.name)
    workflow.set_output("bundle", job_bundle.directory)
    for name, file in (("report", job_bundle.report), ("video", job_bundle.video)):
        if file:
            workflow.set_output(name, file.path)
            workflow.set_output(f"exclude-{name}", f"!{file.bundled_path}")


def _cancel_run_step(step_directory: Path) -> None:
    """Cancel the `run` step of `step_directory`, if it is still running.

    In a `container:` job, the runner's signals reach only its `docker exec` client.
    """
    try:
        process = psutil.Process(int((step_directory / "pid").read_text()))
        # The pid may have been reused by another process, including this one.
        directory = process.environ().get(f"{INPUT_PREFIX}STEP_DIRECTORY")
        if directory != str(step_directory) or process == psutil.Process():
            return
        for signal_number, timeout_s in _CANCEL_SEQUENCE:
            process.send_signal(signal_number)
            try:
                process.wait(timeout_s)
                return
            except psutil.TimeoutExpired:
                logger.debug("the run step is alive %g s after %s", timeout_s, signal_number.name)
    except (OSError, ValueError, psutil.Error) as error:
        logger.debug("there is no run step to cancel: %s", error)


def _find_and_finish_runs(inputs: PrepareUploadInputs) -> list[Path]:
    """Return the run directories to upload, after rendering those that are unfinished."""
    paths = [*inputs.run_paths]
    if (run_path_file := inputs.step_directory / RUN_PATH_FILE).exists():
        path = Path(run_path_file.read_text())
        paths = [path] if path.exists() and not log.has_only_log(path) else []
    directories = find_run_directories(paths)
    for directory in directories:
        if not is_finished(directory):
            from testcam.session.recovery import render_run

            try:
                render_run(directory, {}, has_cli_overrides=False)
            except Fault as fault:
                workflow.emit_annotation("warning", "testcam", str(fault))
    # With `--keep failures`, rendering deletes a run that passed.
    return [directory for directory in directories if directory.exists()]


def _create_verdict_only_run(inputs: PrepareUploadInputs, context: WorkflowContext) -> Path:
    """Create a run directory with only a manifest and any log, for a script that left no recording.

    Its verdict must still replace an earlier failure in the comment.
    """
    name = inputs.name or os.environ.get("GITHUB_JOB", "run")
    run_manifest = manifest.Manifest(manifest.VERSION, name, inputs.exit_code, [], [])
    run_manifest.commit, run_manifest.cancelled = context.commit, inputs.is_cancelled
    directory = inputs.step_directory / "run"
    directory.mkdir()
    (directory / manifest.FILE_NAME).write_bytes(msgspec.json.encode(run_manifest))
    if (run_path_file := inputs.step_directory / RUN_PATH_FILE).exists():
        log_file = Path(run_path_file.read_text(), log.FILE_NAME)
        if log_file.exists():
            shutil.copy(log_file, directory)
    return directory
