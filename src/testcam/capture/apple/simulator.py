"""Records an iOS simulator with simctl. Its file is imported as a raw recording when the run ends."""

import logging
import os
import select
import shutil
import signal
import subprocess
import threading
import time

import msgspec

from testcam.capture.apple import simctl
from testcam.capture.apple.simctl import Simulator
from testcam.capture.source import SourceHost
from testcam.errors import NoScreenError
from testcam.log import suppress_and_log
from testcam.storage.directories import PendingVideo
from testcam.storage.records import RecordingHeader

_START_TIMEOUT_S = 30
STOP_TIMEOUT_S = 15

logger = logging.getLogger(__name__)


class SimulatorRecorder:
    """Records one boot of one simulator. Call `start_recording`, and then `record_until_stopped` in
    a thread.
    """

    def __init__(
        self, simulator: Simulator, name: str, scratch_directory: str, host: SourceHost
    ) -> None:
        self._simulator, self._name, self._host = simulator, name, host
        self._stopping = threading.Event()
        # Unmasked video stays out of the run's directory, which may be kept or uploaded.
        options = host.run_info.options
        self._file = os.path.join(
            scratch_directory if options.mask or options.auto_mask else "", f"{name}.mov"
        )

    def start_recording(self) -> None:
        """Start simctl, or raise `NoScreenError` with its error message."""
        simulator, path = (
            self._simulator,
            self._host.run_directory.raw_recordings_directory / self._file,
        )
        command = [*simctl.build_command(simulator.device_set), "io", simulator.udid, "recordVideo"]
        self._process = subprocess.Popen(
            [*command, "--codec=h264", "--force", path],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        if error := self._wait_for_start():
            self._stop_process()
            path.unlink(missing_ok=True)
            raise NoScreenError(
                f"simctl cannot record {simulator.name}: {error}. Restart the simulator"
            )
        header = RecordingHeader(
            "ios", simulator.name, simulator.udid, start_t=self._host.run_info.get_run_time()
        )
        self._pending = PendingVideo(
            self._file, header, requires_ocr=self._host.run_info.options.auto_mask
        )
        self._host.run_directory.add_pending_video(self._name, self._pending)

    def record_until_stopped(self) -> bool:
        """Wait for `stop` or for simctl to exit, and return whether the video lasted until `stop`."""
        while not self._stopping.wait(0.5) and self._process.poll() is None:
            pass
        # Samples can end before the recording does, when the screen is still.
        ended = msgspec.structs.replace(self._pending, end_t=self._host.run_info.get_run_time())
        self._host.run_directory.add_pending_video(self._name, ended)
        self._stop_process()
        if not (self._host.secrets or self._host.run_info.options.mask):
            self._move_to_run_directory(ended)
        return self._stopping.is_set()

    def _move_to_run_directory(self, pending: PendingVideo) -> None:
        """Keeps a video that has nothing to hide where `testcam render` finds it after a crash."""
        directory, name = self._host.run_directory.raw_recordings_directory, f"{self._name}.mov"
        with suppress_and_log(logger, f"move {pending.path} to {directory}", OSError):
            shutil.move(directory / pending.path, directory / name)
            pending = msgspec.structs.replace(pending, path=name, requires_ocr=False)
            self._host.run_directory.add_pending_video(self._name, pending)

    def stop(self) -> None:
        self._stopping.set()

    def _wait_for_start(self) -> str:
        """Wait until simctl reports that it is recording, and return its error message or ""."""
        assert self._process.stderr
        output, deadline = b"", time.monotonic() + _START_TIMEOUT_S
        while time.monotonic() < deadline and not self._stopping.is_set():
            if select.select([self._process.stderr], [], [], 0.2)[0]:
                if not (chunk := self._process.stderr.read(4096)):
                    break
                if b"Recording started" in (output := output + chunk):
                    return ""
        return " ".join(output.decode(errors="replace").split()) or "it did not start"

    def _stop_process(self) -> None:
        """Interrupt simctl. Killing it would leave an empty file, and a simulator that cannot
        record again.
        """
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.communicate(timeout=STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._host.journal.add_warning(
                "capture-failed", "simctl did not finish its file. Restart the simulator."
            )
