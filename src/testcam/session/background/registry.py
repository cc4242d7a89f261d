"""The recordings that have been started and not yet collected.

A daemon holds one file lock while it lives and one while it records, so no entry can go stale.
`status` and `mark` import this module and must start quickly, so it does not import `logging`.
"""

import fcntl
import json
import os
import time
from pathlib import Path
from typing import NamedTuple

from testcam.errors import Fault
from testcam.state_directory import get_state_directory


class Session(NamedTuple):
    """A recording made by `testcam start` that has not been collected by `stop`.

    The field names are the keys of its `.session` file.
    """

    id: str
    name: str
    screens: list[str]
    #: The run's output directory.
    folder: str
    pid: int
    #: Seconds since the epoch.
    started: float
    limit_s: float
    #: None removes a variable.
    env: dict[str, str | None]

    @property
    def _session_file(self) -> Path:
        """Locked while the daemon records."""
        return get_state_directory() / f"{self.id}.session"

    @property
    def _liveness_file(self) -> Path:
        """Locked while the daemon lives."""
        return self._session_file.with_suffix(".present")

    def register_and_lock(self) -> int:
        """Write the session file. It counts as recording until the returned descriptor is closed."""
        partial = self._session_file.with_suffix(".part")
        _create_locked_file(self._liveness_file)
        fd = _create_locked_file(partial)
        os.write(fd, json.dumps(self._asdict()).encode())
        partial.rename(self._session_file)
        return fd

    def is_recording(self) -> bool:
        return _is_locked(self._session_file)

    def is_process_alive(self) -> bool:
        """Return whether `pid` is still the daemon, which outlives its time limit for its screen."""
        return _is_locked(self._liveness_file) or self.is_recording()

    def wait_for_exit(self) -> None:
        for path in (self._session_file, self._liveness_file):
            _is_locked(path, should_wait=True)

    def remove_files(self) -> None:
        for path in (self._session_file, self._liveness_file):
            path.unlink(missing_ok=True)


def _create_locked_file(path: Path) -> int:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    fcntl.flock(fd, fcntl.LOCK_EX)
    return fd


def _is_locked(path: Path, *, should_wait: bool = False) -> bool:
    """Return whether `path` exists and is locked. With `should_wait`, block until it is not."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | (0 if should_wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False


def list_sessions() -> list[Session]:
    """Return the sessions, oldest first."""
    sessions = []
    for path in get_state_directory().glob("*.session"):
        try:
            sessions.append(Session(**json.loads(path.read_bytes())))
        except FileNotFoundError:
            # Another process has collected it since the directory was listed.
            continue
    return sorted(sessions, key=lambda session: session.started)


def select_session(selector: str | None) -> Session:
    """Return the session whose id, name or screen is `selector`. None matches every session.

    Of several matches, that is the only one that records, or else the oldest that has ended.
    """
    matching = [
        session
        for session in list_sessions()
        if selector is None or selector in (session.id, session.name, *session.screens)
    ]
    active = [session for session in matching if session.is_recording()]
    if len(active) > 1:
        ids = ", ".join(session.id for session in active)
        raise Fault("ambiguous", f"several recordings are active. Name one: {ids}")
    if not matching:
        reason = f"no recording is called {selector!r}" if selector else "nothing is being recorded"
        raise Fault("not-recording", f"{reason}. Use `testcam start`, or see `testcam status`")
    return (active or matching)[0]


def describe_session(session: Session) -> dict[str, object]:
    """Return what `--json` prints for `session`."""
    is_recording = session.is_recording()
    return {
        "id": session.id,
        "name": session.name,
        "screens": session.screens,
        "state": "recording" if is_recording else "ended",
        "elapsed_s": round(time.time() - session.started, 1) if is_recording else None,
        "limit_s": session.limit_s,
        "folder": session.folder,
        "env": session.env,
        "hint": f"To get the video: testcam stop {session.id}",
    }
