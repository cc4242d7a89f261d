import time

import pytest

from testcam.capture.ocr.pending_frame import PendingFrame
from testcam.capture.ocr.schedule import LiveSchedule, ReadAction
from testcam.geometry import Box

SCREEN = Box(0, 0, 10, 10)


def build_frame(age_s, next_t):
    queued_s = time.monotonic() - age_s
    return PendingFrame(
        1, SCREEN, SCREEN, b"", SCREEN, (), (SCREEN,), next_t=next_t, queued_monotonic_s=queued_s
    )


@pytest.mark.parametrize(
    ("age_s", "next_t", "pinned_t", "expected_action"),
    [
        (-100, 1.1, 0.5, ReadAction.READ_AT_IDLE_PRIORITY),
        (-100, 1.1, 1.05, ReadAction.READ_AT_IDLE_PRIORITY),
        (10, 1.1, 0.5, ReadAction.DROP),
        (10, 1.1, 1.1, ReadAction.DROP),
        (10, 1.1, 1.05, ReadAction.READ_AT_NORMAL_PRIORITY),
        (10, 5, 0.5, ReadAction.READ_AT_NORMAL_PRIORITY),
        (100, 1.1, 1.05, ReadAction.HIDE),
    ],
)
def test_a_late_frame_is_dropped_unless_it_is_pinned_or_stable(
    age_s, next_t, pinned_t, expected_action
):
    schedule = LiveSchedule()
    schedule.add_pinned_time(pinned_t)
    assert schedule.choose_action(build_frame(age_s, next_t)) is expected_action


def test_only_pinned_and_final_frames_use_normal_priority_beyond_the_budget():
    schedule = LiveSchedule()
    schedule.consume_urgent_time(100)
    assert schedule.choose_action(build_frame(10, 5)) is ReadAction.DROP
    assert schedule.choose_action(build_frame(10, None)) is ReadAction.READ_AT_IDLE_PRIORITY
    schedule.on_close()
    assert schedule.choose_action(build_frame(0, None)) is ReadAction.READ_AT_NORMAL_PRIORITY
    schedule.add_pinned_time(2)
    assert schedule.choose_action(build_frame(10, 5)) is ReadAction.READ_AT_NORMAL_PRIORITY
