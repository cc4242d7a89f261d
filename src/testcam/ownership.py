"""Decides which screen or page an attempt belongs to. No other module knows the rules.

Each process that runs tests is a worker, and has an id. Whatever a worker starts has that id too: a
window, a browser or an X server. Hooks only repeat the id that they were given, and report their
DISPLAY. An attempt is shown on the recordings of its worker, and on that of its display.

Parallel workers share a display, as under `xvfb-run`, since a test may need an app that another
process started. Each gets a view of that display, which is a recording of its own windows.

A browser that no worker started belongs to the first worker. Once parallel workers run beside it,
any of its pages could be any worker's. The attempts that may be using it are then not shown it.
"""

import itertools
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")

#: Passes a worker's id to the programs that it starts, `testcam mark` among them.
WORKER_ID_VARIABLE = "TESTCAM_LANE"
#: Matches every recorded screen, where workers have no views.
_ANY_SCREEN = "*"
#: Matches no recording.
_NO_WORKER_ID = "-"


class Owner(NamedTuple):
    """The owner of an attempt or of a raw recording. The first worker's id is "", as is no worker's."""

    worker_id: str = ""
    screen: str = ""

    @classmethod
    def from_device(cls, serial: str) -> "Owner":
        """Return the owner of what the device `serial` reports, which no other recording shows."""
        return cls(serial, serial)

    def with_shared_browser(self) -> "Owner":
        """Return the owner for an attempt that may use a shared browser. It matches only by screen."""
        return Owner(_NO_WORKER_ID, self.screen)

    def is_shown_on(self, recording: "Owner") -> bool:
        """Return whether an attempt with this owner belongs on a `recording` with that one."""
        is_same_screen = bool(recording.screen) and self.screen in (recording.screen, _ANY_SCREEN)
        return is_same_screen or self.worker_id == recording.worker_id

    def find_owning_test(self, running: Sequence[tuple["Owner", T]]) -> T | None:
        """Return the one of the `running` tests that an event with this owner belongs to, if any."""
        tests = [test for owner, test in running if owner.worker_id == self.worker_id]
        tests = tests or [test for owner, test in running if owner.is_shown_on(self)]
        return tests[0] if len(tests) == 1 else None


class WorkerProcess(Protocol):
    @property
    def pid(self) -> int: ...

    def is_running(self) -> bool: ...


class WorkerViews(Protocol):
    """The recordings of single workers' windows."""

    def open_view(self, worker_id: str, display: str) -> bool:
        """Separate the windows of `worker_id` on `display`. Return whether that is possible."""

    def has_views(self, display: str) -> bool: ...

    def set_worker_ids(self, worker_ids_by_pid: dict[int, str]) -> None:
        """Receive the live processes whose windows, and whose descendants', are a worker's."""


