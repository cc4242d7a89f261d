"""Finds, among the command's processes, the browsers that listen on a debugging port."""

import itertools
import logging
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil
from msgspec.structs import replace

from testcam.capture.browser.browser_info import BrowserInfo
from testcam.capture.browser.spec import BrowsersSpec
from testcam.capture.source import Spec
from testcam.options.table import Options
from testcam.ownership import WorkerRegistry
from testcam.processes.ancestry import TrackedProcess, iter_ancestor_pids
from testcam.storage.journal import Journal

logger = logging.getLogger(__name__)

_REMOTE_BROWSER_VARIABLES = (
    "SELENIUM_REMOTE_URL",
    "PW_TEST_CONNECT_WS_ENDPOINT",
    "PLAYWRIGHT_SERVICE_URL",
)
_HEADED_ADVICE = "(Playwright and Cypress: --headed; Selenium: drop its headless argument)"
_ANNOUNCE_TIMEOUT_S = 2


class _CypressProcess(NamedTuple):
    process: psutil.Process
    arguments: list[str]


class BrowserFinder:
    """Runs in the recorder. The Node hook announces browsers on a pipe to the same socket."""

    def __init__(
        self,
        options: Options,
        scratch_directory: Path,
        journal: Journal,
        workers: WorkerRegistry,
        open_source: Callable[[Spec], str],
        on_browser_found: Callable[[], None],
    ) -> None:
        """`open_source` starts a source in the capture process, and returns an error message.

        `on_browser_found` is called before each browser is announced.
        """
        self.has_found_browser = False
        self._on_browser_found = on_browser_found
        self._journal, self._workers = journal, workers
        self._socket_path = str(scratch_directory / "browsers")
        #: The last process that was found listening on each port.
        self._browsers_by_port: dict[int, psutil.Process] = {}
        #: Each process of `cypress run`.
        self._cypress_by_pid: dict[int, _CypressProcess] = {}
        self._relayed_pids: set[int] = set()
        self._is_enabled = options.browser_hooks and not open_source(
            BrowsersSpec(self._socket_path)
        )
        self.env = {"TESTCAM_BROWSERS": self._socket_path if self._is_enabled else None}
        if variable := next(filter(os.environ.get, _REMOTE_BROWSER_VARIABLES), None):
            journal.add_hint(
                f"{variable} sends the browser to another machine: unset it to run it here."
            )

    def register_relayed_browser(self, pid: int) -> str | None:
        """Register a browser that the Node hook will relay, and return the id of its worker."""
        self._relayed_pids.add(pid)
        self._notify_browser_found()
        try:
            return self._workers.register_browser(TrackedProcess(pid), iter_ancestor_pids(pid))
        except psutil.Error as error:
            logger.debug("The relayed browser %d has no worker: %s", pid, type(error).__name__)
            return None

    def inspect_process(self, process: psutil.Process, arguments: list[str]) -> bool:
        """Announce `process` if it is a browser. Return whether to inspect it again later."""
        browser = BrowserInfo(arguments)
        if browser.has_flag("run-project"):
            self._register_cypress(process, arguments)
            return False
        if self._cypress_by_pid and browser.get_flag_value("type") == "renderer":
            return self._inspect_cypress_renderer(process, browser)
        if browser.has_flag("type") or process in self._browsers_by_port.values():
            return False
        if _is_any_browser_headless(browser) and "TESTCAM_BRIDGED" in process.environ():
            return False
        port = browser.get_flag_value("remote-debugging-port")
        if not self._is_enabled or port is None or browser.has_flag("remote-debugging-pipe"):
            self._report_unattached_browser(process, browser)
            return False
        ports = _find_debugging_ports(process, browser, port)
        # Until it calls exec, a browser's child has the same arguments and ports.
        if not ports or any(map(self._is_port_known, ports)):
            return True
        self._register_browser(process, arguments, ports)
        return False

    def _is_port_known(self, port: int) -> bool:
        return port in self._browsers_by_port and self._browsers_by_port[port].is_running()

    def _register_cypress(self, process: psutil.Process, arguments: list[str]) -> None:
        if not self._is_enabled:
            self._journal.add_hint(
                "Cypress hides its window: drop --no-browser-hooks, or add --headed."
            )
            return
        self._cypress_by_pid[process.pid] = _CypressProcess(process, arguments)
        self._journal.add_hint(
            "Cypress opened no window that could be reached. Add --browser chrome, or --headed."
        )

    def _inspect_cypress_renderer(self, process: psutil.Process, renderer: BrowserInfo) -> bool:
        """Find the port of Cypress's Electron, which only its renderers have as a flag.

        Its other ports are not tried, since one is the proxy in front of the user's app. Return
        whether to inspect `process` again, as a renderer may start before the port is open.
        """
        flag_value = renderer.get_flag_value("remote-debugging-port") or ""
        port = int(flag_value) if flag_value.isdecimal() else 0
        if not port or self._is_port_known(port):
            return False
        ancestors = self._find_cypress_ancestors(process)
        for electron, arguments in ancestors:
            if port in _list_listening_ports(electron):
                is_headed = ("--headed", "true") in itertools.pairwise(arguments)
                self._register_browser(electron, arguments, [port], is_hidden=not is_headed)
                return False
        return bool(ancestors)

    def _find_cypress_ancestors(self, process: psutil.Process) -> list[_CypressProcess]:
        """Return them from the outermost to `process`. A fork may have been seen before its exec."""
        if not self._cypress_by_pid:
            return []
        pids = reversed(list(iter_ancestor_pids(process.pid)))
        candidates = filter(None, map(self._cypress_by_pid.get, pids))
        return [cypress for cypress in candidates if cypress.process.is_running()]

    def _register_browser(
        self,
        process: psutil.Process,
        arguments: list[str],
        ports: list[int],
        is_hidden: bool = False,
    ) -> None:
        self._browsers_by_port |= dict.fromkeys(ports, process)
        self._notify_browser_found()
        worker_id = self._workers.register_browser(
            TrackedProcess(process.pid), iter_ancestor_pids(process.pid)
        )
        display, driver_port = _find_display(process), _find_driver_port(process)
        browser = BrowserInfo(arguments, worker_id, display, ports, driver_port=driver_port)
        if self._find_cypress_ancestors(process):
            browser = replace(browser, driver="cypress", is_hidden=is_hidden)
        self._send_announcement(browser)

    def _notify_browser_found(self) -> None:
        self.has_found_browser = True
        self._on_browser_found()

    def _report_unattached_browser(self, process: psutil.Process, browser: BrowserInfo) -> None:
        program = browser.arguments[0].lower()
        engine = next((name for name in ("Firefox", "WebKit") if name.lower() in program), None)
        if engine and _is_any_browser_headless(browser):
            self._journal.add_warning(
                "browser-unobserved",
                f"Headless {engine} is recorded only under Playwright 1.60 or later. "
                f"Run it headed {_HEADED_ADVICE}.",
            )
        elif browser.is_headless and not self._is_enabled:
            self._journal.add_hint(
                "A browser ran headless: drop --no-browser-hooks, or run it headed."
            )
        elif (
            browser.is_headless
            and "chrom" in program
            and self._relayed_pids.isdisjoint(iter_ancestor_pids(process.pid))
        ):
            self._journal.add_hint(
                "A headless Chromium is reached only through Node or a debugging port. "
                "Add --remote-debugging-port=0, or run it headed."
            )

    def _send_announcement(self, browser: BrowserInfo) -> None:
        """Return once the capture process has read it, so that a later failure waits for `browser`."""
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_ANNOUNCE_TIMEOUT_S)
                connection.connect(self._socket_path)
                connection.sendall(msgspec.json.encode(browser) + b"\0")
                connection.recv(1)
        except OSError as error:
            logger.debug("The capture process did not acknowledge a browser: %r", error)


