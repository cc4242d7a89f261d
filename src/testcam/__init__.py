"""Records GUI tests and shows the failing seconds. From Python, use `testcam.record`."""

from testcam.version import __version__ as __version__

__all__ = ["Fault", "Recording", "Result", "record"]

# Importing this from `typing` would slow down every command, including `testcam status`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from testcam.api import Recording, record
    from testcam.errors import Fault
    from testcam.session.background.client import Result
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(name)
        from testcam import api

        return getattr(api, name)
