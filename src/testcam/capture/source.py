"""The interface of a source, and of its host. The wrapper imports this module, so it stays light."""

import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from testcam.errors import NoScreenError
from testcam.ownership import Owner
from testcam.storage.directories import RunDirectory, RunInfo
from testcam.storage.journal import Journal, SensitiveText, TestEvent

if TYPE_CHECKING:
    from testcam.capture.display_registry import DisplayRegistry
    from testcam.storage.writer import RawRecordingWriter


class SourceHost(Protocol):
    """The services that the capture process provides to a source."""

    run_info: RunInfo
    run_directory: RunDirectory
    journal: Journal
    display_registry: "DisplayRegistry"
    #: The values that no stored frame may show.
    secrets: frozenset[str]
    #: Whether the frames of passing tests are used, in the run's outputs or in a baseline.
    should_store_passes: bool

    def add_secrets_listener(self, on_change: Callable[[], None]) -> None:
        """Call `on_change` when `secrets` grows. The test that set the secret waits for it."""

    def reserve_name(self, name: str) -> str:
        """Return a slug of `name` that no other raw recording of the run has."""

    def create_recording_writer(
        self, source_kind: str, name: str, owner: Owner
    ) -> "RawRecordingWriter": ...

    def report_entry(self, entry: TestEvent | SensitiveText) -> None:
        """Send `entry` to the recorder, which scrubs its text before it is stored."""

    def report_mark_line(self, line: bytes) -> None:
        """Send the recorder a test event in the format of a line of `TESTCAM_MARKS`."""


class Source(Protocol):
    def run(self) -> None:
        """Capture, on a dedicated thread, until `stop` is called or the screen is gone."""

    def sync_capture(self, failed_worker_id: str | None, /) -> None:
        """Return once the current screen has been stored, or after a timeout.

        `failed_worker_id` is set if a test of that worker has just failed. Its frame justifies extra
        work, such as a screenshot.
        """

    def stop(self) -> None:
        """Make `run` return."""


class Spec(Struct, frozen=True):
    """Describes one source. The recorder sends it to the capture process, which opens it."""

    def open_source(self, host: SourceHost) -> Source:
        """Return once capture is live, or raise a `Fault`. Implementations import lazily."""
        raise NotImplementedError


def require_program(program: str, package: str) -> str:
    """Return the path of `program`, or raise an error that names the Debian `package`."""
    path = shutil.which(program)
    if not path:
        raise NoScreenError(
            f"{program} is not installed. On Debian or Ubuntu: sudo apt-get install {package}"
        )
    return path
