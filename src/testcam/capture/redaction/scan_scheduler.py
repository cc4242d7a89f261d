"""Runs the scans of one surface, and reports their results to its `RedactionPolicy`."""

import asyncio
from collections.abc import Awaitable, Callable

from testcam.capture.redaction.policy import (
    SCAN_INTERVAL_S,
    SENSITIVE_SCAN_INTERVAL_S,
    RedactionPolicy,
    RedactionState,
    ScanResult,
)


class ScanScheduler:
    def __init__(
        self,
        policy: RedactionPolicy,
        scan_surface: Callable[[], Awaitable[ScanResult]],
        on_scan_finished: Callable[[], None],
    ) -> None:
        """`on_scan_finished` is called after `policy` has received a result of `scan_surface`."""
        self._policy = policy
        self._scan_surface, self._on_scan_finished = scan_surface, on_scan_finished
        self._scan_requested = asyncio.Event()

    def request_scan(self) -> None:
        self._scan_requested.set()

    async def run(self) -> None:
        """Scan on request, until cancelled.

        The pause follows a scan instead of preceding it, because a frame is lost if its page blocks
        or closes before the scan.
        """
        while await self._scan_requested.wait():
            self._scan_requested.clear()
            await self.scan_now()
            is_sensitive = self._policy.state is RedactionState.SENSITIVE
            await asyncio.sleep(SENSITIVE_SCAN_INTERVAL_S if is_sensitive else SCAN_INTERVAL_S)

    async def scan_now(self) -> ScanResult:
        scan = self._policy.begin_scan()
        result = await self._scan_surface()
        self._policy.finish_scan(scan, result)
        if result is ScanResult.INCOMPLETE or self._policy.state is RedactionState.UNVERIFIED:
            self.request_scan()
        self._on_scan_finished()
        return result
