"""Turns a run's raw recordings into its videos, report and manifest."""

import logging
import shutil
from collections.abc import Callable

import msgspec

from testcam import log, manifest
from testcam.errors import Fault
from testcam.manifest import Manifest, RunWarning
from testcam.output.history import add_history
from testcam.output.manifest_builder import build_manifest
from testcam.output.report import page
from testcam.render.queue import RenderQueue
from testcam.session.pending_videos import import_pending_videos
from testcam.storage.directories import RunDirectory, RunInfo, write_atomically

logger = logging.getLogger(__name__)


def finalize_run(
    source: RunDirectory,
    target: RunDirectory,
    info: RunInfo,
    on_progress: Callable[[float], None],
    queue: RenderQueue | None = None,
    secrets: frozenset[str] | None = None,
) -> Manifest | None:
    """Render the raw recordings in `source` into `target`, and return the manifest.

    `on_progress` receives the fraction that is done. Rendering continues from `queue`, if given.
    `secrets` are covered in a simulator's video, and are None if the run's are unknown.
    Where `--keep failures` keeps nothing, `target` is removed and the result is None.
    """
    import_pending_videos(source, info, on_progress, secrets)
    should_keep_raw_recordings = info.options.keep_take
    try:
        queue = queue or RenderQueue(source, target, info, is_unedited=False)
        queue.results.read()
        if queue.results.attempts.has_outdated_caption:
            logger.debug("a rendered title may contain a secret, so rendering starts again")
            target.delete_rendered_files()
            queue = RenderQueue(source, target, info, is_unedited=False)
        queue.finish_rendering(on_progress)
        result = _describe_run(queue, info, target) if queue.should_keep_run else None
    except (OSError, Fault):
        raise
    except Exception as error:
        logger.exception("editing failed, so the run is rendered unedited")
        queue = RenderQueue(source, target, info, is_unedited=True)
        queue.finish_rendering(on_progress)
        result = _describe_run(queue, info, target)
        message = (
            f"Editing failed ({error!r}), so the video is uncut from there. The raw recordings are "
            f"kept. {log.REPORT_REQUEST}"
        )
        result.warnings.append(RunWarning("edit-failed", message))
        should_keep_raw_recordings = True
    if result is None:
        logger.debug("nothing failed, so the run is removed")
        shutil.rmtree(target.path)
        return None
    try:
        page.write_report(result, target.path)
    except Exception as error:
        # The videos are complete, and the manifest must still be written.
        logger.exception("cannot write the report")
        message = f"report.html was not written: {error!r}. {log.REPORT_REQUEST}"
        result.warnings.append(RunWarning("report-failed", message))
    for warning in result.warnings:
        logger.debug("warning %s: %s", warning.code, warning.message)
    write_atomically(
        target.path / manifest.FILE_NAME, msgspec.json.format(msgspec.json.encode(result), indent=1)
    )
    if should_keep_raw_recordings and source == target:
        target.delete_encoded_segments()
    else:
        shutil.rmtree(target.raw_recordings_directory)
    logger.debug("rendered %s", [recording.video for recording in result.recordings])
    return result


def _describe_run(queue: RenderQueue, info: RunInfo, target: RunDirectory) -> Manifest:
    result = build_manifest(queue, info)
    add_history(result, queue, target.path)
    return result
