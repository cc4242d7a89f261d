"""Handles xvfb-run's flags, which users keep when they replace `xvfb-run` with `testcam run`."""

import functools
import re
from typing import Any

import click

from testcam import console
from testcam.cli.shared import CommandFunction
from testcam.errors import InvalidOptionError
from testcam.options.table import parse_option

_OWN_SERVER_HINT = "start your own Xvfb and give it as --display :N"
#: Maps each unsupported short flag to its long form and to a hint for the error message.
_UNSUPPORTED_FLAGS = {
    "-n": ("--server-num", f"Drop it and read $DISPLAY, or {_OWN_SERVER_HINT}"),
    "-e": ("--error-file", "Drop it: if Xvfb fails, testcam's error includes its output"),
    "-f": ("--auth-file", "Drop it and read $XAUTHORITY"),
    "-p": ("--xauth-protocol", "Drop it: the protocol is MIT-MAGIC-COOKIE-1"),
    "-w": ("--wait", "Drop it: testcam waits until the display is ready"),
    "-l": ("--listen-tcp", f"The display has no TCP port. For one, {_OWN_SERVER_HINT}"),
}
_SCREEN_ARGUMENT_PATTERN = re.compile(r"(?<!\S)-screen 0,? (\d+x\d+)(?:x(\d+)(?:\+32)?)?(?!\S)")
#: Xvfb arguments that ask for what the private display already has.
_REDUNDANT_ARGUMENT_PATTERN = re.compile(
    r"(?<!\S)(-nolisten tcp|-noreset|\+render|\+extension (GLX|RANDR|RENDER|XTEST|Composite))(?!\S)",
    re.IGNORECASE,
)


def with_xvfb_flags(function: CommandFunction) -> CommandFunction:
    """Add xvfb-run's flags to the command `function`, as hidden options.

    Apply it below `with_options`, because it sets "screen" in that decorator's `option_values`.
    """

    @functools.wraps(function)
    def call_command(
        option_values: dict[str, Any],
        auto_servernum: bool,
        server_args: str | None,
        **arguments: Any,
    ) -> None:
        for flag, (long_flag, hint) in _UNSUPPORTED_FLAGS.items():
            is_used = arguments.pop(_to_parameter_name(flag))
            # With -a, the number after -n is only where xvfb-run starts its search.
            if is_used and not (auto_servernum and flag == "-n"):
                raise InvalidOptionError(f"{flag} ({long_flag}) belongs to xvfb-run. {hint}")
        if screen_size := _parse_server_args(server_args or ""):
            has_screen_flag = click.get_current_context().params["screen"]
            if has_screen_flag and option_values["screen"] != screen_size:
                raise InvalidOptionError("-s and --screen give different sizes. Keep only --screen")
            option_values["screen"] = screen_size
        function(option_values=option_values, **arguments)

    auto_flags = ("-a", "--auto-servernum", "-d", "--auto-display")
    options = [
        click.option(*auto_flags, "auto_servernum", is_flag=True, hidden=True),
        click.option("-s", "--server-args", hidden=True),
    ]
    for flag, (long_flag, _) in _UNSUPPORTED_FLAGS.items():
        name = _to_parameter_name(flag)
        options.append(click.option(flag, long_flag, name, is_flag=flag == "-l", hidden=True))
    command: CommandFunction = call_command
    for option in options:
        command = option(command)
    return command


def _to_parameter_name(short_flag: str) -> str:
    return f"xvfb_{short_flag[1]}"


def _parse_server_args(server_args: str) -> tuple[int, int] | None:
    """Return the screen size in `server_args`, if any. Reject arguments that cannot be applied."""
    normalized = " ".join(server_args.split())
    remainder = _REDUNDANT_ARGUMENT_PATTERN.sub("", _SCREEN_ARGUMENT_PATTERN.sub("", normalized))
    if unsupported := " ".join(remainder.split()):
        raise InvalidOptionError(
            f'of xvfb-run\'s -s, only "-screen 0 WxHxD" applies, as --screen WxH. '
            f"Drop {unsupported!r}, or {_OWN_SERVER_HINT}"
        )
    if not (screens := _SCREEN_ARGUMENT_PATTERN.findall(normalized)):
        return None
    size_text, depth = screens[-1]
    screen_size: tuple[int, int] = parse_option("screen", [size_text], "-s")
    if depth not in ("", "24"):
        console.print_message(
            f"the display has 24 bits of colour, instead of the {depth} that -s requests"
        )
    return screen_size
