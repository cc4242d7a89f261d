"""The base class for what one kind of driver needs beyond the handling of every browser."""

from testcam.capture.browser.devtools import Params
from testcam.capture.browser.page import Page, TargetSession
from testcam.capture.browser.tasks import SpawnTask
from testcam.capture.browser.views import BrowserView
from testcam.capture.source import SourceHost
from testcam.options.table import Options


class DriverAdapter:
    """Each browser has one. Most drivers use this class itself, which does nothing."""

    def __init__(self, host: SourceHost, view: BrowserView, spawn_task: SpawnTask) -> None:
        self._host, self._view, self._spawn_task = host, view, spawn_task

    @property
    def observer_options(self) -> Options:
        """The options from which the observer script is built."""
        return self._host.run_info.options

    def on_session_attached(self, session: TargetSession) -> None:
        """Called just before the observer is installed in `session`."""

    def handle_devtools_event(self, page: Page, method: str, params: Params) -> None:
        """Receive every DevTools event of `page` and of its frames."""
