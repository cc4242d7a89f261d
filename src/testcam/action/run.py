"""The step that records the script. After its setup, it execs `testcam run` or `docker run`.

An `image` has its own testcam, so that code path needs only the standard library, and works even
if testcam could not be installed on the runner.
"""

import logging
import os
import signal
import sys
from typing import NoReturn

from testcam import interpreter
from testcam.action import container
from testcam.action.inputs import RunInputs
from testcam.errors import CommandLaunchError
from testcam.github import workflow

logger = logging.getLogger(__name__)

#: A file in the step directory, to which the recorder writes the run directory's path.
RUN_PATH_FILE = "run-path"


def exec_recorder(inputs: RunInputs, script_command: list[str]) -> NoReturn:
    """Replace this process with a recorder of `script_command`, which runs the `run` input."""
    flags = [*inputs.flags]
    if inputs.api_level or inputs.system_image:
        from testcam.action import emulator

        flags.append(f"--avd={emulator.create_avd(inputs)}")
    os.environ["TESTCAM_FOLDER_FILE"] = str(inputs.step_directory / RUN_PATH_FILE)
    # Separate from `flags`, because paths on the runner do not belong in the reproduce command.
    baseline_flags = _prepare_baseline_flags(inputs)
    recorder = [sys.executable, "-I", "-m", "testcam"]
    if inputs.image:
        recorder = container.prepare_container_command(inputs, flags, script_command)
    _restore_process_state()
    try:
        os.execvp(recorder[0], [*recorder, "run", *flags, *baseline_flags, "--", *script_command])
    except OSError as error:
        raise CommandLaunchError(recorder[0], error) from None


def _prepare_baseline_flags(inputs: RunInputs) -> list[str]:
    """Return the flags that name the baseline to compare with, and where to write the new one."""
    if inputs.baseline:
        return [f"--baseline={inputs.baseline}"]
    input_directory = output_directory = None
    try:
        from testcam.action import baseline_cache

        input_directory, output_directory = baseline_cache.prepare_baseline_paths(
            inputs.step_directory
        )
    except ImportError as error:
        logger.debug("testcam is not installed, so no baseline was restored: %s", error)
    except (OSError, ValueError) as error:
        workflow.emit_annotation("warning", "testcam", f"Could not use the baseline: {error}")
    # An empty value skips writing a baseline that no later step would save.
    flags = [f"--baseline-output={output_directory or ''}"]
    if input_directory:
        flags.append(f"--baseline={input_directory}")
    return flags


def _restore_process_state() -> None:
    """Undo what Python did at startup and exec would keep: two ignored signals, and the locale."""
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    interpreter.restore_locale()
