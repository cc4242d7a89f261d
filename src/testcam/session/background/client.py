"""Starts and stops recordings that outlive the caller, for the CLI, MCP and the Python API."""

import contextlib
import dataclasses
import logging
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from testcam import formatting, log, manifest
from testcam.errors import Fault, NoScreenError
from testcam.log import suppress_and_log
from testcam.manifest import Manifest
from testcam.options.table import Options
from testcam.output.failures import (
    FailedTest,
    format_lead_time,
    list_failed_tests,
    list_recent_steps,
)
from testcam.processes.children import HelperProcess
from testcam.session.background import registry
from testcam.session.background.messages import (
    DISCARD_SIGNAL,
    FINISH_SIGNAL,
    StartFailed,
    StartRequest,
    StartSucceeded,
)
from testcam.session.background.registry import Session
from testcam.storage.work_directory import find_orphaned_work_directory

DEFAULT_MAX_DURATION_S = 600.0
_MAX_FAILURE_COUNT = 20
#: `record_for_duration` sets the daemon's time limit this much later, in case it is killed itself.
_TIME_LIMIT_MARGIN_S = 5

logger = logging.getLogger(__name__)

#: By session id, the daemons that this process started, and so has to reap.
_daemons: dict[str, HelperProcess[StartSucceeded | StartFailed]] = {}


@dataclasses.dataclass(frozen=True)
class Result:
    """A finished recording. `manifest` is None if it was discarded or nothing was to be kept."""

    id: str
    folder: Path
    manifest: Manifest | None

    @property
    def video(self) -> Path | None:
        recordings = self.manifest.recordings if self.manifest else []
        return self.folder / recordings[0].video if recordings else None

    def build_summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        if not self.manifest:
            return {"id": self.id, "discarded": True}
        videos = [
            {
                "video": str(self.folder / recording.video),
                "duration_s": recording.duration_s,
                "wall_s": recording.wall_s,
                "size_bytes": recording.size_bytes,
                "stop_reason": recording.stop_reason,
            }
            for recording in self.manifest.recordings
        ]
        failed_tests = list_failed_tests(self.manifest)[:_MAX_FAILURE_COUNT]
        return {
            "id": self.id,
            "folder": str(self.folder),
            "report": str(self.folder / "report.html"),
            **(videos[0] if videos else {"video": None}),
            "recordings": videos,
            "failures": [self._describe_failure(test) for test in failed_tests],
            "warnings": [
                {"code": warning.code, "message": warning.message}
                for warning in self.manifest.warnings
            ],
        }

    def _describe_failure(self, test: FailedTest) -> dict[str, Any]:
        return {
            "title": test.title,
            "headline": test.headline,
            "location": test.location and f"{test.location.file}:{test.location.line}",
            "causes": [f"{format_lead_time(cause)}: {cause.text}" for cause in test.causes],
            "steps": [step.title for step in list_recent_steps(test.chapter)[1]],
            "clip": test.chapter.clip and str(self.folder / test.chapter.clip),
        }


def start_session(
    option_values: dict[str, Any], *, should_exit_with_parent: bool = True
) -> Session:
    """Start a daemon with `option_values`, and return once capture is live.

    Without `should_exit_with_parent`, another process may be the one that stops it.
    """
    log.detach_logger()
    defaults: dict[str, Any] = {"max_duration": DEFAULT_MAX_DURATION_S}
    request = StartRequest(Options(**defaults | option_values), should_exit_with_parent)
    with tempfile.NamedTemporaryFile() as output_file:
        daemon: HelperProcess[StartSucceeded | StartFailed] = HelperProcess(
            "testcam.session.background.daemon",
            incoming_type=StartSucceeded | StartFailed,
            log_path=Path(output_file.name),
        )
        try:
            daemon.channel.send(request)
            reply = daemon.channel.receive_message()
        except KeyboardInterrupt:
            daemon.process.send_signal(DISCARD_SIGNAL)
            raise
        if isinstance(reply, StartSucceeded):
            _daemons[reply.session_id] = daemon
            return registry.select_session(reply.session_id)
        daemon.process.wait()
        if not reply:
            raise NoScreenError(f"the recorder did not start: {daemon.read_last_log_line()}")
    fault = Fault(reply.code, reply.message)
    fault.exit_code = reply.exit_code
    raise fault


def stop_session(session: Session, *, should_discard: bool = False) -> Result:
    """Stop `session` and return its run, or with `should_discard` delete that.

    This also collects a session that reached its time limit, and recovers one whose daemon died.
    """
    if session.is_process_alive():
        with suppress_and_log(logger, "signal the daemon", ProcessLookupError):
            os.kill(session.pid, DISCARD_SIGNAL if should_discard else FINISH_SIGNAL)
        session.wait_for_exit()
    if daemon := _daemons.pop(session.id, None):
        daemon.process.wait()
    session.remove_files()
    directory, result = Path(session.folder), None
    if should_discard:
        for path in filter(None, (find_orphaned_work_directory(directory), directory)):
            shutil.rmtree(path, ignore_errors=True)
    elif (directory / manifest.FILE_NAME).exists():
        result = manifest.load_manifest(directory)
    elif directory.exists() and not log.has_only_log(directory):
        from testcam.session.recovery import render_run

        result, _ = render_run(directory, {}, has_cli_overrides=False)
    return Result(session.id, directory, result)


def record_for_duration(
    duration_s: float | None, option_values: dict[str, Any]
) -> tuple[Result, str]:
    """Record for `duration_s`, or for the default duration. Ctrl+C ends the recording early.

    Return the result, and a warning if the duration was clamped to `--max-duration`.
    """
    duration_s = duration_s or option_values.get("default_duration", Options.default_duration)
    max_duration_s, warning = option_values.get("max_duration", DEFAULT_MAX_DURATION_S), ""
    if duration_s > max_duration_s:
        requested, maximum = map(formatting.format_duration, (duration_s, max_duration_s))
        warning = f"{requested} is over the limit, so {maximum} is recorded. Raise --max-duration."
        duration_s = max_duration_s
    session = start_session(option_values | {"max_duration": duration_s + _TIME_LIMIT_MARGIN_S})
    with contextlib.suppress(KeyboardInterrupt):
        time.sleep(duration_s)
    return stop_session(session), warning
