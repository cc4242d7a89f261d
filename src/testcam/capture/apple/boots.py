"""Records the simulators that are booted at the start, and each one that boots later."""

import logging
import os
import threading

from testcam import log, state_directory
from testcam.capture.apple import simctl
from testcam.capture.apple.simctl import Simulator
from testcam.capture.apple.simulator import SimulatorRecorder
from testcam.capture.source import SourceHost
from testcam.errors import Fault

logger = logging.getLogger(__name__)

#: A boot takes far longer than this, so no test is missed.
_POLL_INTERVAL_S = 2.0


class SimulatorSource:
    def __init__(
        self,
        host: SourceHost,
        initial_simulators: list[Simulator],
        excluded_udids: list[str],
        scratch_directory: str,
    ) -> None:
        self._host = host
        self._excluded_udids, self._scratch_directory = excluded_udids, scratch_directory
        self._requested_names = host.run_info.options.device
        self._unmatched_names = set(self._requested_names)
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._threads: list[threading.Thread] = []
        # These three are keyed by a simulator's UDID.
        self._recorders: dict[str, SimulatorRecorder] = {}
        self._errors: dict[str, str] = {}
        self._unused_names: dict[str, str] = {}
        self._has_booted_simulator = False
        try:
            for simulator in self._select_simulators(initial_simulators):
                recorder = self._create_recorder(simulator)
                self._start_thread(simulator, recorder, self._start_recorder(simulator, recorder))
        except Fault:
            self.stop()
            self._join_threads()
            raise

    def run(self) -> None:
        threading.Thread(target=self._poll_simulators, daemon=True).start()
        self._stopping.wait()
        self._join_threads()
        journal = self._host.journal
        for error in self._errors.values():
            journal.add_warning("capture-failed", f"{error}.")
        for name in sorted(self._unmatched_names):
            journal.add_warning(
                "capture-failed",
                f"No simulator called {name} was booted. See: xcrun simctl list devices",
            )
        if not self._has_booted_simulator:
            journal.add_hint("No simulator was booted while the command ran.")

    def sync_capture(self, failing: str | None = None) -> None:
        """simctl records each change by itself."""

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            for recorder in list(self._recorders.values()):
                recorder.stop()

    def _select_simulators(self, simulators: list[Simulator]) -> list[Simulator]:
        selected = [
            simulator
            for simulator in simctl.select_booted_simulators(simulators, self._requested_names)
            if simulator.udid not in self._excluded_udids
        ]
        self._unmatched_names -= {
            name
            for name in self._requested_names
            if any(simulator.matches_name_or_udid(name, simulators) for simulator in selected)
        }
        self._has_booted_simulator = self._has_booted_simulator or bool(selected)
        return selected

    def _poll_simulators(self) -> None:
        while not self._stopping.wait(_POLL_INTERVAL_S):
            # simctl may not answer while the machine is busy with a boot.
            with log.suppress_and_log(logger, "list simulators", Fault):
                self._update_recorders(simctl.list_simulators())

    def _update_recorders(self, simulators: list[Simulator]) -> None:
        with self._lock:
            if self._stopping.is_set():
                return
            selected = {
                simulator.udid: simulator for simulator in self._select_simulators(simulators)
            }
            for udid, recorder in list(self._recorders.items()):
                if udid not in selected:
                    recorder.stop()
            for udid, simulator in selected.items():
                if udid not in self._recorders:
                    self._start_thread(simulator, self._create_recorder(simulator), None)

    def _create_recorder(self, simulator: Simulator) -> SimulatorRecorder:
        if simulator.udid not in self._unused_names:
            self._unused_names[simulator.udid] = self._host.reserve_name(simulator.name)
        name = self._unused_names[simulator.udid]
        recorder = SimulatorRecorder(simulator, name, self._scratch_directory, self._host)
        self._recorders[simulator.udid] = recorder
        return recorder

    def _start_recorder(self, simulator: Simulator, recorder: SimulatorRecorder) -> int:
        """Start `recorder`, and return the descriptor of the lock that excludes other runs from
        `simulator`.
        """
        lock_fd = state_directory.lock_screen(simulator.udid)
        try:
            recorder.start_recording()
        except Fault:
            os.close(lock_fd)
            raise
        del self._unused_names[simulator.udid]
        self._errors.pop(simulator.udid, None)
        return lock_fd

    def _start_thread(
        self, simulator: Simulator, recorder: SimulatorRecorder, lock_fd: int | None
    ) -> None:
        thread = threading.Thread(
            target=self._run_recorder, args=(simulator, recorder, lock_fd), daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _run_recorder(
        self, simulator: Simulator, recorder: SimulatorRecorder, lock_fd: int | None
    ) -> None:
        try:
            lock_fd = self._start_recorder(simulator, recorder) if lock_fd is None else lock_fd
            is_complete = recorder.record_until_stopped()
            os.close(lock_fd)
            if not is_complete and simulator in simctl.list_simulators():
                message = f"simctl stopped recording {simulator.name} early, so it has a gap."
                self._host.journal.add_warning("capture-failed", message)
        except Fault as error:
            # A simulator that has just booted may have no display yet. The next poll retries.
            self._errors[simulator.udid] = str(error)
        finally:
            del self._recorders[simulator.udid]

    def _join_threads(self) -> None:
        for thread in self._threads:
            thread.join()
