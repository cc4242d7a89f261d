"""Attaches to every page of one browser. It sends no command that pauses or changes a page."""

import logging

from testcam.capture.browser.browser_info import BrowserInfo
from testcam.capture.browser.cypress import CypressAdapter
from testcam.capture.browser.devtools import (
    DevToolsConnection,
    DevToolsMessage,
    Params,
    Reply,
    fetch_json,
)
from testcam.capture.browser.driver_adapter import DriverAdapter
from testcam.capture.browser.page import Page, TargetSession
from testcam.capture.browser.page_events import PageEventHandler, to_event_time
from testcam.capture.browser.playwright_bridge import PlaywrightBridgeAdapter
from testcam.capture.browser.tasks import SpawnTask, limit_duration
from testcam.capture.browser.views import BrowserView
from testcam.capture.source import SourceHost
from testcam.injected.page_script import BINDING_NAME, ISOLATED_WORLD_NAME, build_observer_script
from testcam.injected.page_secrets import PageSecrets
from testcam.timeouts import PAGE_CLOSE_TIMEOUT_S

logger = logging.getLogger(__name__)

_TARGET_FILTER = [{"type": "page"}, {"type": "iframe"}, {"type": "webview"}, {"exclude": True}]
_ADAPTERS_BY_DRIVER: dict[str, type[DriverAdapter]] = {
    "": DriverAdapter,
    "playwright": PlaywrightBridgeAdapter,
    "cypress": CypressAdapter,
}


class BrowserClient:
    def __init__(
        self,
        browser: BrowserInfo,
        connection: DevToolsConnection,
        host: SourceHost,
        view: BrowserView,
        secrets: PageSecrets,
        spawn_task: SpawnTask,
    ) -> None:
        self.browser, self.view = browser, view
        self._connection, self._host, self._spawn_task = connection, host, spawn_task
        #: Done once the pages that were already open have been attached to.
        self.initial_attach_future = self._enable_auto_attach(browser.session)
        self._adapter = _ADAPTERS_BY_DRIVER[browser.driver](host, view, spawn_task)
        self._page_events = PageEventHandler(host, view, secrets, spawn_task)
        self._sessions: dict[str, TargetSession] = {}
        self._secrets = secrets
        self._observer_script = self._build_observer_script()

    async def run(self) -> None:
        """Handle the browser's events until its connection ends."""
        try:
            async for event in self._connection.iter_events():
                self._dispatch_event(event)
        finally:
            self._connection.abort_pending_commands(self.browser.session)
            for session_id in list(self._sessions):
                self._on_target_detached(session_id)
            self.flush_causes()

    def flush_causes(self) -> None:
        self._page_events.flush_causes()

    def update_secrets(self) -> None:
        """Install the observer again, with the current secrets."""
        script = self._build_observer_script()
        if script != self._observer_script:
            self._observer_script = script
            for session in self._sessions.values():
                self._install_observer(session)

    async def sync_active_page_from_webdriver(self) -> None:
        """Ask the WebDriver server for its current window, since its queries leave no page events."""
        pages = {each.frame_id: each.page for each in self._sessions.values() if not each.parent}
        if not (port := self.browser.driver_port) or len(pages) < 2:
            return
        try:
            for driver_session in (await fetch_json(port, "/sessions"))["value"]:
                window = await fetch_json(port, f"/session/{driver_session['id']}/window")
                if (page := pages.get(str(window["value"]))) and not page.is_closed:
                    self._page_events.on_page_used(page, self._host.run_info.get_run_time())
        except (ConnectionError, KeyError, TypeError) as error:
            logger.debug("WebDriver on port %d named no window: %s", port, type(error).__name__)

    def _build_observer_script(self) -> str:
        patterns = self._secrets.collect_patterns()
        return build_observer_script(self._adapter.observer_options, patterns)

    def _enable_auto_attach(self, session_id: str) -> Reply:
        return self._connection.send_command(
            session_id,
            "Target.setAutoAttach",
            autoAttach=True,
            waitForDebuggerOnStart=False,
            flatten=True,
            filter=_TARGET_FILTER,
        )

    def _dispatch_event(self, event: DevToolsMessage) -> None:
        params = event.params
        match event.method:
            case "Target.attachedToTarget":
                self._on_target_attached(
                    params["sessionId"], params["targetInfo"], event.session_id
                )
            case "Target.detachedFromTarget":
                self._on_target_detached(params["sessionId"])
            case "Relay.attend":
                t = to_event_time(self._host.run_info, params["time"])
                for candidate in self._sessions.values():
                    if candidate.frame_id == params["targetId"]:
                        self._page_events.on_page_used(candidate.page, t)
            case "Relay.closing":
                self._spawn_task(self._capture_before_close())
            case method if session := self._sessions.get(event.session_id):
                self._page_events.handle_devtools_event(session, method, params)
                self._adapter.handle_devtools_event(session.page, method, params)
                if not session.parent:
                    self.view.handle_devtools_event(session.page, method, params)

    async def _capture_before_close(self) -> None:
        """The relay delays the suite's close command until it is released."""
        try:
            async with limit_duration(PAGE_CLOSE_TIMEOUT_S, "capturing a page that is closing"):
                await self.view.capture_latest_change()
        finally:
            self._connection.send_to_relay("release")

    def _on_target_attached(self, session_id: str, target_info: Params, parent_id: str) -> None:
        url, target_id = target_info["url"], target_info["targetId"]
        if url.startswith(("devtools:", "chrome-extension:")) or ".top-chrome" in url:
            return
        if parent := self._sessions.get(parent_id):
            session = TargetSession(session_id, target_id, parent.page, parent)
            parent.page.sessions.append(session)
        else:
            page = Page(self._connection, session_id, target_id, self.browser.script_suffix)
            page.has_opener = "openerId" in target_info
            page.has_document = bool(url) or page.has_opener
            session = page.main_session
        self._sessions[session_id] = session
        send_command = self._connection.send_command
        send_command(session_id, "Page.enable")
        send_command(session_id, "Runtime.enable")
        if self._host.run_info.options.causes:
            send_command(session_id, "Log.enable")
        send_command(
            session_id,
            "Runtime.addBinding",
            name=BINDING_NAME,
            executionContextName=ISOLATED_WORLD_NAME,
        )
        self._adapter.on_session_attached(session)
        self._install_observer(session)
        self._enable_auto_attach(session_id)
        if not parent:
            self._page_events.on_page_opened(session.page)

    def _install_observer(self, session: TargetSession) -> None:
        def remove_script(installation: Reply) -> None:
            if script := installation.result():
                method = "Page.removeScriptToEvaluateOnNewDocument"
                self._connection.send_command(session.id, method, **script)

        session.page.has_secret_patterns = (
            self._host.run_info.options.auto_mask and self._secrets.has_secrets
        )
        previous_installation = session.observer_installation
        session.observer_installation = self._connection.send_command(
            session.id,
            "Page.addScriptToEvaluateOnNewDocument",
            source=self._observer_script + self.browser.script_suffix,
            worldName=ISOLATED_WORLD_NAME,
            runImmediately=True,
        )
        if previous_installation:
            previous_installation.add_done_callback(remove_script)

    def _on_target_detached(self, session_id: str) -> None:
        if not (session := self._sessions.pop(session_id, None)):
            return
        page = session.page
        page.sessions.remove(session)
        for child in [other for other in page.sessions if other.parent is session]:
            self._on_target_detached(child.id)
        self._connection.abort_pending_commands(session_id)
        if session.parent:
            self._page_events.remove_contexts(session, list(session.frame_ids_by_context))
        else:
            self._page_events.on_page_closed(page)
