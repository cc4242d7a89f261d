"""`testcam run`. Whatever goes wrong with the recording, the exit status is the command's."""

import logging
import os
import time
from collections.abc import Sequence

from testcam import console, log
from testcam.errors import CommandLaunchError, Fault, NoScreenError
from testcam.injected.hooks.python.testcam_node_filter import remove_node_hooks
from testcam.injected.node_launcher import add_node_launcher
from testcam.injected.runner_launchers import add_runner_launchers
from testcam.options.table import Options
from testcam.processes.supervisor import Supervisor
from testcam.session.recorder import Recorder
from testcam.session.run_info import create_run_info
from testcam.session.run_log import print_log_path

#: CI systems kill a cancelled job's processes soon after their first signal. Rendering may last
#: this long after that signal, and at least `_MIN_RENDER_TIMEOUT_S` after the command has exited.
_CANCEL_TIMEOUT_S = 4.5
_MIN_RENDER_TIMEOUT_S = 1.5

logger = logging.getLogger(__name__)


def record_command(command: Sequence[str], options: Options) -> int:
    """Run and record `command`, and return its exit status."""
    supervisor = Supervisor()
    try:
        recorder = Recorder(
            create_run_info(options, command[0]), is_cancelled=supervisor.poll_signals
        )
    except NoScreenError:
        if supervisor.cancel_signal:
            return 128 + supervisor.cancel_signal
        raise
    except OSError as error:
        raise NoScreenError(f"cannot set up the recording: {error}") from None
    try:
        supervisor.poll_signals()
        if supervisor.cancel_signal:
            recorder.discard_run()
            return 128 + supervisor.cancel_signal
        status = _run_command(command, recorder, supervisor)
        _finish_recording(status, recorder, supervisor)
        return status
    finally:
        try:
            recorder.close()
            print_log_path(recorder.output_directory)
        except Exception as error:  # noqa: BLE001 - nothing may change the verdict
            console.print_message(f"warning: cannot clean up: {error!r} [render-unfinished]")


def _run_command(command: Sequence[str], recorder: Recorder, supervisor: Supervisor) -> int:
    variables = {**os.environ, **recorder.env}
    env = {name: value for name, value in variables.items() if value is not None}
    env = add_runner_launchers(command, env, recorder.scratch_directory / "launchers")
    env = remove_node_hooks([*command], add_node_launcher(command, env))
    if env.get("MOCHA_OPTIONS") != variables["MOCHA_OPTIONS"]:
        console.print_message("under Node's permission model, Node's runners get no chapters")
    try:
        return supervisor.run(command, env, recorder.children.register_process)
    except OSError as error:
        recorder.discard_run()
        raise CommandLaunchError(command[0], error) from None


def _finish_recording(status: int, recorder: Recorder, supervisor: Supervisor) -> None:
    """Finish the run of a command that exited with `status`, and print its summary."""
    exit_time = time.monotonic()

    def is_past_deadline() -> bool:
        supervisor.poll_signals()
        deadline = max(
            supervisor.cancel_time + _CANCEL_TIMEOUT_S, exit_time + _MIN_RENDER_TIMEOUT_S
        )
        return supervisor.cancel_signal is not None and time.monotonic() > deadline

    try:
        # Imported here, so that it does not delay the command's start.
        from testcam.output.terminal import print_summary

        result = recorder.finish_run(
            status, is_cancelled=bool(supervisor.cancel_signal), is_past_deadline=is_past_deadline
        )
        print_summary(result, recorder.output_directory)
    except Fault as fault:
        logger.debug("the run is unfinished: %s", fault)
        console.print_message(f"warning: {fault} [{fault.code}]")
    except Exception as error:
        logger.exception("cannot finish the run")
        console.print_message(
            f"warning: the recording could not be finished: {error!r}. {log.REPORT_REQUEST} "
            "[render-unfinished]"
        )
