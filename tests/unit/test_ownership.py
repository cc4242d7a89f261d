"""Which recordings a worker's attempts are shown on."""

from dataclasses import dataclass

import pytest

from testcam.ownership import Owner, WorkerRegistry

DISPLAY_RECORDING, SECOND_VIEW = Owner("", ":7"), Owner("1")


@dataclass(eq=False)
class FakeProcess:
    pid: int
    is_alive: bool = True

    def is_running(self):
        return self.is_alive


class FakeViews:
    def __init__(self, can_open=True):
        self.can_open, self.viewer_ids, self.worker_ids_by_pid = can_open, set(), {}

    def open_view(self, worker_id, display):
        self.viewer_ids.add(worker_id)
        return self.can_open

    def has_views(self, display):
        return bool(self.viewer_ids - {""})

    def set_worker_ids(self, worker_ids_by_pid):
        self.worker_ids_by_pid = worker_ids_by_pid


def join_worker(registry, process, is_parallel=True):
    worker_id = registry.register_worker(process, is_parallel)
    registry.open_view(worker_id, ":7.0")
    return worker_id


@pytest.mark.parametrize(
    ("can_open", "is_parallel", "is_on_display"),
    [(True, True, False), (False, True, True), (True, False, True)],
)
def test_a_worker_is_on_the_displays_recording_only_without_a_view(
    can_open, is_parallel, is_on_display
):
    registry = WorkerRegistry(":7", FakeViews(can_open))
    for pid in (10, 11):
        join_worker(registry, FakeProcess(pid), is_parallel)
    first, second = (registry.resolve_owner(worker_id, ":7") for worker_id in ("", "1"))
    assert first.is_shown_on(DISPLAY_RECORDING) and not first.is_shown_on(SECOND_VIEW)
    assert second.is_shown_on(DISPLAY_RECORDING) == is_on_display


def test_a_replacement_gets_the_id_and_the_windows_of_a_worker_that_exited():
    registry = WorkerRegistry(":7", views := FakeViews())
    join_worker(registry, FakeProcess(10))
    join_worker(registry, crashed := FakeProcess(11))
    crashed.is_alive = False
    assert registry.reap_exited_workers() == {"1": 11}
    assert not registry.resolve_owner("1", ":7").is_shown_on(DISPLAY_RECORDING)
    assert join_worker(registry, FakeProcess(12)) == "1"
    assert views.worker_ids_by_pid == {10: "", 12: "1"}


def test_a_threads_child_belongs_to_the_thread_and_not_to_its_process():
    registry = WorkerRegistry(":7", views := FakeViews())
    thread_id = join_worker(registry, FakeProcess(11))
    registry.register_worker(FakeProcess(10), is_parallel=False)
    registry.register_thread_child(FakeProcess(20), thread_id)
    assert registry.find_worker_id([21, 20, 10]) == thread_id
    assert views.worker_ids_by_pid == {11: thread_id, 20: thread_id}
