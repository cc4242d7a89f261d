"""Imports video files, a user's or a simulator's, as raw recordings when their run is finished."""

import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec

from testcam.errors import Fault
from testcam.storage.budget import StorageBudget
from testcam.storage.directories import PendingVideo, RunDirectory, RunInfo
from testcam.storage.journal import Journal


def import_pending_videos(
    directory: RunDirectory,
    info: RunInfo,
    on_progress: Callable[[float], None],
    secrets: frozenset[str] | None,
) -> None:
    """Import the video that each `.pending` file in `directory` names, and delete that file.

    OCR covers the run's `secrets`. None means that they are unknown, as after a crash.
    """
    for pending_file in sorted(directory.raw_recordings_directory.glob("*.pending")):
        from testcam.capture.ocr.schedule import FileSchedule
        from testcam.capture.ocr.service import OcrService
        from testcam.capture.ocr.writer import OcrRecordingWriter
        from testcam.capture.video import import_video

        pending = msgspec.json.decode(pending_file.read_bytes(), type=PendingVideo)
        raw_recording = directory.get_raw_recording(pending_file.stem)
        video_path, journal = directory.raw_recordings_directory / pending.path, Journal(directory)
        # An earlier import may have been interrupted.
        shutil.rmtree(raw_recording.path, ignore_errors=True)
        budget = StorageBudget(info.options.max_size, directory.path, lambda _: 0)
        ocr = OcrService()
        ocr.add_secrets(secrets or frozenset())
        try:
            if pending.requires_ocr and secrets is None:
                raise Fault(
                    "bad-video", "the run was interrupted before OCR had searched it for secrets"
                )
            import_video(
                video_path,
                OcrRecordingWriter(
                    raw_recording, pending.header, info, budget, journal, ocr, FileSchedule()
                ),
                pending.header.start_t,
                pending.end_t,
                on_progress,
            )
        except Fault as fault:
            if pending.header.source == "video":
                raise
            journal.add_warning(
                "capture-failed",
                f"The recorder of {pending.header.name} left no usable video: {fault}.",
            )
        finally:
            ocr.close()
            journal.close()
        pending_file.unlink()
        if not Path(pending.path).is_absolute():
            video_path.unlink(missing_ok=True)
