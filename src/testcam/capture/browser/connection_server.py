"""Accepts the command's browsers as they are announced. One event loop serves all of them."""

import asyncio
import concurrent.futures
import contextlib
import logging
import socket
from collections.abc import Callable, Coroutine

import msgspec

from testcam.capture.browser import devtools
from testcam.capture.browser.browser_info import BrowserInfo
from testcam.capture.browser.client import BrowserClient
from testcam.capture.browser.headed import HeadedView
from testcam.capture.browser.headless import HeadlessView
from testcam.capture.browser.tasks import limit_duration
from testcam.capture.browser.views import BrowserView
from testcam.capture.source import SourceHost
from testcam.injected.page_secrets import PageSecrets
from testcam.storage.writer import TICK_INTERVAL_S
from testcam.timeouts import BROWSER_ATTACH_TIMEOUT_S, BROWSER_SYNC_TIMEOUT_S, PAGE_CLOSE_TIMEOUT_S

logger = logging.getLogger(__name__)

#: Frames and input events can reach a multiplexer this long after they happened.
_WRITE_DELAY_S = 0.5
#: Without a headless recording, the loop wakes only to flush causes.
_HEADED_FLUSH_INTERVAL_S = 1.0
_MAX_MESSAGE_BYTES = 1 << 30


