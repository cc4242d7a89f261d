"""The messages between `testcam start` and its daemon."""

import signal

from testcam.options.table import Options
from testcam.processes.channel import Message

#: The process that stops a recording need not be its parent, so it has no channel.
FINISH_SIGNAL, DISCARD_SIGNAL = signal.SIGTERM, signal.SIGUSR1


class StartRequest(Message, frozen=True):
    options: Options
    #: Whether the parent will also stop the recording. Past the time limit, the daemon then exits
    #: when the parent does.
    should_exit_with_parent: bool


class StartSucceeded(Message, frozen=True):
    session_id: str


class StartFailed(Message, frozen=True):
    code: str
    message: str
    exit_code: int
