"""asyncio helpers for the browsers' event loop."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine

logger = logging.getLogger(__name__)

#: Starts a background task whose errors are reported as warnings of the run.
SpawnTask = Callable[[Coroutine[None, None, None]], asyncio.Task[None]]


@contextlib.asynccontextmanager
async def limit_duration(timeout_s: float, operation: str) -> AsyncIterator[asyncio.Timeout]:
    """Leave the block after `timeout_s`, and log that `operation` was abandoned."""
    try:
        async with asyncio.timeout(timeout_s) as timeout:
            yield timeout
    except TimeoutError:
        logger.debug("Abandoned %s (timeout: %s s)", operation, timeout_s)
