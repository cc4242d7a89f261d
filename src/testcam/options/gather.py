"""Merges the option sources. A flag overrides a variable, which overrides the config file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from testcam.errors import InvalidOptionError
from testcam.options.file import read_config_file
from testcam.options.table import OPTION_SPECS, parse_option, to_flag_name, to_variable_name

DEFAULT_CONFIG_FILES = ("testcam.yaml", "testcam.yml")
#: The options that apply only to some values of `--target`.
_TARGETS_BY_OPTION = {
    "display": ["x11"],
    "window": ["x11"],
    "mask_selector": ["x11"],
    "avd": ["android"],
    "device": ["android", "ios"],
}


def collect_options(
    flags: Mapping[str, Sequence[str]], config_path: str | None = None
) -> dict[str, Any]:
    """Return the parsed value of each option that is set in any source, by field name.

    `flags` maps field names to the command line's strings. `config_path` overrides the default
    config file. Raise `InvalidOptionError` for an invalid value or combination.
    """
    config_path = (
        config_path
        or os.environ.get("TESTCAM_CONFIG")
        or next(filter(os.path.exists, DEFAULT_CONFIG_FILES), "")
    )
    option_values = read_config_file(Path(config_path)) if config_path else {}
    for name in OPTION_SPECS:
        if flags.get(name):
            option_values[name] = parse_option(name, flags[name], to_flag_name(name))
        elif value := os.environ.get(to_variable_name(name), "").strip():
            option_values[name] = parse_option(name, [value], to_variable_name(name))
    if option_values.get("avd"):
        option_values.setdefault("target", "android")
    _check_conflicts(option_values)
    return option_values


def _check_conflicts(option_values: dict[str, Any]) -> None:
    """Raise `InvalidOptionError` if two of `option_values` conflict."""
    target = option_values.get("target", "x11")
    for name, targets in _TARGETS_BY_OPTION.items():
        if option_values.get(name) and target not in targets:
            raise InvalidOptionError(f"{to_flag_name(name)} needs --target {' or '.join(targets)}")
    if option_values.get("mask_selector") and not option_values.get("browser_hooks", True):
        raise InvalidOptionError("--mask-selector cannot be used with --no-browser-hooks")
    for first, second in (("display", "window_manager"), ("avd", "device")):
        if option_values.get(first) and option_values.get(second):
            raise InvalidOptionError(
                f"{to_flag_name(first)} and {to_flag_name(second)} cannot be used together"
            )
