from typing import TYPE_CHECKING

import click

from testcam import console
from testcam.cli.shared import json_option, print_json, report_faults

if TYPE_CHECKING:
    from testcam.session.background.client import Result


@click.command(
    "stop", epilog="\b\nExamples:\n  testcam stop\n  testcam stop emulator-5554 --discard"
)
@click.argument("recording", required=False)
@click.option("--discard", is_flag=True, help="Delete the recording instead of rendering it.")
@json_option
@report_faults
def command(recording: str | None, discard: bool, as_json: bool) -> None:
    """Stop a recording, and print its video's path. Name it by its id, name or screen."""
    from testcam.session.background import registry
    from testcam.session.background.client import stop_session

    result = stop_session(registry.select_session(recording), should_discard=discard)
    if discard and not as_json:
        console.print_message("the recording was discarded")
    else:
        print_result(result, as_json)


def print_result(result: "Result", as_json: bool, time_limit_warning: str = "") -> None:
    """Print the summary of a stopped recording, and its video's path on stdout."""
    from testcam.output.terminal import print_summary
    from testcam.session.run_log import print_log_path

    if as_json:
        summary = result.build_summary()
        if time_limit_warning:
            warning = {"code": "time-limit", "message": time_limit_warning}
            summary.setdefault("warnings", []).append(warning)
        print_json(summary)
        return
    if time_limit_warning:
        console.print_message(f"warning: {time_limit_warning} [time-limit]")
    print_summary(result.manifest, result.folder)
    print_log_path(result.folder)
    if result.video:
        click.echo(result.video)
