"""`testcam render`: finishes an interrupted run, renders a kept one again, or cuts a video file."""

import contextlib
import dataclasses
import logging
import os
import shutil
import time
from pathlib import Path
from typing import Any

import msgspec

from testcam import console, manifest
from testcam.errors import Fault, InvalidOptionError
from testcam.log import suppress_and_log
from testcam.manifest import Manifest
from testcam.options.table import Options
from testcam.scrub import Scrubber
from testcam.session.directories import create_scratch_directory
from testcam.session.finish import finalize_run
from testcam.session.progress import throttle_progress
from testcam.session.run_log import RunLog
from testcam.storage.directories import PendingVideo, RunDirectory, RunInfo
from testcam.storage.journal import Journal, RunEnd
from testcam.storage.records import RecordingHeader
from testcam.storage.work_directory import find_orphaned_work_directory, move_to_output

#: The helper processes of a recorder that was just killed hold the lock until they exit.
_LOCK_TIMEOUT_S = 15

logger = logging.getLogger(__name__)


def render_run(
    path: Path, option_values: dict[str, Any], has_cli_overrides: bool
) -> tuple[Manifest | None, Path]:
    """Render the run or the video file at `path`. Return the manifest and the run's directory.

    An interrupted run is finished in place, with its stored options. If the run is finished, or
    `has_cli_overrides` says that a flag changes the output, it is rendered into a new directory,
    with `option_values` over its stored options.
    """
    if not path.exists():
        raise InvalidOptionError(f"{path} does not exist")
    is_video = path.is_file()
    source = _create_video_run(path, option_values) if is_video else RunDirectory(path.absolute())
    _recover_work_directory(source)
    has_cli_overrides = has_cli_overrides and not is_video
    is_finished = (path / manifest.FILE_NAME).exists()
    if is_finished and not source.info_file.exists() and not has_cli_overrides:
        return manifest.load_manifest(path), source.path
    info = source.read_info()
    # The run may have been downloaded, so a path that it stores must not be written to.
    info = msgspec.structs.replace(
        info, options=dataclasses.replace(info.options, baseline_output=None)
    )
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, source.acquire_lock(_LOCK_TIMEOUT_S))
        target = source
        if is_finished or has_cli_overrides:
            info = _override_options(info, source, option_values)
            target = RunDirectory.create_for_run(info)
        is_debug = option_values.get("debug", info.options.debug)
        on_progress = throttle_progress(
            lambda fraction: console.print_progress("rendering", fraction)
        )
        try:
            run_log = RunLog(create_scratch_directory(stack), Scrubber(os.environ), is_debug)
            run_log.collector.load_previous_log(target.path)
            run_log.get_directory = lambda: target.path
            stack.enter_context(run_log)
            logger.debug("rendering %s into %s with %s", source.path, target.path, info.options)
            return finalize_run(source, target, info, on_progress), target.path
        except Fault:
            if is_video:
                shutil.rmtree(source.path)
            raise
        except OSError as error:
            raise Fault(
                "render-failed", f"cannot render {path}: {error}. Its raw recordings are kept"
            ) from None


def _override_options(
    info: RunInfo, source: RunDirectory, option_values: dict[str, Any]
) -> RunInfo:
    """Return `info` for a new render of `source`, which by default goes beside it."""
    defaults: dict[str, Any] = {"output_dir": str(source.path.parent), "keep": "always"}
    options = dataclasses.replace(info.options, **defaults | option_values)
    return msgspec.structs.replace(
        info, options=options, render_masks=option_values.get("mask", ())
    )


def _create_video_run(path: Path, option_values: dict[str, Any]) -> RunDirectory:
    """Create a run whose only raw recording is still to be imported from the video at `path`."""
    defaults: dict[str, Any] = {"name": path.stem}
    info = RunInfo(Options(**defaults | option_values), time.time(), 0)
    directory = RunDirectory.create_for_run(info)
    directory.add_pending_video(
        "video", PendingVideo(str(path.absolute()), RecordingHeader("video", path.name))
    )
    with contextlib.closing(Journal(directory)) as journal:
        journal.add_entry(RunEnd(0, None))
    return directory


def _recover_work_directory(directory: RunDirectory) -> None:
    """Move a run into `directory` if it is still in its work directory, as its cleaner would."""
    if not (work_directory := find_orphaned_work_directory(directory.path)):
        return
    try:
        # Once the lock is free, the cleaner has either moved the run or been killed.
        with suppress_and_log(logger, f"lock {work_directory}", FileNotFoundError):
            os.close(RunDirectory(work_directory).acquire_lock(_LOCK_TIMEOUT_S))
        if work_directory.exists():
            move_to_output(work_directory, directory.path)
    except OSError as error:
        raise Fault(
            "cannot-write", f"cannot move {work_directory} to {directory.path}: {error}"
        ) from None