class BrowserConnectionServer:
    def __init__(self, host: SourceHost) -> None:
        self._host = host
        self._clients: list[BrowserClient] = []
        self._headless_views: list[HeadlessView] = []
        #: One for each browser whose initial pages have not been attached to yet.
        self._pending_attachments: set[asyncio.Future[None]] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._secrets = PageSecrets(lambda: host.secrets, self._update_secrets)
        host.add_secrets_listener(lambda: self._run_from_thread(self._on_run_secrets_change()))

    def run(
        self, listener: socket.socket, stop_reader: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        """Serve `listener` until `stop_reader` becomes readable."""
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve_browsers(listener, stop_reader, on_ready))

    def sync_capture(self, failed_worker_id: str | None) -> None:
        """May be called from any thread."""
        self._run_from_thread(self._sync_views(failed_worker_id))

    def _run_from_thread(self, coroutine: Coroutine[None, None, None]) -> None:
        try:
            future = asyncio.run_coroutine_threadsafe(self._report_errors(coroutine), self._loop)
            future.result(BROWSER_SYNC_TIMEOUT_S)
        except (RuntimeError, TimeoutError, concurrent.futures.CancelledError) as error:
            logger.debug("The browsers' event loop is busy or closed: %s", type(error).__name__)

    async def _serve_browsers(
        self, listener: socket.socket, stop_reader: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._spawn_task(self._serve_browser(reader, writer))

        def on_stop() -> None:
            self._loop.remove_reader(stop_reader)
            stop_requested.set_result(None)

        stop_requested: asyncio.Future[None] = self._loop.create_future()
        self._loop.add_reader(stop_reader, on_stop)
        server = await asyncio.start_unix_server(
            on_connection, sock=listener.dup(), limit=_MAX_MESSAGE_BYTES
        )
        on_ready()
        while not stop_requested.done():
            self._flush_until(self._host.run_info.get_run_time() - _WRITE_DELAY_S)
            interval_s = TICK_INTERVAL_S if self._headless_views else _HEADED_FLUSH_INTERVAL_S
            await asyncio.wait([stop_requested], timeout=interval_s)
        server.close()
        async with limit_duration(PAGE_CLOSE_TIMEOUT_S, "the last scan of the open pages"):
            await asyncio.gather(*(view.scan_pending_frames() for view in self._headless_views))
        self._flush_until(self._host.run_info.get_run_time())

    def _flush_until(self, end_t: float) -> None:
        for client in self._clients:
            client.flush_causes()
        for view in self._headless_views:
            view.multiplexer.flush_until(end_t)
            view.multiplexer.writer.write_tick(end_t)

    async def _sync_views(self, failed_worker_id: str | None) -> None:
        if failed_worker_id is not None:
            await self._capture_failure(failed_worker_id)
        for client in self._clients:
            client.flush_causes()

    async def _capture_failure(self, worker_id: str) -> None:
        if self._pending_attachments:
            await asyncio.wait(self._pending_attachments, timeout=BROWSER_ATTACH_TIMEOUT_S)
        clients = [client for client in self._clients if client.view.owner.worker_id == worker_id]
        await asyncio.gather(*(client.sync_active_page_from_webdriver() for client in clients))
        views = {client.view for client in clients}
        await asyncio.gather(*(view.capture_failure_screenshot() for view in views))
        for view in self._headless_views:
            if view.owner.worker_id == worker_id:
                view.multiplexer.flush_until(self._host.run_info.get_run_time())

    async def _on_run_secrets_change(self) -> None:
        self._update_secrets()

    def _update_secrets(self) -> None:
        for client in self._clients:
            client.update_secrets()

    def _spawn_task(self, coroutine: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(self._report_errors(coroutine))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        # A task that is cancelled before it starts would leave `coroutine` unawaited.
        task.add_done_callback(lambda _: coroutine.close())
        return task

    async def _report_errors(self, coroutine: Coroutine[None, None, None]) -> None:
        try:
            await coroutine
        except ConnectionError as error:
            logger.debug("A browser could not be connected to: %s", error)
            self._warn_of_unobserved_browser(error)
        # An error in one browser must not end the capture of the others.
        except Exception as error:
            logger.exception("A browser task failed")
            self._warn_of_unobserved_browser(error)

    def _warn_of_unobserved_browser(self, error: Exception) -> None:
        self._host.journal.warn_once_per_code(
            "browser-unobserved",
            f"A browser could not be observed ({type(error).__name__}), so a part is missing. "
            "Run it headed to record its windows.",
        )

    async def _serve_browser(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """The first message is a `BrowserInfo`. Unless that names ports, DevTools messages follow."""
        incoming = devtools.iter_relayed_messages(reader)
        attachment: asyncio.Future[None] = self._loop.create_future()
        self._pending_attachments.add(attachment)
        attachment.add_done_callback(self._pending_attachments.discard)
        with contextlib.closing(writer), contextlib.ExitStack() as stack:
            stack.callback(attachment.cancel)
            if not (announcement := await anext(incoming, None)):
                return
            browser = msgspec.json.decode(announcement, type=BrowserInfo)
            if browser.ports:
                writer.close()
                connection = await _connect_to_any_port(browser.ports)
            else:
                connection = devtools.connect_over_relay(incoming, writer)
            view = self._get_view(browser)
            logger.debug("Attaching a %s for worker %r", type(view).__name__, browser.worker_id)
            client = BrowserClient(
                browser, connection, self._host, view, self._secrets, self._spawn_task
            )
            client.initial_attach_future.add_done_callback(lambda _: attachment.cancel())
            self._clients.append(client)
            stack.callback(self._clients.remove, client)
            await client.run()

    def _get_view(self, browser: BrowserInfo) -> BrowserView:
        """A worker's headless browsers share a view. Others do only if they do not overlap in time."""
        if not browser.is_headless:
            return HeadedView(browser, self._host, self._secrets, self._spawn_task)
        worker_id = browser.worker_id or ""
        views_in_use = {client.view for client in self._clients}
        for view in self._headless_views:
            can_share = browser.worker_id is not None or view not in views_in_use
            if view.owner.worker_id == worker_id and can_share:
                return view
        view = HeadlessView(worker_id, self._host, self._spawn_task)
        self._headless_views.append(view)
        return view


async def _connect_to_any_port(ports: list[int]) -> devtools.DevToolsConnection:
    for port in ports[:-1]:
        try:
            return await devtools.connect_over_port(port)
        except OSError as error:
            logger.debug("Port %d does not serve DevTools: %s", port, type(error).__name__)
    return await devtools.connect_over_port(ports[-1])
