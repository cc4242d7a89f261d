"""Passes the display and the hooks to tox's environments, which drop most variables."""

import json
import os

from testcam_log import log_warning, suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_FORWARDED_VARIABLES = (
    "DISPLAY",
    "XAUTHORITY",
    "TESTCAM_MARKS",
    "TESTCAM_CONTROL",
    "TESTCAM_IN_TEST",
    "TESTCAM_BROWSERS",
    "TESTCAM_HOOKS",
    "TESTCAM_LOG",
    "TESTCAM_DEBUG",
)


@suppress_errors
def _forward_variables(variables: "dict[str, str]") -> None:
    """Add testcam's variables and hooks to `variables`, keeping every value that tox has set."""
    for name in _FORWARDED_VARIABLES:
        if name in os.environ:
            variables.setdefault(name, os.environ[name])
    for name, (hook, separator) in json.loads(os.environ.get("TESTCAM_HOOKS", "{}")).items():
        value = variables.get(name, "")
        if hook in os.environ.get(name, "") and hook not in value and (separator or not value):
            variables[name] = separator.join(filter(None, (hook, value)))


def install_hook(api: "ModuleType") -> None:
    original_property = getattr(getattr(api, "ToxEnv", None), "environment_variables", None)
    if not isinstance(original_property, property):
        log_warning(__name__, "This tox has no property ToxEnv.environment_variables")
        return

    def get_variables(tox_env: object) -> "dict[str, str]":
        variables: dict[str, str] = original_property.__get__(tox_env)
        _forward_variables(variables)
        return variables

    api.ToxEnv.environment_variables = original_property.getter(get_variables)