def _is_any_browser_headless(browser: BrowserInfo) -> bool:
    """Firefox also accepts its flags with one dash."""
    return browser.is_headless or "-headless" in browser.arguments


def _list_listening_ports(process: psutil.Process) -> list[int]:
    return [
        connection.laddr[1]
        for connection in process.net_connections("tcp")
        if connection.laddr and connection.status == psutil.CONN_LISTEN
    ]


def _find_driver_port(browser: psutil.Process) -> int:
    """Search all ancestors, since a distribution's launcher script may be the parent."""
    drivers = (
        each for each in browser.parents() if each.name() in ("chromedriver", "msedgedriver")
    )
    return next((port for driver in drivers for port in _list_listening_ports(driver)), 0)


def _find_debugging_ports(process: psutil.Process, browser: BrowserInfo, port: str) -> list[int]:
    """Return the candidates for the flag value `port`: only ports that `process` itself listens on."""
    listening_ports = _list_listening_ports(process)
    if port == "0" and (profile := browser.get_flag_value("user-data-dir")):
        try:
            port = Path(process.cwd(), profile, "DevToolsActivePort").read_text().partition("\n")[0]
        except OSError as error:
            logger.debug("Browser %d has no DevToolsActivePort: %s", process.pid, error.strerror)
    if port != "0":
        return [number for number in listening_ports if str(number) == port]
    # Electron also listens for Node's inspector, and does so first.
    inspector_port_count = 1 if browser.has_flag("inspect") else 0
    return listening_ports if len(listening_ports) > inspector_port_count else []


def _find_display(browser: psutil.Process) -> str:
    """Chromium overwrites its environment with its process title, so ancestors are searched too."""
    for process in (browser, *browser.parents()):
        try:
            environment = process.environ()
        except psutil.Error as error:
            logger.debug("Cannot read the variables of %d: %s", process.pid, type(error).__name__)
            continue
        if {"TESTCAM_BROWSERS", "DISPLAY"} <= environment.keys():
            return environment["DISPLAY"]
    return ""
