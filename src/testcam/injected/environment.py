"""The variables that make test runners load the hooks. Each adds to what the user has set.

Each language has one entry point. `hooks/node/preload.cjs` and `hooks/python/testcam_loader.py`
each hold a table of runners, and load a runner's hook only into a process that needs it. A runner
with a variable of its own gets an entry in `_get_hook_variables` instead.
"""

import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from testcam.injected.hook_directory import install_hooks

#: The variables that a Node under its permission model must not be given.
_NODE_VARIABLES = ("NODE_OPTIONS", "MOCHA_OPTIONS", "PW_TEST_REPORTER")


class _HookVariable(NamedTuple):
    #: The text that loads the hook.
    value: str
    #: Empty for a variable that holds a single value, in which case the user's value is kept.
    separator: str

    def prepend_to(self, user_value: str) -> str:
        if self.value in user_value or (user_value and not self.separator):
            return user_value
        # Ours comes first: Python runs only the first sitecustomize, which then runs the next.
        return self.separator.join(filter(None, (self.value, user_value)))


def _format_require_flag(path: Path) -> str:
    return "--require " + json.dumps(str(path), ensure_ascii=False)


def _get_hook_variables(hook_directory: Path) -> dict[str, _HookVariable]:
    node_runners = hook_directory / "node" / "runners"
    rspec_hook = hook_directory / "ruby" / "rspec.rb"
    preload = hook_directory / "node" / "preload.cjs"
    return {
        "NODE_OPTIONS": _HookVariable(_format_require_flag(preload), " "),
        "MOCHA_OPTIONS": _HookVariable(_format_require_flag(node_runners / "mocha.cjs"), " "),
        # If the user has set it, the preload adds this reporter to Playwright's configuration.
        "PW_TEST_REPORTER": _HookVariable(str(node_runners / "playwright-reporter.cjs"), ""),
        "PYTHONPATH": _HookVariable(str(hook_directory / "python"), os.pathsep),
        # Surefire has it from 3.5.5. Unlike MAVEN_ARGS, every Maven reads this, and no test sees it.
        "MAVEN_OPTS": _HookVariable("-DreportTestTimestamp=true", " "),
        "SPEC_OPTS": _HookVariable("--require " + shlex.quote(str(rspec_hook)), " "),
    }


def build_hook_environment(
    env: Mapping[str, str], *, should_hook_all_node_processes: bool
) -> dict[str, str]:
    """Return the variables to set, on top of `env`, so that test runners load the hooks.

    Unless `should_hook_all_node_processes` is true, `NODE_OPTIONS` is left as it is.
    """
    variables = _get_hook_variables(install_hooks())
    values = {name: variable.prepend_to(env.get(name, "")) for name, variable in variables.items()}
    if not should_hook_all_node_processes:
        del values["NODE_OPTIONS"]
    # With these, a hook can remove the hooks from a child's environment, or restore them.
    return values | {
        "TESTCAM_HOOKS": json.dumps(variables),
        "TESTCAM_NODE_HOOKS": json.dumps({name: variables[name].value for name in _NODE_VARIABLES}),
    }
