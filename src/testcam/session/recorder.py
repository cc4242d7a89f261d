"""One run, from the start of its screen to its finished directory. Every entry point uses this."""

import contextlib
import logging
import os
import shlex
import shutil
import threading
from collections.abc import Callable, Mapping

import psutil

from testcam import formatting, interpreter, log, manifest
from testcam.capture.browser.discovery import BrowserFinder
from testcam.injected.environment import build_hook_environment
from testcam.injected.lost_node_hook import LostNodeHookDetector
from testcam.log import suppress_and_log
from testcam.manifest import Manifest
from testcam.ownership import WORKER_ID_VARIABLE
from testcam.processes.ancestry import TrackedProcess
from testcam.processes.children import ChildProcesses
from testcam.processes.log_collector import OUTPUT_SUFFIX
from testcam.processes.watcher import ProcessObserver, ProcessWatcher
from testcam.results.events.maven import MavenReportFinder
from testcam.results.events.reader import TestEventReader
from testcam.results.events.scrubbed_journal import ScrubbedJournal
from testcam.scrub import Scrubber
from testcam.session.capture_process.client import CaptureClient
from testcam.session.control import ControlRequest, ControlResponse, ControlServer
from testcam.session.directories import RunDirectories, create_scratch_directory
from testcam.session.disk_space import DiskSpaceGuard
from testcam.session.public_variables import remove_public_variables
from testcam.session.render_process.client import RendererClient
from testcam.session.run_log import RunLog
from testcam.session.screens.provider import ProviderResources, create_provider
from testcam.storage.directories import RunInfo
from testcam.storage.journal import Journal, RunEnd, SensitiveText, TestEvent

#: Set by an enclosing run or by the action, and not meant for this run's command.
_REMOVED_VARIABLES = (
    "TESTCAM_IN_TEST",
    WORKER_ID_VARIABLE,
    "TESTCAM_PLAYWRIGHT",
    "PYTEST_XDIST_WORKER",
    "TESTCAM_FOLDER_FILE",
    "TESTCAM_REPRODUCE",
    "TESTCAM_BASELINE",
    "TESTCAM_TOKEN",
    "TESTCAM_ATTACHMENT_TOKEN",
)

logger = logging.getLogger(__name__)


