"""On a shared display, a worker's recording has only the input that went to its windows."""

from testcam.capture.keys import make_key_event
from testcam.capture.x11.workers.input_filter import InputFilter, WindowLayout
from testcam.geometry import Box
from testcam.storage.records import PointerEvent

OWN, FOREIGN = (Box(0, 0, 100, 100), True), (Box(50, 0, 100, 100), False)


def list_recorded_times(layouts, events):
    input_filter = InputFilter((10, 10))
    for layout in layouts:
        input_filter.add_layout(layout)
    return [event.t for event in input_filter.filter_events(events)]


def test_a_click_goes_to_the_window_that_was_on_top_at_its_time():
    layouts = [WindowLayout(0, (FOREIGN, OWN), None), WindowLayout(5, (OWN,), None)]
    phases = [(1, "down", 70), (2, "up", 70), (3, "down", 10), (4, "up", 10), (6, "down", 70)]
    events = [PointerEvent(t, phase, x, 10) for t, phase, x in phases]
    assert list_recorded_times(layouts, events) == [3, 4, 6]


def test_a_drag_stays_with_the_window_in_which_it_began():
    phases = [(1, "down", 10), (2, "move", 120), (3, "up", 120), (4, "move", 121)]
    events = [PointerEvent(t, phase, x, 10) for t, phase, x in phases]
    assert list_recorded_times([WindowLayout(0, (FOREIGN, OWN), None)], events) == [1, 2, 3]


def test_a_key_goes_to_the_focus_or_else_to_the_window_under_the_pointer():
    layouts = [WindowLayout(0, (OWN,), None), WindowLayout(2, (OWN,), False)]
    events = [make_key_event(t, "Tab", []) for t in (1, 3)]
    assert list_recorded_times(layouts, events) == [1]
