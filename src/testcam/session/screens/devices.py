"""The targets that are not X displays: Android devices, iOS simulators and a Mac's desktop."""

import os

from testcam import state_directory
from testcam.capture.android.adb import choose_devices
from testcam.capture.android.spec import AndroidSpec
from testcam.capture.apple import simctl, simulator
from testcam.capture.apple.spec import DesktopSpec, SimulatorsSpec
from testcam.capture.source import Spec
from testcam.errors import NoScreenError
from testcam.processes.cleaner import terminate_process_trees
from testcam.session.screens.emulator import Emulator
from testcam.session.screens.provider import Provider, ProviderResources


def _start_capture(resources: ProviderResources, spec: Spec) -> None:
    if error := resources.capture.open_source(spec):
        raise NoScreenError(error)


class Android(Provider):
    stop_timeout_s = 8.0

    def __init__(self, resources: ProviderResources) -> None:
        super().__init__(resources)
        options = resources.options
        serials = [*options.device]
        if options.avd:
            serials = [_boot_emulator(resources)]
        elif not serials:
            serials = os.environ.get("ANDROID_SERIAL", "").replace(",", " ").split()
        self.screens = choose_devices(serials)
        if len(self.screens) == 1:
            self.env["ANDROID_SERIAL"] = self.screens[0]
        for serial in self.screens:
            resources.lock_screen(serial)
            _start_capture(resources, AndroidSpec(serial))


def _boot_emulator(resources: ProviderResources) -> str:
    """Boot `--avd` for the length of the run, and return its serial."""
    emulator = Emulator(
        resources.options.avd,
        resources.scratch_directory / "emulator.log",
        resources.children.spawn_server,
    )
    resources.cleanup_stack.callback(lambda: terminate_process_trees(emulator.list_processes()))
    emulator.wait_for_boot(resources.is_cancelled)
    for process in emulator.list_processes():
        resources.children.register_process(process.pid, "server")
    return emulator.serial


class Simulators(Provider):
    stop_timeout_s = simulator.STOP_TIMEOUT_S + 2

    def __init__(self, resources: ProviderResources) -> None:
        super().__init__(resources)
        requested, simulators = resources.options.device, simctl.list_simulators()
        # A clone that was booted before the command is another xcodebuild's, unless it is requested.
        foreign_udids = [
            device.udid
            for device in simulators
            if device.is_booted
            and device.device_set
            and not {device.udid, device.name} & {*requested}
        ]
        booted_udids = [
            device.udid
            for device in simctl.select_booted_simulators(simulators, requested)
            if device.udid not in foreign_udids
        ]
        self.screens = booted_udids or [*requested] or ["simulators"]
        # Capture locks each one as it boots. This check gives a busy one its own error code.
        for udid in booted_udids:
            os.close(state_directory.lock_screen(udid))
        spec = SimulatorsSpec(simulators, foreign_udids, str(resources.scratch_directory))
        _start_capture(resources, spec)


class Desktop(Provider):
    def __init__(self, resources: ProviderResources) -> None:
        super().__init__(resources)
        self.screens = ["desktop"]
        resources.lock_screen("desktop")
        _start_capture(resources, DesktopSpec())
