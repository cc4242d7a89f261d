"""Registers the hook as a built-in plugin of pytest, which no header or package list shows."""

import sys

from testcam_log import suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@suppress_errors
def _register_plugin(config: "Any") -> None:
    # The hook imports pytest, which is only partly initialized when `install_hook` runs.
    hook = __import__("testcam_pytest_hook")
    hook.register_plugin(config.pluginmanager, hook, "testcam_hook")


def install_hook(config_module: "Any") -> None:
    original_function = getattr(config_module, "get_config", None)
    if original_function is None:
        from testcam_attempts import report_unsupported_runner

        version = getattr(sys.modules.get("_pytest"), "__version__", "")
        report_unsupported_runner("pytest " + version)
        return

    def get_config(*args: object, **kwargs: object) -> object:
        config = original_function(*args, **kwargs)
        _register_plugin(config)
        return config

    config_module.get_config = get_config
