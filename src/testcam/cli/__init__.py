"""The command line. Each command has a module, which imports the implementation lazily."""

import click

from testcam.cli import doctor, mark, mcp, publish, record, render, run, start, status, stop
from testcam.version import __version__

_EXAMPLES = """\b
Examples:
  testcam run -- pytest tests/gui
  testcam run --screen 1920x1080 --keep failures -- npx playwright test
  eval "$(testcam start)"; ./my-app & sleep 5; testcam stop
  testcam render testcam-recordings/pytest-20270102T101500Z

Shell completion (or zsh_source, fish_source):

\b
  eval "$(_TESTCAM_COMPLETE=bash_source testcam)"
"""


@click.group(
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="testcam")
@click.pass_context
def main(context: click.Context) -> None:
    """Record GUI tests and show the failing seconds."""
    # These two log nothing, and importing `logging` would slow them down.
    if context.invoked_subcommand not in ("mark", "status"):
        from testcam import log

        log.detach_logger()


for module in (run, start, stop, status, record, mark, render, publish, doctor, mcp):
    main.add_command(module.command)
