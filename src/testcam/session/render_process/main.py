"""The process that renders while the tests run, using only the CPU time that they leave.

An unprivileged thread cannot leave SCHED_IDLE. So a background thread in that class renders during
the run. At the end it passes its queue, open encoders included, to the main thread.
"""

import logging
import os
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from testcam import log
from testcam.comparison.baseline.location import should_store_passes
from testcam.log import suppress_and_log
from testcam.processes.channel import MessageChannel, open_parent_channel
from testcam.processes.priority import MAX_NICENESS, set_idle_scheduler, set_session_niceness
from testcam.processes.tuning import (
    configure_malloc,
    raise_gc_threshold,
    raise_open_file_limit,
    trim_heap,
)
from testcam.session.progress import throttle_progress
from testcam.session.render_process.messages import (
    FinishRequest,
    RenderCheckpoint,
    RenderFinished,
    RenderProgress,
)

if TYPE_CHECKING:
    from testcam.render.queue import RenderQueue
    from testcam.storage.directories import RunDirectory

#: The sleep when the queue is empty, and the sleep after two empty polls in a row.
_POLL_INTERVAL_S, _BACKOFF_INTERVAL_S = 1.0, 2.0
_TRIM_INTERVAL_S = 30.0
#: If a render step waited this long for a CPU, the tests are using all of them.
_MAX_CPU_WAIT_S = 0.2
#: Rendering then pauses until a CPU has been idle, for at most this many polls.
_IDLE_POLL_INTERVAL_S, _MAX_IDLE_POLL_COUNT = 0.3, 15

logger = logging.getLogger(__name__)


class BackgroundRenderThread(threading.Thread):
    """Renders the growing run at `path` until `stop_event`, and sends checkpoints to `channel`."""

    def __init__(self, path: Path, channel: MessageChannel[FinishRequest]) -> None:
        super().__init__(daemon=True)
        #: Set when the thread stops. After an error it stays None, and the main thread starts
        #: again from the encoded segments on disk.
        self.queue: RenderQueue | None = None
        self.stop_event = threading.Event()
        self._path, self._channel = path, channel
        self._checkpoints: dict[str, float] = {}

    def run(self) -> None:
        set_idle_scheduler()
        # Imported here, so that the imports too run at idle priority.
        from testcam.results.run_results import RunResults
        from testcam.storage.directories import RunDirectory

        directory = RunDirectory(self._path)
        results, options = RunResults(directory), directory.read_info().options
        while not (should_store_passes(options) or results.has_failure):
            if self.stop_event.wait(_POLL_INTERVAL_S):
                return
            results.read()
        # The main thread meets a full disk again, and reports it, unless space has been freed.
        with suppress_and_log(logger, "render in the background", OSError):
            self.queue = self._render_until_stopped(directory)

    def _render_until_stopped(self, directory: "RunDirectory") -> "RenderQueue":
        from testcam.output.report import page
        from testcam.render.queue import RenderQueue

        # The main thread needs it at the end, when the user is waiting.
        from testcam.session import finish  # noqa: F401

        logger.debug("rendering in the background")
        queue = RenderQueue(directory, directory, directory.read_info(), is_unedited=False)
        page.load_template()
        last_trim_time, has_worked = time.monotonic(), True
        while not self.stop_event.is_set():
            off_cpu_s = _get_off_cpu_time()
            was_idle, has_worked = not has_worked, queue.run_step()
            self._send_checkpoints(queue)
            if not has_worked:
                self.stop_event.wait(_BACKOFF_INTERVAL_S if was_idle else _POLL_INTERVAL_S)
            elif _get_off_cpu_time() - off_cpu_s > _MAX_CPU_WAIT_S:
                self._wait_for_idle_cpu()
            elif time.monotonic() - last_trim_time > _TRIM_INTERVAL_S:
                last_trim_time = time.monotonic()
                trim_heap()
        return queue

    def _send_checkpoints(self, queue: "RenderQueue") -> None:
        for name, video in queue.main_videos.items():
            if video.rendered_until > self._checkpoints.get(name, 0):
                logger.debug("rendered %s up to %.2f s", name, video.rendered_until)
                self._checkpoints[name] = video.rendered_until
                self._channel.send(RenderCheckpoint(name, video.rendered_until))

    def _wait_for_idle_cpu(self) -> None:
        """Sleep while all CPUs are busy: even a runnable SCHED_IDLE thread gets a share of one."""
        import psutil

        idle_s = psutil.cpu_times().idle
        for _ in range(_MAX_IDLE_POLL_COUNT):
            if self.stop_event.wait(_IDLE_POLL_INTERVAL_S) or psutil.cpu_times().idle > idle_s:
                return


def _get_off_cpu_time() -> float:
    """Return a clock, in seconds, that advances only while this thread is not on a CPU."""
    return time.monotonic() - time.thread_time()


def main(path: Path, should_follow: bool) -> None:
    """Finish the run at `path` on request. With `should_follow`, render it until then too."""
    log.configure_helper_process()
    configure_malloc()
    raise_gc_threshold()
    raise_open_file_limit()
    channel: MessageChannel[FinishRequest] = open_parent_channel(FinishRequest)
    background_thread = BackgroundRenderThread(path, channel)
    if should_follow:
        set_session_niceness(MAX_NICENESS)
        background_thread.start()
    if (request := channel.receive_message()) is None:
        os._exit(0)
    threading.Thread(target=_exit_with_parent, args=(channel,), daemon=True).start()
    if should_follow:
        background_thread.stop_event.set()
        set_session_niceness(0)
        background_thread.join()

    from testcam.storage.directories import RunDirectory

    directory, queue = RunDirectory(path), background_thread.queue
    if queue or _should_keep_run(directory):
        from testcam.session.finish import finalize_run

        logger.debug("rendering the rest of the run")
        on_progress = throttle_progress(lambda fraction: channel.send(RenderProgress(fraction)))
        finalize_run(
            directory, directory, directory.read_info(), on_progress, queue, request.secrets
        )
    else:
        logger.debug("nothing failed, so the run is removed unrendered")
        shutil.rmtree(path)
    channel.send(RenderFinished())
    os._exit(0)


def _should_keep_run(directory: "RunDirectory") -> bool:
    """Return False for a passing run with `--keep failures`, for which no codec is ever loaded."""
    from testcam.results.run_results import RunResults

    if should_store_passes(directory.read_info().options):
        return True
    results = RunResults(directory)
    results.finalize_results(0)
    return results.has_failure


def _exit_with_parent(channel: MessageChannel[FinishRequest]) -> None:
    channel.receive_message()
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), should_follow=sys.argv[2] == "follow")
