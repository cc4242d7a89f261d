"""Appends one mark. `testcam mark` runs between steps, so this imports nothing slow, nor `logging`."""

import contextlib
import json
import os
import socket
import time

from testcam.errors import Fault
from testcam.ownership import WORKER_ID_VARIABLE

_SYNC_TIMEOUT_S = 8


def request_sync(control_path: str | None, failed_worker_id: str | None = None) -> None:
    """Have the recorder at `control_path` store the current frames and learn our secrets.

    With `failed_worker_id`, it also takes a screenshot of that worker's browser page.
    """
    request = {"op": "sync", "env": dict(os.environ), "failing": failed_worker_id}
    # A recorder that has exited is reported by the caller, when it opens the marks file.
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SYNC_TIMEOUT_S)
        connection.connect(control_path or "")
        connection.sendall(json.dumps(request).encode() + b"\n")
        connection.recv(1)


def send_mark(
    title: str,
    status: str | None,
    message: str,
    recording: str | None = None,
    is_step: bool = False,
) -> None:
    """Append a chapter, or with `is_step` a step, to the enclosing run.

    Outside a run, or if `recording` names a session, it goes to a `testcam start` session.
    """
    line: dict[str, object] = {"title": title, "status": status, "message": message}
    line["event"], worker_id = "step" if is_step else "chapter", ""
    marks_path = os.environ.get("TESTCAM_MARKS", "")
    control_path = os.environ.get("TESTCAM_CONTROL")
    if marks_path == os.devnull:
        return
    if recording or not os.path.exists(marks_path):
        from testcam.session.background import registry

        env = registry.select_session(recording).env
        marks_path, control_path = env["TESTCAM_MARKS"] or "", env["TESTCAM_CONTROL"]
    else:
        worker_id = os.environ.get(WORKER_ID_VARIABLE, "")
        line |= {"lane": worker_id, "screen": os.environ.get("DISPLAY", "")}
    request_sync(control_path, worker_id if status == "failed" else None)
    line["monotonic"] = time.monotonic()
    try:
        fd = os.open(marks_path, os.O_WRONLY | os.O_APPEND)
    except OSError:
        raise Fault(
            "not-recording", "the recording has ended. Get its video with `testcam stop`"
        ) from None
    try:
        # A full disk must not fail the script that marks. The recorder warns of it.
        with contextlib.suppress(OSError):
            os.write(fd, json.dumps(line, ensure_ascii=False).encode(errors="replace") + b"\n")
    finally:
        os.close(fd)
