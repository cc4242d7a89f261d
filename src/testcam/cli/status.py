import time

import click

from testcam import formatting
from testcam.cli.shared import json_option, print_json, report_faults


@click.command("status")
@json_option
@report_faults
def command(as_json: bool) -> None:
    """List the recordings that have not been stopped."""
    from testcam.session.background import registry

    sessions = registry.list_sessions()
    if as_json:
        print_json({"recordings": [registry.describe_session(session) for session in sessions]})
        return
    for session in sessions:
        if session.is_recording():
            elapsed = formatting.format_duration(time.time() - session.started)
            progress = f"{elapsed} of {formatting.format_duration(session.limit_s)}"
        else:
            progress = "ended; `testcam stop` returns its video"
        click.echo(f"{session.id}  {session.name}  {', '.join(session.screens)}  {progress}")
    if not sessions:
        click.echo("Nothing is being recorded.")
