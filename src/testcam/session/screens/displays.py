"""The X11 target: the run's display, and the displays that the suite starts."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

import psutil

from testcam.capture.x11.spec import X11Spec
from testcam.errors import NoScreenError
from testcam.ownership import WorkerRegistry
from testcam.processes.ancestry import iter_ancestor_pids
from testcam.session.screens.provider import Provider, ProviderResources
from testcam.session.screens.worker_views import X11WorkerViews
from testcam.session.screens.xvfb import Xvfb, require_xvfb

_WAYLAND_VARIABLES = ("WAYLAND_DISPLAY", "WAYLAND_SOCKET", "MOZ_ENABLE_WAYLAND")
#: These are removed only if they select Wayland.
_BACKEND_VARIABLES = (
    "XDG_SESSION_TYPE",
    "GDK_BACKEND",
    "QT_QPA_PLATFORM",
    "SDL_VIDEODRIVER",
    "CLUTTER_BACKEND",
    "ELECTRON_OZONE_PLATFORM_HINT",
)
_SOCKET_PATH_PATTERN = re.compile(r"/\.X11-unix/X(\d+)$")

logger = logging.getLogger(__name__)


class Displays(Provider):
    def __init__(self, resources: ProviderResources) -> None:
        super().__init__(resources)
        self._resources, options = resources, resources.options
        self._views = X11WorkerViews(resources.capture, resources.journal)
        self._xvfb: Xvfb | None = None
        self._missing_xvfb_message = "" if options.display else _describe_missing_xvfb()
        if self._missing_xvfb_message:
            # A headless browser needs no display, and is still recorded.
            resources.journal.add_hint(
                f"The command had no display of its own: {self._missing_xvfb_message}"
            )
            return
        variables = self._capture_existing_display() if options.display else self._start_xvfb()
        wayland_backends = [
            name for name in _BACKEND_VARIABLES if "wayland" in os.environ.get(name, "").lower()
        ]
        self.env = dict.fromkeys((*_WAYLAND_VARIABLES, *wayland_backends)) | variables
        self.screens = [variables["DISPLAY"]]
        if not options.shared_screen:
            self.workers = WorkerRegistry(variables["DISPLAY"].removesuffix(".0"), self._views)

    def report_diagnostics(self, exit_code: int | None) -> None:
        journal = self._resources.journal
        if self._missing_xvfb_message and exit_code:
            journal.add_warning(
                "no-xvfb",
                f"If the command failed for lack of a display: {self._missing_xvfb_message}",
            )
        if self._xvfb and self._xvfb.has_rejected_client():
            journal.add_hint(
                "The display refused a program that lacked its cookie: pass XAUTHORITY on along "
                "with DISPLAY. A program that runs as another user needs its own copy of that file."
            )

    def inspect_process(self, process: psutil.Process, arguments: list[str]) -> bool:
        """Record `process` if it is an Xvfb, and add a hint if its toolkit draws off screen."""
        environment, journal = process.environ(), self._resources.journal
        qt_platform = environment.get("QT_QPA_PLATFORM", "")
        if qt_platform.startswith(("offscreen", "minimal")):
            journal.add_hint(f"QT_QPA_PLATFORM={qt_platform} keeps Qt off the screen: unset it.")
        if environment.get("SDL_VIDEODRIVER") in ("dummy", "offscreen"):
            journal.add_hint("SDL_VIDEODRIVER keeps SDL off the screen: unset it.")
        if Path(arguments[0]).name != "Xvfb":
            return False
        if not (number := _find_display_number(process)):
            return True
        xauthority = _get_xauthority_path(environment)
        if "-auth" in arguments[:-1]:
            xauthority = os.path.join(process.cwd(), arguments[arguments.index("-auth") + 1])
        worker_id = self.workers.find_worker_id(iter_ancestor_pids(process.pid)) or ""
        self._capture_or_warn(
            X11Spec(
                f"display {number}", f":{number}", xauthority, worker_id, is_started_by_command=True
            )
        )
        return False

    def _capture_existing_display(self) -> dict[str, str]:
        """Record `--display`, and return the variables that point at it."""
        requested_display = self._resources.options.display
        display = requested_display.removesuffix(".0")
        self._resources.lock_screen(f"display {display}")
        spec = X11Spec("screen", display, _get_xauthority_path(os.environ))
        if error := self._start_capture(spec):
            raise NoScreenError(error)
        return {"DISPLAY": requested_display}

    def _start_xvfb(self) -> dict[str, str]:
        """Start and record a private display, and return the variables that point at it."""
        resources = self._resources
        self._xvfb = xvfb = Xvfb(
            resources.options.screen,
            resources.scratch_directory / "Xauthority",
            resources.children.spawn_server,
        )
        if resources.options.window_manager:
            xvfb.start_window_manager()
        self._capture_or_warn(X11Spec("screen", xvfb.env["DISPLAY"], xvfb.env["XAUTHORITY"]))
        return xvfb.env

    def _capture_or_warn(self, spec: X11Spec) -> None:
        if error := self._start_capture(spec):
            self._resources.journal.add_warning(
                "capture-failed", f"Display {spec.display} is not recorded: {error}."
            )

    def _start_capture(self, spec: X11Spec) -> str:
        """Return "" once the display of `spec` is being recorded, or the reason why it is not."""
        error = self._resources.capture.open_source(spec)
        logger.debug("display %s of worker %r: %s", spec.display, spec.worker_id, error or "live")
        if not error:
            self._views.add_display(spec)
        return error


def _find_display_number(xvfb: psutil.Process) -> str | None:
    """Return the number from the socket of `xvfb`. With -displayfd, its arguments have none."""
    for connection in xvfb.net_connections("unix"):
        if match := _SOCKET_PATH_PATTERN.search(str(connection.laddr)):
            return match[1]
    return None


def _describe_missing_xvfb() -> str:
    """Return how to install Xvfb, or "" if it is installed."""
    try:
        require_xvfb()
    except NoScreenError as fault:
        return str(fault)
    return ""


def _get_xauthority_path(environment: Mapping[str, str]) -> str:
    return environment.get("XAUTHORITY") or os.path.expanduser("~/.Xauthority")
