"""The interface between the recorder and each kind of target."""

import os
import pkgutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from testcam import state_directory
from testcam.options.table import Options
from testcam.options.targets import PROVIDERS_BY_TARGET
from testcam.ownership import WorkerRegistry
from testcam.processes.children import ChildProcesses
from testcam.session.capture_process.client import CaptureClient
from testcam.storage.journal import Journal


@dataclass(frozen=True)
class ProviderResources:
    options: Options
    #: Private to the user, and removed when the run ends.
    scratch_directory: Path
    children: ChildProcesses
    capture: CaptureClient
    journal: Journal
    #: Closed after capture has stopped.
    cleanup_stack: ExitStack
    is_cancelled: Callable[[], bool]

    def lock_screen(self, screen: str) -> None:
        """Keep other runs from recording `screen`. Raise `NoScreenError` if one already does."""
        self.cleanup_stack.callback(os.close, state_directory.lock_screen(screen))


class Provider:
    """The constructor provides the screens and starts their capture, or raises `NoScreenError`."""

    #: How long its capture may take to stop.
    stop_timeout_s = 2.0

    def __init__(self, resources: ProviderResources) -> None:
        #: The variables that a program needs in order to draw on the screen. None removes one.
        self.env: dict[str, str | None] = {}
        #: The displays or devices, as the user would name them.
        self.screens: list[str] = []
        #: By default, all workers share the recordings of all screens.
        self.workers = WorkerRegistry("", None)

    def inspect_process(self, process: psutil.Process, arguments: list[str]) -> bool:
        """A `ProcessObserver` for the command's processes."""
        return False

    def report_diagnostics(self, exit_code: int | None) -> None:
        """Add the last hints and warnings, after capture has stopped. `exit_code` is the command's."""


def create_provider(resources: ProviderResources) -> Provider:
    """Import and construct the provider of `--target`."""
    provider_class: type[Provider] = pkgutil.resolve_name(
        PROVIDERS_BY_TARGET[resources.options.target]
    )
    return provider_class(resources)
