from typing import Any

import click

from testcam.cli.shared import json_option, report_faults, with_options
from testcam.cli.stop import print_result
from testcam.errors import InvalidOptionError
from testcam.options import values
from testcam.options.table import OPTION_SPECS

_EXAMPLES = """\b
Examples:
  testcam record --target android
  testcam record 30 --display :0 --format gif
"""


@click.command("record", epilog=_EXAMPLES)
@click.argument("seconds", required=False)
@json_option
@report_faults
@with_options(OPTION_SPECS)
def command(seconds: str | None, as_json: bool, option_values: dict[str, Any]) -> None:
    """Record a screen for SECONDS, and print the video's path."""
    from testcam.session.background.client import record_for_duration

    try:
        duration_s = values.parse_duration(seconds) if seconds else None
    except ValueError as error:
        raise InvalidOptionError(f"SECONDS: {error}") from None
    result, warning = record_for_duration(duration_s, option_values)
    print_result(result, as_json, warning)
