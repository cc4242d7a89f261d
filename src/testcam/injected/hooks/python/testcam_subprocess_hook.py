"""Removes the Node hooks from the environment of a `subprocess` child that they would break."""

import os

from testcam_log import log_debug, log_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

#: The leading parameters of `Popen._execute_child`, which `Popen` passes by position.
_PARAMETERS = ("self", "args", "executable", "preexec_fn", "close_fds", "pass_fds", "cwd", "env")
_ARGS_INDEX, _CWD_INDEX, _ENV_INDEX = map(_PARAMETERS.index, ("args", "cwd", "env"))


def _filter_environment(args: "Any", cwd: "Any", env: "Any") -> "Any":
    """Return the environment for a child with these `Popen` arguments: `env`, or a reduced copy."""
    if TYPE_CHECKING:
        # testcam itself imports the module by this name, and mypy allows a file only one.
        from testcam.injected.hooks.python.testcam_node_filter import remove_node_hooks
    else:
        from testcam_node_filter import remove_node_hooks

    command = [os.fsdecode(word) for word in (args if isinstance(args, (list, tuple)) else [args])]
    original = dict(os.environ if env is None else env)
    filtered = remove_node_hooks(command, original, os.fsdecode(cwd or ""))
    return env if filtered == original else filtered


def install_hook(subprocess: "ModuleType") -> None:
    original_method: Any = getattr(subprocess.Popen, "_execute_child", None)
    code = getattr(original_method, "__code__", None)
    if code is None or code.co_varnames[: len(_PARAMETERS)] != _PARAMETERS:
        log_warning(__name__, "Popen._execute_child is missing or has unknown parameters")
        return

    def _execute_child(*args: "Any", **kwargs: "Any") -> "Any":
        __tracebackhide__ = True
        try:
            env = _filter_environment(args[_ARGS_INDEX], args[_CWD_INDEX], args[_ENV_INDEX])
            args = (*args[:_ENV_INDEX], env, *args[_ENV_INDEX + 1 :])
        except Exception as error:
            # Popen raises its own error for invalid arguments. The text of ours may quote them.
            log_debug(__name__, "Could not filter a child's environment: " + type(error).__name__)
        return original_method(*args, **kwargs)

    subprocess.Popen._execute_child = _execute_child
