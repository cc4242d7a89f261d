"""An Android device to capture."""

from testcam.capture.source import Source, SourceHost, Spec


class AndroidSpec(Spec, frozen=True):
    serial: str

    def open_source(self, host: SourceHost) -> Source:
        from testcam.capture.android.source import AndroidSource

        return AndroidSource(self.serial, host)
