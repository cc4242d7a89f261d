"""Warns of a Node process whose `NODE_OPTIONS` was replaced in a way that no hook could undo."""

import os
import re

import psutil

from testcam.options.table import Options
from testcam.storage.journal import Journal

_RUNNER_ARGUMENT = re.compile(
    r"--test|(.*/)?(jest|vitest|_?mocha|playwright|cucumber(-js)?|wdio)(\.m?js|/cli\.js)?"
)
_PRELOAD_PATH_SUFFIX = "/node/preload.cjs"
_PERMISSION_FLAG = re.compile(r"--(experimental-)?permission(?![\w-])")
_CAUSE_AND_FIX = (
    "A script replaced NODE_OPTIONS and bypassed testcam's `node` launcher, for example with an "
    'absolute path or `nvm use`. Add to the variable instead: NODE_OPTIONS="$NODE_OPTIONS --flag".'
)


class LostNodeHookDetector:
    def __init__(self, journal: Journal, options: Options) -> None:
        self._journal = journal
        self._is_enabled = options.browser_hooks

    def inspect_process(self, process: psutil.Process, arguments: list[str]) -> bool:
        """Report `process` if it is a Node without the hook. It needs no second inspection."""
        is_node = os.path.basename(arguments[0]) in ("node", "nodejs")
        if not (self._is_enabled and is_node and self._is_hook_lost(process, arguments)):
            return False
        if any(map(_RUNNER_ARGUMENT.fullmatch, arguments[1:])):
            self._journal.add_warning(
                "node-hook-lost",
                "A test runner started without testcam's Node hook, so its chapters and its "
                f"browser's pages may be missing. {_CAUSE_AND_FIX}",
            )
        else:
            self._journal.add_hint(f"Node started without testcam's hook. {_CAUSE_AND_FIX}")
        return False

    def _is_hook_lost(self, process: psutil.Process, arguments: list[str]) -> bool:
        variables = process.environ()
        options = variables.get("NODE_OPTIONS")
        # Where testcam removes its own hook, the user's value or none is left.
        if options is None or options == os.environ.get("NODE_OPTIONS"):
            return False
        if _PERMISSION_FLAG.search(" ".join([options, *arguments])):
            return False
        # A program that a test starts is part of that test.
        return _PRELOAD_PATH_SUFFIX not in options and "TESTCAM_IN_TEST" not in variables
