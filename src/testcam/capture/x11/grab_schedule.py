"""Decides when a display's next grab is due."""

from testcam.geometry import Box
from testcam.spinners import ChangingRegion

#: Lets an app finish the repaint that it has begun.
_REPAINT_DELAY_S = 0.004
_SPINNER_INTERVAL_S = 1 / 10
#: While more than this ratio of the screen changes in each grab, as in a scroll, the rate is halved.
_LARGE_CHANGE_RATIO = 0.25


class GrabScheduler:
    def __init__(self) -> None:
        #: Nothing is grabbed before this, so damage need not wake the capture thread until then.
        self.earliest_grab_t = 0.0
        self._region: ChangingRegion | None = None
        self._is_spinning = False
        self._large_change_until_t = 0.0

    def add_repaint_delay(self, now: float) -> None:
        """Delay the grab for the first damage after a pause."""
        self.earliest_grab_t = max(self.earliest_grab_t, now + _REPAINT_DELAY_S)

    def get_next_grab_time(self, damaged: Box) -> float:
        region = self._region
        if region and self._is_spinning and region.box.contains_box(damaged):
            return max(self.earliest_grab_t, region.last_change_t + _SPINNER_INTERVAL_S)
        return self.earliest_grab_t

    def record_grab(self, now: float, damaged: Box, screen: Box, interval_s: float) -> None:
        """Record a grab of the part `damaged` of `screen`. `interval_s` is the frame interval."""
        region = self._region
        is_same_region = (
            region is not None
            and now - region.last_change_t <= region.timeout_s
            and region.box.intersect_with(damaged.expand_by(2)) is not None
            and region.box.area <= screen.area * _LARGE_CHANGE_RATIO
        )
        if region and is_same_region:
            self._is_spinning = region.add_change(now, damaged, screen.area)
        else:
            self._region, self._is_spinning = ChangingRegion(now, damaged), False
        if damaged.area > screen.area * _LARGE_CHANGE_RATIO:
            is_repeated = now < self._large_change_until_t
            self._large_change_until_t = now + 4 * interval_s
            if is_repeated:
                interval_s *= 2
        self.earliest_grab_t = max(self.earliest_grab_t, now - _REPAINT_DELAY_S) + interval_s
