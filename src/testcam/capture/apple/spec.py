"""The simulators or a Mac's desktop to capture."""

from testcam.capture.apple.simctl import Simulator
from testcam.capture.source import Source, SourceHost, Spec


class SimulatorsSpec(Spec, frozen=True):
    #: The simulators before the command started.
    initial_simulators: list[Simulator]
    #: The UDIDs of the simulators that another run is recording.
    excluded_udids: list[str]
    scratch_directory: str

    def open_source(self, host: SourceHost) -> Source:
        from testcam.capture.apple.boots import SimulatorSource

        return SimulatorSource(
            host, self.initial_simulators, self.excluded_udids, self.scratch_directory
        )


class DesktopSpec(Spec, frozen=True):
    def open_source(self, host: SourceHost) -> Source:
        from testcam.capture.apple.desktop import DesktopSource

        return DesktopSource(host)
