"""`python -m testcam.action STEP`. Imports are lazy, so that a step loads only what it needs."""

import logging
import sys

from testcam import log
from testcam.errors import Fault
from testcam.github import workflow

# With `python -m`, `__name__` is "__main__", which is outside the package's logger.
logger = logging.getLogger("testcam.action")

#: Each completes the warning "Could not ...".
_TASKS_BY_STEP = {
    "baseline": "find the baseline",
    "shards": "find the baseline",
    "prepare-upload": "prepare the upload",
    "publish": "publish the recording",
}


def _run_script(script_command: list[str]) -> None:
    from testcam.action.inputs import RunInputs
    from testcam.action.run import exec_recorder

    try:
        exec_recorder(RunInputs.pop_from_environment(), script_command)
    except Fault as fault:
        workflow.emit_annotation("error", "testcam", str(fault))
        sys.exit(fault.exit_code)


def _run_auxiliary_step(step: str) -> None:
    from testcam.action.inputs import BaselineInputs, PrepareUploadInputs, PublishInputs

    match step:
        case "baseline":
            from testcam.action.baseline_cache import plan_cache

            plan_cache(BaselineInputs.pop_from_environment())
        case "shards":
            from testcam.action.baseline_cache import plan_shard_restores

            plan_shard_restores(BaselineInputs.pop_from_environment())
        case "prepare-upload":
            from testcam.action.prepare_upload import prepare_upload

            prepare_upload(PrepareUploadInputs.pop_from_environment())
        case "publish":
            from testcam.action.publish import run_publish_step

            run_publish_step(PublishInputs.pop_from_environment())


def main(step: str, *script_command: str) -> None:
    """Run `step`. Only the `run` step, which takes `script_command`, can fail the job."""
    log.detach_logger()
    if step == "run":
        _run_script([*script_command])
        return
    task = _TASKS_BY_STEP[step]
    try:
        _run_auxiliary_step(step)
    except Exception as error:
        if not isinstance(error, Fault | OSError):
            logger.exception("unexpected error in the %s step", step)
        workflow.emit_annotation("warning", "testcam", f"Could not {task}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
