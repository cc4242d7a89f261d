"""The private directory that one user's recorders share, and the screen locks in it."""

import fcntl
import os
import stat
from pathlib import Path

from testcam.errors import Fault, NoScreenError


def get_state_directory() -> Path:
    """Create the directory if needed, and return it. Raise `Fault` unless it is private."""
    # TMPDIR and XDG_RUNTIME_DIR are not used: they differ between a user's shells and job steps.
    path = Path(os.environ.get("TESTCAM_STATE_DIR") or f"/tmp/testcam-{os.getuid()}")
    try:
        path.mkdir(0o700, exist_ok=True)
        status = path.lstat()
    except OSError as error:
        raise Fault(
            "unsafe-state", f"cannot create {path}: {error.strerror}. Set TESTCAM_STATE_DIR"
        ) from None
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise Fault(
            "unsafe-state",
            f"{path} is not a directory private to you. Remove it, or set TESTCAM_STATE_DIR",
        )
    return path


def try_lock(fd: int) -> bool:
    """Lock the file `fd` exclusively, or return False if it is already locked.

    The lock lasts until `fd` and its copies in other processes are closed. The `filelock` package
    is not used, because importing it would double the run time of `testcam status`.
    """
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock_screen(screen: str, hint: str = "Stop that recording first") -> int:
    """Lock `screen`, and return the file descriptor that holds the lock until it is closed.

    If another recorder has the lock, raise `NoScreenError` with `hint` in its message.
    """
    fd = _open_lock_file(f"screen {screen}")
    if not try_lock(fd):
        os.close(fd)
        error = NoScreenError(f"{screen} is already being recorded. {hint}")
        error.code = "already-recording"
        raise error
    return fd


def _open_lock_file(name: str) -> int:
    path = get_state_directory() / f"{name.encode().hex()[-200:]}.lock"
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
