"""Converts the DevTools events of pages, and their observers' events, to steps, causes and calls."""

from testcam.capture.browser import causes
from testcam.capture.browser.devtools import Params, decode_json
from testcam.capture.browser.page import Page, TargetSession
from testcam.capture.browser.reports import ObserverEvent
from testcam.capture.browser.tasks import SpawnTask
from testcam.capture.browser.views import BrowserView
from testcam.capture.source import SourceHost
from testcam.injected.page_script import BINDING_NAME, ISOLATED_WORLD_NAME
from testcam.injected.page_secrets import PageSecrets
from testcam.storage.directories import RunInfo
from testcam.storage.journal import SensitiveText, StepEvent

#: An older timestamp is replaced by the time of its event's arrival.
_MAX_EVENT_AGE_S = 2.0
#: Only a navigation to one of these is a step.
_STEP_URL_PREFIXES = ("http", "file:")
#: A step's first key press may have the same timestamp as the step.
_STEP_LEAD_S = 0.002


def to_event_time(run_info: RunInfo, epoch_s: float) -> float:
    now = run_info.get_run_time()
    return run_info.convert_epoch_time(epoch_s, now - _MAX_EVENT_AGE_S) or now


class PageEventHandler:
    """One for each browser."""

    def __init__(
        self, host: SourceHost, view: BrowserView, secrets: PageSecrets, spawn_task: SpawnTask
    ) -> None:
        self._host, self._view, self._spawn_task = host, view, spawn_task
        self._run_info, self._secrets = host.run_info, secrets
        self._cause_counter = causes.CauseCounter(view.owner)
        self._last_input_t = 0.0
        #: Pages that are navigating by themselves, which is not a step of the test.
        self._self_navigating_pages: set[Page] = set()
        #: New pages whose first navigation has not been seen.
        self._pages_without_step: set[Page] = set()

    def on_page_opened(self, page: Page) -> None:
        self._view.on_page_opened(page)
        if not page.has_opener:
            self._pages_without_step.add(page)
            self._spawn_task(self._report_missed_navigation(page))

    def on_page_used(self, page: Page, t: float) -> None:
        """The test has acted on `page`."""
        page.is_used_by_test = True
        self._view.set_active_page(page, t)

    def on_page_closed(self, page: Page) -> None:
        page.is_closed = True
        self._self_navigating_pages.discard(page)
        self._view.on_page_closed(page, self._run_info.get_run_time())
        # The page's test is ending, and its causes must not be attributed to the next one.
        self.flush_causes()

    def flush_causes(self) -> None:
        for cause in self._cause_counter.flush():
            self._host.report_entry(cause)

    def remove_contexts(self, session: TargetSession, context_ids: list[int]) -> None:
        """Forget the observers in `context_ids`, whose documents have gone."""
        for context_id in context_ids:
            del session.frame_ids_by_context[context_id]
            session.page.unpainted_contexts.discard((session.id, context_id))
        if context_ids:
            session.page.last_unreadable_edges = []
            self._view.on_document_lost(session.page)

    def handle_devtools_event(self, session: TargetSession, method: str, params: Params) -> None:
        self._update_contexts(session, method, params)
        self._update_page(session, method, params)
        if self._run_info.options.causes and (cause := causes.parse_cause(method, params)):
            epoch_ms = params.get("entry", params).get("timestamp", 0)
            self._cause_counter.add_cause(to_event_time(self._run_info, epoch_ms / 1000), *cause)

    def _update_contexts(self, session: TargetSession, method: str, params: Params) -> None:
        contexts = session.frame_ids_by_context
        match method:
            case "Runtime.executionContextCreated":
                context = params["context"]
                if context["name"] == ISOLATED_WORLD_NAME:
                    contexts[context["id"]] = context["auxData"]["frameId"]
                    session.page.has_document = True
            case "Runtime.executionContextDestroyed" if params["executionContextId"] in contexts:
                self.remove_contexts(session, [params["executionContextId"]])
            case "Runtime.executionContextsCleared" | "Inspector.targetCrashed":
                self.remove_contexts(session, list(contexts))

    def _update_page(self, session: TargetSession, method: str, params: Params) -> None:
        page = session.page
        main_frame_id = page.main_session.frame_id
        match method:
            case "Runtime.bindingCalled" if params["name"] == BINDING_NAME:
                event = decode_json(params["payload"], ObserverEvent)
                self._handle_observer_event(event, session, params["executionContextId"])
            case "Page.frameRequestedNavigation" if params["frameId"] == main_frame_id:
                self._self_navigating_pages.add(page)
            case "Page.frameNavigated" if not session.parent:
                frame = params["frame"]
                page.has_document = True
                page.abort_operations()
                if frame["id"] == main_frame_id:
                    self._on_navigation(page, frame.get("unreachableUrl") or frame["url"])
            case "Page.documentOpened":
                self._spawn_task(page.register_listeners_again(params["frame"]["id"]))
            case "Page.navigatedWithinDocument" if params["frameId"] == main_frame_id:
                self._view.on_navigation(page, self._run_info.get_run_time())
            case "Page.javascriptDialogOpening":
                page.has_dialog = True
                page.abort_operations()
            case "Page.javascriptDialogClosed":
                page.has_dialog = False
            case "Inspector.targetCrashed":
                self._host.journal.add_warning(
                    "browser-crashed",
                    "A page crashed, so its recording ends on its last frame. "
                    "In Docker, raise --shm-size.",
                )
                page.connection.abort_pending_commands(session.id)
                page.has_crashed = page.has_crashed or not session.parent

    def _on_navigation(self, page: Page, url: str) -> None:
        t = self._run_info.get_run_time()
        self._view.on_navigation(page, t)
        self._pages_without_step.discard(page)
        if page not in self._self_navigating_pages and url.startswith(_STEP_URL_PREFIXES):
            self.on_page_used(page, t)
            self._report_step(t, f"Go to {causes.get_url_path(url)}")
        self._self_navigating_pages.discard(page)

    async def _report_missed_navigation(self, page: Page) -> None:
        """Report the step of a test that navigated the new `page` before we had attached to it."""
        t = self._run_info.get_run_time()
        reply = await page.send_command("Page.getFrameTree")
        if reply and page in self._pages_without_step:
            url = reply["frameTree"]["frame"]["url"]
            if url.startswith(_STEP_URL_PREFIXES) and not page.is_closed:
                self.on_page_used(page, t)
                self._report_step(t, f"Go to {causes.get_url_path(url)}")
        self._pages_without_step.discard(page)

    def _report_step(self, t: float, title: str) -> None:
        worker_id, screen = self._view.owner
        self._view.on_step_start(t - _STEP_LEAD_S)
        self._host.report_entry(StepEvent(t, title, "page", worker_id=worker_id, screen=screen))

    def _handle_observer_event(
        self, event: ObserverEvent, session: TargetSession, context_id: int
    ) -> None:
        page, t = session.page, to_event_time(self._run_info, event.epoch_s)
        frame_id = session.frame_ids_by_context.get(context_id, session.frame_id)
        match event.kind:
            case "step":
                self._report_step(t, event.text)
            case "partial-value":
                self._secrets.set_partial_value(event.text)
            case "sensitive-text":
                self._secrets.add_typed_value(event.text)
                self._host.report_entry(SensitiveText(event.text))
            case "document-replaced":
                # A driver's `setContent` does this. So does an opener that writes into its pop-up.
                if not page.has_opener:
                    self.on_page_used(page, t)
                self._view.on_navigation(page, t)
            case "tab-visible":
                self._view.set_active_page(page, t)
            case "dom-change":
                self._view.on_dom_change(page)
            case "sensitive-content":
                page.sensitive_frame_retry_counts.setdefault(frame_id, 0)
                page.unpainted_contexts.clear()
                self._view.on_sensitive_content(page)
            case "unobserved":
                self._view.on_document_lost(page)
            case "scanned":
                page.unpainted_contexts.add((session.id, context_id))
            case "painting":
                page.unpainted_contexts.discard((session.id, context_id))
            case "bad-selector":
                self._host.journal.add_warning(
                    "bad-selector",
                    f"--mask-selector {event.text!r} is not valid CSS, so no page is kept. "
                    "Correct it.",
                )
                self._view.block_capture(page)
            case _:
                self._on_input(event, t, session, frame_id)

    def _on_input(
        self, event: ObserverEvent, t: float, session: TargetSession, frame_id: str
    ) -> None:
        page = session.page
        # A press and its release often have the same timestamp, and must stay in order.
        t = self._last_input_t = max(t, self._last_input_t + 1e-6)
        if event.screen_position and event.is_in_top_frame:
            page.update_viewport_origin(event.screen_position, event.client_position)
        elif event.screen_position and not page.viewport_origin:
            self._spawn_task(_locate_viewport(event, session, frame_id))
        page.is_used_by_test = True
        self._view.on_input(page, t, event)


async def _locate_viewport(event: ObserverEvent, session: TargetSession, frame_id: str) -> None:
    """Set the page's viewport origin from a pointer `event` in the child frame `frame_id`."""
    position = await session.page.to_page_coordinates(session, frame_id, event.client_position)
    if position and event.screen_position:
        session.page.update_viewport_origin(event.screen_position, position)
