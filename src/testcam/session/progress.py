"""Limits how often the progress of rendering is reported."""

import time
from collections.abc import Callable

_REPORT_INTERVAL_S = 0.2


def throttle_progress(report: Callable[[float], object]) -> Callable[[float], None]:
    """Return a callback that passes its fraction to `report`, once per `_REPORT_INTERVAL_S`."""
    last_report_time = time.monotonic()

    def on_progress(fraction: float) -> None:
        nonlocal last_report_time
        if time.monotonic() - last_report_time > _REPORT_INTERVAL_S:
            last_report_time = time.monotonic()
            report(fraction)

    return on_progress
