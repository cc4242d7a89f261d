"""A run's output directory, its work directory, and a scratch directory for sockets and raw text."""

import contextlib
import logging
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec

from testcam.errors import Fault
from testcam.log import suppress_and_log
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.journal import Journal
from testcam.storage.work_directory import create_work_directory, move_to_output

#: The path of a Unix socket is limited to about 100 bytes.
_MAX_SCRATCH_PARENT_LENGTH = 60

logger = logging.getLogger(__name__)


def create_scratch_directory(stack: contextlib.ExitStack) -> Path:
    """Create a directory that is private to the user, and that `stack` removes."""
    is_short = len(tempfile.gettempdir()) <= _MAX_SCRATCH_PARENT_LENGTH
    path = Path(tempfile.mkdtemp(prefix="testcam-", dir=None if is_short else "/tmp"))
    stack.callback(shutil.rmtree, path, ignore_errors=True)
    return path


class RunDirectories:
    """Creates and locks the directories of the run `info`. `stack` moves or removes the run."""

    def __init__(self, info: RunInfo, stack: contextlib.ExitStack) -> None:
        self.output_directory = _create_output_directory(info).path
        preferred_parents = []
        # The action must find the run even if this process is killed.
        if pointer_file := os.environ.get("TESTCAM_FOLDER_FILE"):
            Path(pointer_file).write_text(str(self.output_directory))
            preferred_parents.append(Path(pointer_file).parent)
        self.work_directory = RunDirectory(
            create_work_directory(self.output_directory, preferred_parents)
        )
        #: False until recording has started, and for a run that is discarded.
        self.should_keep = False
        stack.callback(self._move_or_remove_run)
        #: The helper processes hold it too, so that nothing else renders while they write.
        self.lock_fd = self.work_directory.acquire_lock()
        stack.callback(os.close, self.lock_fd)

    @property
    def current_directory(self) -> Path:
        """The work directory, until the run has been moved or removed."""
        path = self.work_directory.path
        return path if path.exists() else self.output_directory

    def move_to_output(self) -> None:
        """Move the run to `output_directory`, unless the renderer removed it for `--keep failures`."""
        if not self.work_directory.path.exists():
            self.should_keep = False
            return
        try:
            move_to_output(self.work_directory.path, self.output_directory)
        except OSError as error:
            raise Fault(
                "render-unfinished",
                f"cannot write in {self.output_directory}: {error.strerror or error}. The run is in "
                f"{self.work_directory.path}. To move it: testcam render {self.output_directory}",
            ) from None

    def _move_or_remove_run(self) -> None:
        if not self.should_keep:
            for path in (self.work_directory.path, self.output_directory):
                shutil.rmtree(path, ignore_errors=True)
        elif self.work_directory.path.exists():
            with suppress_and_log(logger, "move the unfinished run", Fault):
                self.move_to_output()


def _create_output_directory(info: RunInfo) -> RunDirectory:
    try:
        return RunDirectory.create_for_run(info)
    except Fault as fault:
        # The tests still need their display, and the recording is still useful.
        options = replace(info.options, output_dir=tempfile.mkdtemp(prefix="testcam-recordings-"))
        directory = RunDirectory.create_for_run(msgspec.structs.replace(info, options=options))
        with contextlib.closing(Journal(directory)) as journal:
            journal.add_warning(
                fault.code, f"testcam {fault}, so it used a temporary directory. Set --output-dir."
            )
        return directory
