import sys
from typing import Any

import click

from testcam.cli.shared import report_faults, with_options
from testcam.cli.xvfb_flags import with_xvfb_flags
from testcam.options.table import OPTION_SPECS, Options

_EXAMPLES = """\b
Examples:
  testcam run -- pytest -n 2
  testcam run --window-manager --mask 0,0,400,80 -- npm test

xvfb-run's -a and -s "-screen 0 WxHxD" are accepted too.
"""


@click.command("run", epilog=_EXAMPLES, context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...", type=click.UNPROCESSED)
@click.option("--baseline-output", hidden=True)
@report_faults
@with_options(OPTION_SPECS.keys() - {"default_duration"})
@with_xvfb_flags
def command(
    argv: tuple[str, ...], baseline_output: str | None, option_values: dict[str, Any]
) -> None:
    """Record a command, and exit with its status."""
    if sys.platform == "win32" or (sys.platform != "linux" and "target" not in option_values):
        from testcam.session.unrecorded import run_unrecorded

        sys.exit(run_unrecorded(argv))
    from testcam.session.wrapper import record_command

    sys.exit(record_command(argv, Options(**option_values, baseline_output=baseline_output)))