class WorkerRegistry:
    """The workers of a run whose own display is `run_display`. Safe to call from any thread.

    Without `views`, all workers share all recordings.
    """

    def __init__(self, run_display: str, views: WorkerViews | None) -> None:
        self._run_display, self._views = run_display, views
        self._processes: dict[str, WorkerProcess] = {}
        #: The processes that worker threads started. By ancestry, they could be any thread's.
        self._thread_children: dict[WorkerProcess, str] = {}
        #: Of the live workers, those that are one of a runner's several.
        self._parallel_ids: set[str] = set()
        #: By worker id, the displays on which it has a view, or gets one when it starts a program.
        #: An entry outlives its worker, whose marks may be unread.
        self._view_displays: dict[str, set[str]] = {}
        self._shared_browsers: list[WorkerProcess] = []
        self._ids_with_own_browser: set[str] = set()
        self._has_shared_browser = False
        self._lock = threading.Lock()

    def register_worker(self, process: WorkerProcess, is_parallel: bool) -> str:
        """Return the lowest free id for `process`, so a replacement continues its predecessor's video.

        `is_parallel` is for one of a runner's several workers.
        """
        with self._lock:
            own_ids = (key for key, other in self._processes.items() if other.pid == process.pid)
            all_ids = (str(number or "") for number in itertools.count())
            free_ids = (key for key in all_ids if key not in self._processes)
            worker_id = next(itertools.chain(own_ids, free_ids))
            self._processes[worker_id] = process
            self._view_displays[worker_id] = set()
            if is_parallel:
                self._parallel_ids.add(worker_id)
                self._view_displays[worker_id].add(self._run_display)
                self._detect_shared_browser()
            self._publish_worker_ids()
            return worker_id

    def register_thread_child(self, process: WorkerProcess, worker_id: str) -> None:
        """Record that the worker thread `worker_id` started `process`."""
        with self._lock:
            self._thread_children[process] = worker_id
            self._publish_worker_ids()

    def register_browser(self, browser: WorkerProcess, ancestor_pids: Iterable[int]) -> str | None:
        """Return the id of the worker that started `browser`, or None if none did."""
        worker_id = self.find_worker_id(ancestor_pids)
        with self._lock:
            if worker_id is None:
                self._shared_browsers.append(browser)
                self._detect_shared_browser()
            else:
                self._ids_with_own_browser.add(worker_id)
        return worker_id

    def open_view(self, worker_id: str, display: str) -> None:
        """Give `worker_id` a view of `display`, if other workers may draw on that at the same time."""
        display = display.removesuffix(".0")
        if not self._views:
            return
        if worker_id in self._parallel_ids or self._views.has_views(display):
            has_view = self._views.open_view(worker_id, display)
            with self._lock:
                displays = self._view_displays.setdefault(worker_id, set())
                if has_view:
                    displays.add(display)
                else:
                    displays.discard(display)
                self._publish_worker_ids()

    def uses_shared_browser(self, worker_id: str) -> bool:
        """Return whether the tests of `worker_id` may use a browser that other workers use too."""
        return self._has_shared_browser and worker_id not in self._ids_with_own_browser

    def reap_exited_workers(self) -> dict[str, int]:
        """Free the ids of the workers that have exited. Return each one's pid by its id."""
        with self._lock:
            # This stays set for one call after the last shared browser exits, because marks from
            # its lifetime may still be unread.
            self._has_shared_browser &= bool(self._shared_browsers)
            self._shared_browsers = [each for each in self._shared_browsers if each.is_running()]
            self._thread_children = {
                child: key for child, key in self._thread_children.items() if child.is_running()
            }
            exited_ids = [key for key, each in self._processes.items() if not each.is_running()]
            self._parallel_ids.difference_update(exited_ids)
            exited_pids = {key: self._processes.pop(key).pid for key in exited_ids}
            if exited_pids:
                self._publish_worker_ids()
            return exited_pids

    def find_worker_id(self, ancestor_pids: Iterable[int]) -> str | None:
        """Return the worker that started a process, given its pid and its ancestors', nearest first."""
        with self._lock:
            worker_ids = self._map_pids_to_ids(self._processes)
        return next((worker_ids[pid] for pid in ancestor_pids if pid in worker_ids), None)

    def resolve_owner(self, worker_id: str, display: str) -> Owner:
        """Return the owner of a test that `worker_id` reported while its DISPLAY was `display`."""
        uses_shared_browser = self.uses_shared_browser(worker_id)
        if not self._views:
            return Owner(worker_id, "" if uses_shared_browser else _ANY_SCREEN)
        display = display.removesuffix(".0")
        # The recording of such a display itself is the view of the worker that started it.
        has_view = display in self._view_displays.get(worker_id, ())
        if has_view or (uses_shared_browser and display == self._run_display):
            return Owner(worker_id, "")
        return Owner(worker_id, display)

    def _detect_shared_browser(self) -> None:
        if len(self._parallel_ids) > 1:
            self._has_shared_browser |= any(each.is_running() for each in self._shared_browsers)

    def _map_pids_to_ids(self, worker_ids: Iterable[str]) -> dict[int, str]:
        children = {child.pid: key for child, key in self._thread_children.items()}
        return children | {self._processes[key].pid: key for key in worker_ids}

    def _publish_worker_ids(self) -> None:
        """The windows of a worker with no view, such as the process of worker threads, are shared."""
        if self._views:
            worker_ids = [key for key in self._processes if not key or self._view_displays[key]]
            self._views.set_worker_ids(self._map_pids_to_ids(worker_ids))
