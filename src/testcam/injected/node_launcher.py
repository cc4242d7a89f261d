"""Keeps the Node hook loaded when the command's own scripts replace `NODE_OPTIONS`.

No hook runs in a shell or in `make`, so the only way to reach the Node that they start is a
launcher, `hooks/node/bin/node`, at the front of `PATH`. The command can notice that, for example
with `which node`, so the launcher is added only if a script needs it. `hooks/node/spawn.cjs` does
the same for the shells that Node starts.
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from testcam.injected.command_scripts import iter_scripts

_NEEDS_LAUNCHER = re.compile(
    # The launcher restores the hook.
    r"NODE_OPTIONS"
    # It removes the hook.
    r"|--(experimental-)?permission(?![\w-])"
    # These may be native programs, which load no hook, and they run any workspace package's scripts.
    r"|\b(pnpm|bun|turbo)\b"
)


def add_node_launcher(command: Sequence[str], env: dict[str, str]) -> dict[str, str]:
    """Return `env`, with the launcher first on its `PATH` if `command` may need it."""
    hook_flag = json.loads(env.get("TESTCAM_NODE_HOOKS", "{}")).get("NODE_OPTIONS")
    if not hook_flag or hook_flag not in env.get("NODE_OPTIONS", ""):
        return env
    search_path = env.get("PATH", "")
    if not any(map(_NEEDS_LAUNCHER.search, iter_scripts(command))):
        return env
    # A script that checks whether Node is installed must not find the launcher instead.
    if not shutil.which("node", path=search_path):
        return env
    launcher_directory = Path(json.loads(hook_flag.removeprefix("--require "))).parent / "bin"
    return env | {
        "PATH": f"{launcher_directory}{os.pathsep}{search_path}",
        "TESTCAM_NODE_OPTIONS": hook_flag,
    }
