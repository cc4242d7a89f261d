"""The screencast of one page, throttled to the frame rate that a viewer needs."""

import asyncio

from testcam.capture.browser.devtools import Params, Reply
from testcam.capture.browser.page import Page
from testcam.capture.browser.page_image import JPEG_QUALITY
from testcam.capture.browser.tasks import SpawnTask

#: After an input event or a navigation, this many frames are captured at the full rate.
_BURST_FRAME_COUNT = 12
#: The frame rate for a page that animates by itself.
_IDLE_FPS = 8
#: After each such number of unrequested frames, the page is asked what is moving.
_MOTION_CHECK_FRAME_COUNT = 3
#: After this long with no frame the stream is restarted, since a busy browser can lose a last frame.
_RESTART_DELAY_S = 0.3
#: A page that is between documents rejects the start command. The delay doubles with each retry.
_FIRST_RETRY_DELAY_S = 0.005


class Screencast:
    """The browser sends a frame only after the last is acknowledged, which limits the rate.

    It still copies every paint, so for a page that animates the stream is paused between frames.
    """

    def __init__(self, page: Page, spawn_task: SpawnTask) -> None:
        self._page, self._spawn_task = page, spawn_task
        self._loop = asyncio.get_running_loop()
        #: A token bucket of the frames that may still come at the full rate.
        self._frame_budget = float(_BURST_FRAME_COUNT)
        self._last_arrival_time = 0.0
        self._last_frame_data = ""
        self._is_paused = False
        self._request_count = self._frames_since_request = 0
        self._start_reply: Reply | None = None
        self._retry_delay_s = _FIRST_RETRY_DELAY_S
        self._restart_timer: asyncio.TimerHandle | None = None
        self._unacknowledged_ids: list[int] = []

    def start(self) -> None:
        self._is_paused = False
        self._start_reply = self._page.send_command(
            "Page.startScreencast",
            format="jpeg",
            quality=JPEG_QUALITY,
            maxFramesInFlight=1,
            sendLastFrame=True,
        )
        self._start_reply.add_done_callback(self._on_start_reply)
        self._schedule_restart(_RESTART_DELAY_S)

    def restart_stream(self) -> None:
        """Get a frame of the page as it is now, which a new stream always begins with."""
        if not self._is_paused:
            self.stop()
        if not self._page.is_closed:
            self.start()

    def stop(self) -> None:
        self._start_reply = None
        self._schedule_restart(None)
        if not self._page.is_closed:
            self._page.send_command("Page.stopScreencast")

    def request_frames(self, frame_count: int = _BURST_FRAME_COUNT) -> None:
        """Capture the next `frame_count` frames at the full rate."""
        self._frame_budget = max(self._frame_budget, frame_count)
        self._request_count += 1
        self._frames_since_request = 0
        if self._is_paused:
            self.restart_stream()
        else:
            self._schedule_restart(_RESTART_DELAY_S)

    def request_frame_immediately(self) -> None:
        """As `request_frames`, but without the frame interval, since the suite is waiting."""
        self._acknowledge_frames()
        self.request_frames()

    def receive_frame(self, frame: Params, min_interval_s: float) -> bool:
        """Handle a `Page.screencastFrame` event. Return whether it differs from the previous one."""
        now, data = self._loop.time(), str(frame["data"])
        has_changed = data != self._last_frame_data
        refill = (now - self._last_arrival_time) * _IDLE_FPS / 2
        self._frame_budget = max(0, min(_BURST_FRAME_COUNT, self._frame_budget + refill) - 1)
        self._last_arrival_time, self._last_frame_data = now, data
        self._frames_since_request += 1
        if has_changed and not self._frame_budget:
            self.stop()
            self._pause_stream(max(min_interval_s, 1 / _IDLE_FPS))
        elif not self._is_paused:
            self._unacknowledged_ids.append(frame["sessionId"])
            self._loop.call_later(min_interval_s, self._acknowledge_frames)
            self._schedule_restart(min_interval_s + _RESTART_DELAY_S if has_changed else None)
        if has_changed and not self._frames_since_request % _MOTION_CHECK_FRAME_COUNT:
            self._spawn_task(self._end_burst_for_spinner(self._request_count))
        return has_changed

    async def _end_burst_for_spinner(self, request_count: int) -> None:
        is_spinner = await self._page.has_only_infinite_animations()
        if is_spinner and request_count == self._request_count:
            self._frame_budget = 0

    def _on_start_reply(self, reply: Reply) -> None:
        if reply.result() is not None:
            self._retry_delay_s = _FIRST_RETRY_DELAY_S
        elif reply is self._start_reply:
            self._pause_stream(self._retry_delay_s)
            self._retry_delay_s *= 2

    def _pause_stream(self, duration_s: float) -> None:
        self._is_paused = True
        self._schedule_restart(duration_s)

    def _acknowledge_frames(self) -> None:
        frame_ids, self._unacknowledged_ids = self._unacknowledged_ids, []
        if self._page.is_closed:
            return
        for frame_id in frame_ids:
            self._page.connection.send_without_reply(
                self._page.main_session.id, "Page.screencastFrameAck", sessionId=frame_id
            )

    def _schedule_restart(self, delay_s: float | None) -> None:
        """Replace the scheduled restart. None only cancels it."""
        if self._restart_timer:
            self._restart_timer.cancel()
        if delay_s is not None:
            self._restart_timer = self._loop.call_later(delay_s, self.restart_stream)
