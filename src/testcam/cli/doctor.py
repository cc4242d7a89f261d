import sys
from typing import Any

import click

from testcam.cli.shared import json_option, print_json, report_faults, with_options
from testcam.options.table import Options

_ICONS_AND_COLORS = {"ok": ("✓", "green"), "failed": ("✗", "red"), "absent": ("–", "yellow")}


@click.command(
    "doctor", epilog="\b\nExamples:\n  testcam doctor\n  testcam doctor --target android"
)
@json_option
@report_faults
@with_options(("output_dir", "target", "device", "avd", "display", "window_manager"))
def command(as_json: bool, option_values: dict[str, Any]) -> None:
    """Check this machine, make a trial recording, and name the fix for each fault."""
    from testcam.session.doctor import run_checks

    checks = []
    for check in run_checks(Options(**option_values)):
        checks.append(check)
        if not as_json:
            click.echo(
                f"{click.style(*_ICONS_AND_COLORS[check.status])} {check.name}: {check.detail}"
            )
    is_healthy = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": is_healthy, "checks": [check._asdict() for check in checks]})
    sys.exit(not is_healthy)
