"""A browser page with its frames, and calls to the observer script in each frame."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from testcam.capture.browser.devtools import DevToolsConnection, Params, Reply
from testcam.capture.browser.reports import Edges, PageFailureState, Point
from testcam.capture.browser.tasks import limit_duration
from testcam.storage.directories import RunInfo

#: The observer postdates a change that an animation can overtake, and future times do not convert.
_MAX_POSTDATING_S = 0.1


@dataclass(eq=False)
class TargetSession:
    """Our DevTools session with a page, or with one of its out-of-process frames."""

    id: str
    frame_id: str
    page: "Page"
    parent: "TargetSession | None"
    #: Done once the observer script is installed.
    observer_installation: Reply | None = None
    #: The frame of each execution context of the observer.
    frame_ids_by_context: dict[int, str] = field(default_factory=dict)


class FrameObserver(NamedTuple):
    """The observer in one frame."""

    session: TargetSession
    context_id: int
    frame_id: str
    #: Makes an observer compare unequal once it has new secrets, which voids a scan in progress.
    installation: Reply | None

    @property
    def is_top_frame(self) -> bool:
        return not self.session.parent and self.frame_id == self.session.frame_id


class Page:
    def __init__(
        self,
        connection: DevToolsConnection,
        session_id: str,
        target_id: str,
        script_suffix: str = "",
    ) -> None:
        self.connection, self._script_suffix = connection, script_suffix
        self.main_session = TargetSession(session_id, target_id, self, None)
        self.sessions = [self.main_session]
        self.is_closed = self.has_crashed = False
        #: False for a window that has loaded nothing, as in Electron. It has no renderer to answer.
        self.has_document = True
        #: Whether another page opened it, as opposed to the driver or the browser.
        self.has_opener = False
        #: Whether the test is known to have used it. Coming to the front is no such evidence.
        self.is_used_by_test = False
        #: While a dialog is open, the page answers no command.
        self.has_dialog = False
        #: Nor does it while the Node process that relays it is blocked on a request to testcam.
        self.is_relay_blocked = False
        #: Whether the relay scans the page between capturing each screencast frame and sending it.
        self.has_prescanned_frames = False
        #: The observers' contexts that scanned at an input event and have not painted since.
        self.unpainted_contexts: set[tuple[str, int]] = set()
        #: By id of each frame that last had sensitive content: the screenshots since it last painted.
        self.sensitive_frame_retry_counts: dict[str, int] = {}
        #: Whether the observers have secrets to search for. OCR then searches what they cannot read.
        self.has_secret_patterns = False
        #: The regions that no script can read: at the last scan, and at any time since the one before.
        self.last_unreadable_edges: list[Edges] = []
        self.unreadable_edges: list[Edges] = []
        #: The top left corner of the viewport, on the browser's screen.
        self.viewport_origin: Point | None = None
        self._active_timeouts: set[asyncio.Timeout] = set()

    @property
    def is_responsive(self) -> bool:
        return not (self.is_closed or self.has_crashed or self.has_dialog or self.is_relay_blocked)

    @property
    def is_unpainted_since_scan(self) -> bool:
        """Whether every frame still shows what its observer scanned at the last input event."""
        observers = self._list_observers()
        return bool(observers) and all(
            (observer.session.id, observer.context_id) in self.unpainted_contexts
            for observer in observers
        )

    def update_viewport_origin(self, screen_position: Point, page_position: Point) -> None:
        """Derive `viewport_origin` from the two positions of one pointer event."""
        self.viewport_origin = (
            screen_position[0] - page_position[0],
            screen_position[1] - page_position[1],
        )

    def send_command(self, method: str, **params: Any) -> Reply:
        return self.connection.send_command(self.main_session.id, method, **params)

    @contextlib.asynccontextmanager
    async def limit_operation(self, timeout_s: float, operation: str) -> AsyncIterator[None]:
        """Leave the block after `timeout_s`, or as soon as `abort_operations` is called."""
        async with limit_duration(timeout_s, operation) as timeout:
            self._active_timeouts.add(timeout)
            try:
                yield
            finally:
                self._active_timeouts.remove(timeout)

    def abort_operations(self) -> None:
        """Call it after a navigation or a dialog, which can leave a command unanswered for good."""
        for timeout in self._active_timeouts:
            if not timeout.expired():
                timeout.reschedule(0)

    async def get_observers(self) -> list[FrameObserver]:
        """Return the observer of every frame, after waiting for installations in progress."""
        while installations := [
            session.observer_installation
            for session in self.sessions
            if session.observer_installation and not session.observer_installation.done()
        ]:
            await asyncio.wait(installations)
        return self._list_observers()

    async def call_observer(self, observer: FrameObserver, function: str, result_type: Any) -> Any:
        """Call `function` of `observer`. Return None if the call fails."""
        reply = await self.connection.send_command(
            observer.session.id,
            "Runtime.evaluate",
            expression=f"testcam.{function}(){self._script_suffix}",
            contextId=observer.context_id,
            returnByValue=True,
            awaitPromise=True,
            silent=True,
        )
        value = reply["result"].get("value") if reply and "exceptionDetails" not in reply else None
        return msgspec.convert(value, result_type | None)

    async def call_observers(
        self, observers: list[FrameObserver], function: str, result_type: Any
    ) -> list[Any]:
        return await asyncio.gather(
            *(self.call_observer(observer, function, result_type) for observer in observers)
        )

    async def register_listeners_again(self, frame_id: str) -> None:
        """Restore the listeners that `document.open()` removed in the frame `frame_id`.

        A pop-up keeps its observer for its second document, and cannot detect that being rewritten.
        """
        observers = [each for each in await self.get_observers() if each.frame_id == frame_id]
        await self.call_observers(observers, "attachListeners", bool)

    async def get_last_draw_time(self, run_info: RunInfo) -> float:
        """Wait until the latest change begins to be drawn, and return that time in the run."""
        times = await self.call_observers(await self.get_observers(), "getLastPaintTime", float)
        epoch_s = max(filter(None, times), default=0.0)
        t = run_info.convert_epoch_time(epoch_s - _MAX_POSTDATING_S, -math.inf) if epoch_s else None
        return -math.inf if t is None else t + _MAX_POSTDATING_S

    async def has_only_infinite_animations(self) -> bool:
        """Return whether infinite animations are all that moves in the page."""
        motions = await self.call_observers(await self.get_observers(), "classifyMotion", str)
        return "infinite-animation" in motions and "transient" not in motions

    async def get_failure_state(self) -> PageFailureState:
        """Return the state of the frame that a driver queried last, with any open dropdown.

        The call also makes the observers report the sensitive text that they were still buffering.
        """
        results = await self.call_observers(
            await self.get_observers(), "inspectFailure", PageFailureState
        )
        states: list[PageFailureState] = [PageFailureState(), *filter(None, results)]
        newest = max(states, key=lambda state: state.query_epoch_s)
        newest.open_dropdown = next(filter(None, (state.open_dropdown for state in states)), None)
        return newest

    async def get_outermost_quad(self, observer: FrameObserver) -> list[float] | None:
        """Return the corners of the observer's frame, or of its outermost out-of-process ancestor."""
        if observer.is_top_frame:
            return None
        outermost = observer.session
        while outermost.parent and outermost.parent.parent:
            outermost = outermost.parent
        frame_id = outermost.frame_id if outermost.parent else observer.frame_id
        box_model = await self._get_box_model(self.main_session, frame_id)
        return box_model["content"] if box_model else None

    async def to_page_coordinates(
        self, session: TargetSession, frame_id: str, position: Point
    ) -> Point | None:
        """Convert a `position` in `frame_id`, which a cross-origin frame cannot do by itself."""
        if frame_id == session.frame_id:
            if not session.parent:
                return position
            session = session.parent
        box_model = await self._get_box_model(session, frame_id)
        if not (box_model and box_model["width"]):
            return None
        left, _, right, _ = get_quad_bounds(box_model["border"])
        scale, (x, y) = (right - left) / box_model["width"], box_model["content"][:2]
        outer_position = x + position[0] * scale, y + position[1] * scale
        return await self.to_page_coordinates(session, session.frame_id, outer_position)

    def _list_observers(self) -> list[FrameObserver]:
        return [
            FrameObserver(session, context_id, frame_id, session.observer_installation)
            for session in self.sessions
            for context_id, frame_id in session.frame_ids_by_context.items()
        ]

    async def _get_box_model(self, session: TargetSession, frame_id: str) -> Params | None:
        node = await self.connection.send_command(session.id, "DOM.getFrameOwner", frameId=frame_id)
        reply = node and await self.connection.send_command(
            session.id, "DOM.getBoxModel", backendNodeId=node["backendNodeId"]
        )
        return reply["model"] if reply else None


def get_quad_bounds(corners: list[float]) -> Edges:
    return min(corners[::2]), min(corners[1::2]), max(corners[::2]), max(corners[1::2])
