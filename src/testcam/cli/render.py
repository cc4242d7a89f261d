import os
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from testcam.cli.shared import json_option, print_json, report_faults, with_options
from testcam.options.table import OPTION_SPECS

_EXAMPLES = """\b
Examples:
  testcam render testcam-recordings/e2e-20270102T101500Z
  testcam render testcam-recordings/e2e-20270102T101500Z --no-trim --format gif
  testcam render screenrecord.mp4
"""


@click.command("render", epilog=_EXAMPLES)
@click.argument("path", type=click.Path(path_type=Path))
@json_option
@report_faults
@with_options(name for name, spec in OPTION_SPECS.items() if spec.shapes_output or name == "debug")
def command(path: Path, as_json: bool, option_values: dict[str, Any]) -> None:
    """Finish an interrupted run, re-render a run's raw recordings, or cut a video file."""
    from testcam.processes import tuning

    os.environ.update(tuning.NUMPY_ENVIRONMENT)
    tuning.configure_malloc()

    import msgspec

    from testcam.output.terminal import print_summary
    from testcam.session.recovery import render_run
    from testcam.session.run_log import print_log_path

    get_source = click.get_current_context().get_parameter_source
    sources = map(get_source, (*option_values.keys() - {"debug"}, "no_watermark"))
    has_cli_overrides = ParameterSource.COMMANDLINE in sources
    manifest, run_directory = render_run(path, option_values, has_cli_overrides)
    if as_json:
        fields = msgspec.to_builtins(manifest) or {}
        print_json({"folder": str(run_directory) if manifest else None, **fields})
    else:
        print_summary(manifest, run_directory)
        print_log_path(run_directory)
