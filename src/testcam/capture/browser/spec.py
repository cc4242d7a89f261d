"""Describes the source for all browsers that the command starts."""

from testcam.capture.source import Source, SourceHost, Spec


class BrowsersSpec(Spec, frozen=True):
    #: The Unix socket on which the recorder and the Node relay announce browsers.
    socket_path: str

    def open_source(self, host: SourceHost) -> Source:
        from testcam.capture.browser.source import BrowserSource

        return BrowserSource(self.socket_path, host)
