import click

from testcam.cli.shared import json_option, print_json, report_faults

_EXAMPLES = """\b
Examples:
  testcam mark "Sign in"
  testcam mark --step "Enter the code"
  testcam mark "Sign in" --status failed --message "No welcome page"
"""


@click.command("mark", epilog=_EXAMPLES)
@click.argument("title")
@click.option(
    "--status",
    type=click.Choice(["passed", "failed", "skipped"], case_sensitive=False),
    help="With the current chapter's title, this ends that chapter.",
)
@click.option("--message", default="", help="The error message of a failure.")
@click.option("--step", "is_step", is_flag=True, help="Add a step to the current chapter instead.")
@click.option("--recording", metavar="ID", help="The recording to mark, if several are active.")
@json_option
@report_faults
def command(
    title: str,
    status: str | None,
    message: str,
    is_step: bool,
    recording: str | None,
    as_json: bool,
) -> None:
    """Start a chapter in the current recording."""
    from testcam.session.send_mark import send_mark

    send_mark(title, status, message, recording, is_step)
    if as_json:
        print_json({"title": title, "status": status})