class Recorder:
    """Records the run `info`. `is_cancelled` can interrupt a slow start, such as an emulator's.

    Capture is live once this is constructed. Call `finish_run` or `discard_run`, and always `close`.
    """

    def __init__(self, info: RunInfo, *, is_cancelled: Callable[[], bool]) -> None:
        self.run_info = info
        self.on_time_limit: Callable[[], object] = lambda: None
        self._stop_event = threading.Event()
        self._is_accepting_events = False
        self._is_recording = True
        self._scrubber = Scrubber(os.environ)
        with contextlib.ExitStack() as stack:
            self._create_directories(stack)
            directories = self._directories
            self._journal = Journal(directories.work_directory, self._scrubber)
            stack.callback(self._journal.close)
            resources = self._start_helpers(stack, is_cancelled)
            self.provider = create_provider(resources)
            self._start_listeners(stack, resources)
            self._renderer = RendererClient(
                directories.work_directory.path,
                directories.output_directory,
                self.scratch_directory / f"renderer{OUTPUT_SUFFIX}",
                directories.lock_fd,
                lambda checkpoint: self._capture.report_render_progress(
                    checkpoint.recording_name, checkpoint.source_t
                ),
            )
            stack.callback(self._renderer.close)
            self.env = self._build_environment()
            self._capture_start_t = info.get_run_time()
            logger.debug("recording %s", self.provider.screens)
            threading.Thread(target=self._run_poll_loop, daemon=True).start()
            stack.callback(self._stop_event.set)
            self._log.collector.start_polling(directories.work_directory.path)
            stack.callback(self._log.collector.stop_polling)
            directories.should_keep = True
            self.close = stack.pop_all().close

    def finish_run(
        self,
        exit_code: int | None,
        *,
        is_cancelled: bool = False,
        is_past_deadline: Callable[[], bool] = lambda: False,
        should_keep_screen: bool = False,
    ) -> Manifest | None:
        """Stop capture, render, and return the manifest, or None if `--keep failures` keeps nothing.

        `exit_code` is the command's. Rendering is abandoned once `is_past_deadline` returns True.
        With `should_keep_screen`, the display or the emulator runs until `close`.
        """
        logger.debug("finishing the run: exit_code=%s, is_cancelled=%s", exit_code, is_cancelled)
        self._stop_event.set()
        run_end = RunEnd(self.run_info.get_run_time(), exit_code, is_cancelled)
        self._capture.stop(
            "cancelled" if is_cancelled else "finished", self.provider.stop_timeout_s
        )
        self._run_guarded(lambda: self.provider.report_diagnostics(exit_code))
        if not should_keep_screen:
            self.children.terminate_servers()
        self._run_guarded(lambda: self._drain_marks(is_final=True))
        self._run_guarded(lambda: self._read_junit_reports(run_end.t))
        self._journal.add_entry(run_end)
        self._disk_guard.close()
        # The renderer may remove the work directory, and it is moved afterwards.
        self._log.collector.stop_polling()
        self._renderer.finish_rendering(is_past_deadline, self._capture.secrets)
        self._directories.move_to_output()
        if not self._directories.should_keep:
            return None
        return manifest.load_manifest(self.output_directory)

    def discard_run(self) -> None:
        self._directories.should_keep = False

    def _create_directories(self, stack: contextlib.ExitStack) -> None:
        """Create the directories and the log, which `stack` writes after the run has been moved."""
        info = self.run_info
        self.scratch_directory = create_scratch_directory(stack)
        self._log = RunLog(self.scratch_directory, self._scrubber, info.options.debug)
        stack.enter_context(self._log)
        log.log_thread_exceptions()
        logger.debug("starting a run with %s", info.options)
        self._directories = directories = RunDirectories(info, stack)
        self.output_directory = directories.output_directory
        self._log.get_directory = lambda: directories.current_directory

    def _start_helpers(
        self, stack: contextlib.ExitStack, is_cancelled: Callable[[], bool]
    ) -> ProviderResources:
        """Start capture and the cleaner.

        `stack` stops capture first, then runs the provider's clean-up, and then stops the servers.
        """
        scratch_directory, lock_fd = self.scratch_directory, self._directories.lock_fd
        work_directory = self._directories.work_directory.path
        self._capture = CaptureClient(
            work_directory,
            scratch_directory / f"capture{OUTPUT_SUFFIX}",
            lock_fd,
            self._journal,
            self._handle_capture_entry,
            lambda line: self._run_guarded(lambda: self._event_reader.add_mark_line(line)),
        )
        if self.run_info.options.auto_mask:
            # The first frame needs them. Requests arrive in order, so no reply is awaited.
            self._capture.add_secrets(self._scrubber.get_secret_values(), timeout_s=0)
        self.children = ChildProcesses(
            scratch_directory, work_directory, self.output_directory, lock_fd
        )
        stack.callback(self.children.close)
        cleanup_stack = stack.enter_context(contextlib.ExitStack())
        stack.callback(self._capture.close)
        self.children.register_process(self._capture.pid, "helper")
        return ProviderResources(
            self.run_info.options,
            scratch_directory,
            self.children,
            self._capture,
            self._journal,
            cleanup_stack,
            is_cancelled,
        )

    def _start_listeners(self, stack: contextlib.ExitStack, resources: ProviderResources) -> None:
        """Listen for the command's processes, its marks and its hooks' requests."""
        marks_path, workers = self.scratch_directory / "marks", self.provider.workers
        self._browsers = BrowserFinder(
            resources.options,
            self.scratch_directory,
            self._journal,
            workers,
            self._capture.open_source,
            lambda: self._register_secrets({}),
        )
        self._maven = MavenReportFinder()
        observers: list[ProcessObserver] = [
            self._register_process_secrets,
            self.provider.inspect_process,
            self._browsers.inspect_process,
            self._maven.inspect_process,
            LostNodeHookDetector(self._journal, self.run_info.options).inspect_process,
        ]
        self._watcher = ProcessWatcher(observers, str(marks_path))
        store = ScrubbedJournal(self._journal, self._scrubber, self.run_info.options.causes)
        self._event_reader = TestEventReader(
            marks_path, self.run_info, workers, self._journal, store
        )
        journal_path = self._directories.work_directory.journal_file
        self._disk_guard = DiskSpaceGuard(marks_path, journal_path, self._journal)
        stack.callback(self._disk_guard.close)
        self._is_accepting_events = True
        server = ControlServer(self.scratch_directory / "control", self._handle_request)
        stack.callback(server.close)

    def _build_environment(self) -> dict[str, str | None]:
        """Return what to change in the command's environment. None removes a variable."""
        variables = {
            "TESTCAM_MARKS": str(self.scratch_directory / "marks"),
            "TESTCAM_CONTROL": str(self.scratch_directory / "control"),
        }
        # The command must be able to call `testcam mark`.
        if not shutil.which("testcam"):
            launcher = self.scratch_directory / "bin" / "testcam"
            launcher.parent.mkdir()
            program = shlex.join(interpreter.build_module_command("testcam"))
            launcher.write_text(f'#!/bin/sh\nexec {program} "$@"\n')
            launcher.chmod(0o700)
            variables["PATH"] = os.pathsep.join((*os.get_exec_path(), str(launcher.parent)))
        return (
            dict.fromkeys(_REMOVED_VARIABLES)
            | build_hook_environment(
                os.environ, should_hook_all_node_processes=self.run_info.options.browser_hooks
            )
            | variables
            | self._log.env
            | self._browsers.env
            | self.provider.env
        )

    def _handle_request(self, request: ControlRequest) -> ControlResponse:
        self._register_secrets(request.env)
        match request.operation:
            case "join":
                return self._register_worker(request)
            case "screen":
                self.provider.workers.open_view(request.worker_id, request.display or "")
            case "child":
                with suppress_and_log(logger, f"track process {request.pid}", psutil.Error):
                    child = TrackedProcess(request.pid)
                    self.provider.workers.register_thread_child(child, request.worker_id)
            case "relay":
                worker_id = self._browsers.register_relayed_browser(request.pid)
                return ControlResponse(worker_id=worker_id)
            case "sync":
                self._run_guarded(self._watcher.scan_processes)
                self._capture.sync_capture(request.failed_worker_id)
        return ControlResponse()

    def _register_worker(self, request: ControlRequest) -> ControlResponse:
        # This frees the ids of the workers that have exited, and stops their open attempts.
        self._run_guarded(self._drain_marks)
        workers = self.provider.workers
        try:
            worker_id = workers.register_worker(TrackedProcess(request.pid), request.is_parallel)
        except psutil.Error as error:
            logger.debug("worker %d is in another PID namespace: %s", request.pid, error)
            return ControlResponse()
        logger.debug("process %d is worker %r", request.pid, worker_id)
        if request.display:
            # The display may be one that the suite has just started.
            self._run_guarded(self._watcher.scan_processes)
            workers.open_view(worker_id, request.display)
        return ControlResponse({WORKER_ID_VARIABLE: worker_id})

    def _handle_capture_entry(self, entry: TestEvent | SensitiveText) -> None:
        if isinstance(entry, SensitiveText):
            self._scrubber.register_password(entry.text)
        # What a device reports before the command has started belongs to none of its tests.
        elif self._is_accepting_events:
            self._run_guarded(lambda: self._event_reader.add_event(entry))

    def _register_secrets(self, environment: Mapping[str, str]) -> None:
        self._scrubber.register_environment(environment)
        if self.run_info.options.auto_mask:
            self._capture.add_secrets(self._scrubber.get_secret_values())

    def _register_process_secrets(self, process: psutil.Process, _: list[str]) -> bool:
        self._register_secrets(remove_public_variables(process.environ()))
        return False

    def _drain_marks(self, is_final: bool = False) -> None:
        self._disk_guard.run_with_reservations(
            lambda: self._event_reader.drain_marks(is_final=is_final)
        )

    def _read_junit_reports(self, run_duration_s: float) -> None:
        patterns, maven_reports = self.run_info.options.junit, self._maven.find_reports()
        if patterns or maven_reports:
            from testcam.results.events import junit

            junit.collect_results(
                patterns,
                self.run_info.start_epoch_s,
                run_duration_s,
                self._scrubber,
                self._journal,
                maven_reports,
            )

    def _run_poll_loop(self) -> None:
        watcher, event_reader = self._watcher, self._event_reader
        # This makes the first reservations, before the command can fill the disk.
        self._run_guarded(self._drain_marks)
        while not self._stop_event.wait(min(watcher.poll_interval_s, event_reader.poll_interval_s)):
            self._run_guarded(self._drain_marks)
            if self._is_recording:
                self._run_guarded(watcher.scan_processes)
                self._run_guarded(self._check_time_limit)

    def _check_time_limit(self) -> None:
        max_duration_s = self.run_info.options.max_duration
        if self.run_info.get_run_time() - self._capture_start_t >= max_duration_s:
            self._is_recording = False
            self._journal.add_warning(
                "time-limit",
                "The recording ended at its time limit of "
                f"{formatting.format_duration(max_duration_s)}. Raise --max-duration to record more.",
            )
            self._capture.stop("limit", self.provider.stop_timeout_s)
            self.on_time_limit()

    def _run_guarded(self, task: Callable[[], None]) -> None:
        """Run `task`. An exception becomes a warning, so that the other tasks still run."""
        try:
            task()
        except Exception as error:
            logger.exception("a task of the recorder failed")
            self._journal.warn_once_per_code(
                "watch-failed",
                f"The recorder met an error ({self._scrubber.scrub_title(repr(error))}), so a test "
                f"or a screen may be missing. {log.REPORT_REQUEST}",
            )
