"""Decorators that the commands share: the option table's flags, `--json` and error reporting."""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from testcam import console
from testcam.errors import Fault
from testcam.options.table import OPTION_SPECS, to_flag_name

CommandFunction = Callable[..., Any]
CommandDecorator = Callable[[CommandFunction], CommandFunction]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(value: object) -> None:
    import json

    click.echo(json.dumps(value, indent=1))


def report_faults(function: CommandFunction) -> CommandFunction:
    """Make the command `function` print a `Fault` and exit with its code, without a traceback."""

    @functools.wraps(function)
    def call_command(**arguments: Any) -> None:
        try:
            function(**arguments)
        except Fault as fault:
            if arguments.get("as_json"):
                print_json({"error": {"code": fault.code, "message": str(fault)}})
            else:
                console.print_message(f"error: {fault}")
            sys.exit(fault.exit_code)

    return call_command


def with_options(option_names: Iterable[str]) -> CommandDecorator:
    """Add `--config`, and a flag for each of `option_names`, to a command.

    The command receives `option_values`: the parsed value of each of those options that is set by
    a flag, an environment variable or the config file.
    """
    requested_names = set(option_names)
    names = [name for name in OPTION_SPECS if name in requested_names]

    def add_flags(function: CommandFunction) -> CommandFunction:
        @functools.wraps(function)
        def call_command(config: str | None, **arguments: Any) -> None:
            from testcam.options.gather import collect_options

            flags = {name: _to_flag_texts(name, arguments.pop(name)) for name in names}
            if arguments.pop("no_watermark", False):
                flags["watermark"] = ["false"]
            all_values = collect_options(flags, config)
            option_values = {name: value for name, value in all_values.items() if name in names}
            function(option_values=option_values, **arguments)

        command: CommandFunction = click.option(
            "--config", metavar="FILE", help="Read options from this file.  [testcam.yaml]"
        )(call_command)
        # The help lists the flag that is added last first.
        for name in reversed(names):
            if name == "watermark":
                help_text = "Draw no watermark."
                command = click.option("--no-watermark", is_flag=True, help=help_text)(command)
            command = _create_click_option(name)(command)
        return command

    return add_flags


def _create_click_option(name: str) -> CommandDecorator:
    """Create the flag for the option `name`. Its value is parsed later, by `collect_options`."""
    spec, flag = OPTION_SPECS[name], to_flag_name(name)
    notes = "; ".join(filter(None, [spec.default_text, "repeatable" if spec.separator else ""]))
    help_text = f"{spec.help}  [{notes}]" if notes else spec.help
    if not spec.metavar:
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, help=help_text)
    choices = spec.metavar.split("|") if spec.metavar.islower() and "|" in spec.metavar else []
    return click.option(
        flag,
        metavar=spec.metavar,
        multiple=True,
        help=help_text,
        shell_complete=lambda _context, _parameter, prefix: [
            choice for choice in choices if choice.startswith(prefix)
        ],
    )


def _to_flag_texts(name: str, click_value: bool | tuple[str, ...] | None) -> list[str]:
    """Convert `click_value` to strings. Unless option `name` is repeatable, the last one wins."""
    if isinstance(click_value, tuple):
        return list(click_value if OPTION_SPECS[name].separator else click_value[-1:])
    return [] if click_value is None else [str(click_value)]
