"""Installs the hooks' loader. Python imports this file at start-up, from PYTHONPATH.

Every interpreter that the suite starts runs this file, so its syntax must be valid in all of them.
One that is older than `_MIN_PYTHON_VERSION` gets no hooks.
"""

import os
import sys

_MIN_PYTHON_VERSION = (3, 6)
_HOOK_DIRECTORY = os.path.dirname(__file__)


def _execute_module(name):  # type: (str) -> dict[str, object]
    """Execute the hook module `name` without adding it to `sys.modules`. Return its globals."""
    namespace = {"__name__": name, "HOOK_DIRECTORY": _HOOK_DIRECTORY}  # type: dict[str, object]
    with open(os.path.join(_HOOK_DIRECTORY, name + ".py"), "rb") as file:
        # Coverage tools ignore code whose file name is in angle brackets.
        exec(compile(file.read(), "<%s>" % name, "exec"), namespace)
    return namespace


def _install_loader():  # type: () -> None
    try:
        _execute_module("testcam_loader")
    except Exception as error:
        log_error = _execute_module("testcam_log")["log_error"]
        log_error(__name__, "Could not install the loader", error)  # type: ignore[operator]


try:
    sys.path[:] = [entry for entry in sys.path if entry != _HOOK_DIRECTORY]
    sys.path_importer_cache.pop(_HOOK_DIRECTORY, None)
    if sys.version_info >= _MIN_PYTHON_VERSION:
        _install_loader()
except Exception:
    # The log module could not be loaded either, so the error cannot be recorded.
    pass

# Import the sitecustomize that this file shadows. If there is none, Python expects the ImportError.
# The reference keeps this module's globals alive until the import returns.
_this_module = sys.modules.pop(__name__)
__import__(__name__)
