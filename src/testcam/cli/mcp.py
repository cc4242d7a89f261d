from importlib.util import find_spec

import click

from testcam.cli.shared import report_faults
from testcam.errors import Fault


@click.command(
    "mcp", epilog='\b\nIn an agent\'s settings:\n  {"command": "testcam", "args": ["mcp"]}'
)
@report_faults
def command() -> None:
    """Serve the recorder's tools to an agent, over stdio."""
    if not find_spec("mcp"):
        raise Fault(
            "missing-extra",
            "`testcam mcp` needs the mcp extra. In testcam's checkout: pip install '.[mcp]'",
        )
    from testcam.mcp.server import run_server

    run_server()
