import pytest

from testcam.capture.x11.grab_schedule import GrabScheduler
from testcam.geometry import Box

SCREEN, SMALL_BOX = Box(0, 0, 1280, 1024), Box(100, 100, 40, 40)


def compute_grab_delay(previous_boxes, next_box):
    scheduler, now = GrabScheduler(), 1.0
    for box in previous_boxes:
        now = max(now, scheduler.get_next_grab_time(box))
        scheduler.record_grab(now, box, SCREEN, 1 / 30)
    return scheduler.get_next_grab_time(next_box) - now


@pytest.mark.parametrize(
    ("previous_boxes", "next_box", "expected_fps"),
    [
        ([SMALL_BOX] * 20, SMALL_BOX, 10),
        ([SMALL_BOX] * 5, SMALL_BOX, 30),
        ([SMALL_BOX] * 20, Box(100, 100, 300, 40), 30),
        ([SCREEN] * 20, SCREEN, 15),
        ([SCREEN], SCREEN, 30),
        ([SMALL_BOX.translate_by(5 * n, 0) for n in range(20)], SMALL_BOX.translate_by(100, 0), 30),
    ],
    ids=[
        "spinner",
        "start of a spinner",
        "change beside a spinner",
        "video",
        "a new page",
        "moving box",
    ],
)
def test_only_a_spinner_or_repeated_full_screen_damage_is_grabbed_at_a_lower_rate(
    previous_boxes, next_box, expected_fps
):
    assert compute_grab_delay(previous_boxes, next_box) == pytest.approx(
        1 / expected_fps, abs=0.005
    )
