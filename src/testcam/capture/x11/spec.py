"""Describes the source for one X display."""

from testcam.capture.source import Source, SourceHost, Spec
from testcam.ownership import Owner


class X11Spec(Spec, frozen=True):
    name: str
    display: str
    xauthority: str
    worker_id: str = ""
    #: Whether the command started the X server, and so may also stop it.
    is_started_by_command: bool = False
    #: Whether this records only the windows of `worker_id`, on a display that has a recording.
    is_worker_view: bool = False

    def open_source(self, host: SourceHost) -> Source:
        from testcam.capture.x11.source import X11Source

        owner = Owner(self.worker_id, self.display)
        return X11Source(
            host, self.name, owner, self.xauthority, self.is_started_by_command, self.is_worker_view
        )
