import shlex
from typing import Any

import click

from testcam import console, formatting
from testcam.cli.shared import json_option, print_json, report_faults, with_options
from testcam.options.table import OPTION_SPECS

_EXAMPLES = """\b
Examples:
  eval "$(testcam start)"; ./my-app & sleep 5; testcam stop
  testcam start --display :0 --window "My app"
  testcam start --target android --max-duration 30m --json
"""


@click.command("start", epilog=_EXAMPLES)
@json_option
@report_faults
@with_options(OPTION_SPECS.keys() - {"default_duration"})
def command(as_json: bool, option_values: dict[str, Any]) -> None:
    """Start recording, and print the environment variables that select the screen."""
    from testcam.session.background import registry
    from testcam.session.background.client import start_session

    session = start_session(option_values, should_exit_with_parent=False)
    if as_json:
        print_json(registry.describe_session(session))
        return
    for name, value in session.env.items():
        click.echo(f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}")
    max_duration = formatting.format_duration(session.limit_s)
    screens = ", ".join(session.screens)
    console.print_message(
        f"recording {screens} for up to {max_duration}. To get the video: testcam stop {session.id}"
    )
