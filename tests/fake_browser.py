"""A fake browser behind a real `DevToolsConnection`, on an event loop with a simulated clock."""

import asyncio
import base64
import json
import selectors
from dataclasses import dataclass, field

import numpy as np
import simplejpeg

from testcam.capture.browser.devtools import DevToolsConnection
from testcam.capture.browser.page import Page

WIDTH, HEIGHT = 160, 96
GREEN, BLUE, MAGENTA = (0, 160, 0), (0, 0, 255), (255, 0, 255)
#: Left, top, right and bottom of the magenta area that `FakePage.has_secret` adds.
SECRET_EDGES = 32, 32, 64, 64
EPOCH_OFFSET_S = 1e9
_LATENCY_S = 0.002


class _SimulatedSelector(selectors.SelectSelector):
    t = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is blocked"
        self.t += timeout
        return []


def run_with_simulated_clock(coroutine):
    """Run `coroutine` on a loop whose clock jumps to the next timer instead of sleeping."""
    selector = _SimulatedSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.t
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


class FakeRunInfo:
    def __init__(self, options):
        self.options = options
        self.get_run_time = asyncio.get_running_loop().time

    def convert_epoch_time(self, epoch_s, min_t):
        # Rounding undoes the precision that the offset costs.
        t = round(epoch_s - EPOCH_OFFSET_S, 5)
        return min(t, self.get_run_time()) if min_t <= t <= self.get_run_time() + 1e-4 else None


@dataclass
class FakePage:
    """Answers commands as Chromium and the observer do. It reports no secret by itself."""

    color: tuple = GREEN
    has_secret: bool = False
    #: While it is true, the renderer's commands are queued and not answered.
    is_blocked: bool = False
    #: The result of `DOM.getDocument`.
    document: dict | None = None
    canvas_edges: list = field(default_factory=list)
    commands: list = field(default_factory=list)

    def __post_init__(self):
        self.on_event = lambda method, params: None
        self._loop = asyncio.get_running_loop()
        self._incoming = asyncio.Queue()
        self._blocked_messages = []
        self._is_streaming = False
        self._draw_t = 0.0
        connection = DevToolsConnection(self._iter_incoming(), self._receive_command)
        self.page = Page(connection, "session", "frame")
        self.page.main_session.frame_ids_by_context[1] = "frame"
        self._task = asyncio.create_task(self._dispatch_events(connection))

    def paint_frame(self, *, color=None, has_secret=False, should_send_frame=True):
        self.color, self.has_secret = color or self.color, has_secret
        self._draw_t = self._loop.time()
        if should_send_frame:
            self._send_frame()

    def resume_renderer(self):
        self.is_blocked = False
        while self._blocked_messages:
            self._send_reply(self._blocked_messages.pop(0))

    def _send_frame(self):
        if self._is_streaming:
            timestamp = self._loop.time() + EPOCH_OFFSET_S
            metadata = {"deviceWidth": WIDTH, "deviceHeight": HEIGHT, "timestamp": timestamp}
            params = {"data": self._encode_screen(), "metadata": metadata, "sessionId": 1}
            self._incoming.put_nowait({"method": "Page.screencastFrame", "params": params})

    def _encode_screen(self):
        pixels = np.full((HEIGHT, WIDTH, 3), self.color, np.uint8)
        if self.has_secret:
            left, top, right, bottom = SECRET_EDGES
            pixels[top:bottom, left:right] = MAGENTA
        return base64.b64encode(simplejpeg.encode_jpeg(pixels)).decode()

    async def _iter_incoming(self):
        while True:
            yield json.dumps(await self._incoming.get())

    async def _dispatch_events(self, connection):
        async for event in connection.iter_events():
            self.on_event(event.method, event.params)

    def _receive_command(self, data):
        message = json.loads(data)
        self.commands.append(message["params"].get("expression", message["method"]))
        self._loop.call_later(_LATENCY_S, self._send_reply, message)

    def _send_reply(self, message):
        method, result = message["method"], {}
        if self.is_blocked and "creencast" not in method:
            self._blocked_messages.append(message)
            return
        if method in ("Page.startScreencast", "Page.stopScreencast"):
            self._is_streaming = method == "Page.startScreencast"
            self._send_frame()
        elif method == "Page.captureScreenshot":
            result = {"data": self._encode_screen()}
        elif method == "Page.getLayoutMetrics":
            result = {"cssVisualViewport": {}}
        elif method == "DOM.getDocument":
            result = {"root": self.document}
        elif method == "Runtime.evaluate":
            function = message["params"]["expression"].removeprefix("testcam.").removesuffix("()")
            result = {"result": {"value": self._call_observer(function)}}
        self._incoming.put_nowait({"id": message["id"], "result": result})

    def _call_observer(self, function):
        measurement = {
            "hasSensitiveContent": self.has_secret,
            "boxes": [SECRET_EDGES] if self.has_secret else [],
            "hasMovingMasks": False,
            "isUnreliable": False,
            "hasMovingFrames": False,
            "size": [WIDTH, HEIGHT],
        }
        return {
            "scanPage": self.has_secret,
            "endMeasurement": measurement,
            "getLastPaintTime": self._draw_t + EPOCH_OFFSET_S,
            "findUnreadableRegions": {"boxes": self.canvas_edges},
            "classifyMotion": "none",
        }.get(function, True)
