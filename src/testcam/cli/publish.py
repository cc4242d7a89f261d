import os
import sys
from pathlib import Path

import click

from testcam.cli.shared import json_option, print_json, report_faults
from testcam.errors import InvalidOptionError

#: In order of precedence.
_TOKEN_VARIABLES = ("TESTCAM_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_EXAMPLES = """\b
Examples:
  testcam publish --dry-run testcam-recordings
  GITHUB_TOKEN=$(gh auth token) testcam publish testcam-recordings --pr 42
  testcam publish shard-1 shard-2 --repo acme/shop --pr 42 --to description
"""


@click.command("publish", epilog=_EXAMPLES)
@click.argument(
    "paths", nargs=-1, required=True, metavar="DIRECTORIES...", type=click.Path(path_type=Path)
)
@click.option("--repo", default="", metavar="OWNER/NAME", help="By default, git's origin.")
@click.option(
    "--pr", type=click.IntRange(1), metavar="NUMBER", help="In Actions, found from the event."
)
@click.option("--to", type=click.Choice(["comment", "description"]), default="comment")
@click.option("--comment", type=click.Choice(["always", "failures", "never"]), default="always")
@click.option("--git-previews", is_flag=True, help="Store animated previews on a hidden git ref.")
@click.option("--dry-run", is_flag=True, help="Only print the comment. Needs no token or network.")
@json_option
@report_faults
def command(
    paths: tuple[Path, ...],
    repo: str,
    pr: int | None,
    to: str,
    comment: str,
    git_previews: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Show runs in a pull request, and in the job summary."""
    from testcam.github import local

    context = local.create_context(repo)
    if dry_run:
        text = local.render_dry_run(local.load_runs(list(paths), context), context)
        if as_json:
            print_json({"comment": text})
        else:
            # Written as UTF-8 bytes, because stdout's encoding may not have the icons.
            click.echo(text.encode(errors="replace"))
        return
    if not context.repository:
        raise InvalidOptionError("--repo is needed where git's origin is not on GitHub")
    if not (context.run_id or pr):
        raise InvalidOptionError("--pr is needed outside GitHub Actions")

    from testcam.github.publish import PublishSettings, publish_runs

    token = next(filter(None, map(os.environ.get, _TOKEN_VARIABLES)), "")
    attachment_token = os.environ.get("TESTCAM_ATTACHMENT_TOKEN", "")
    if not context.run_id:
        # Outside GitHub Actions, the token is a user's and there are no artifacts to link to.
        attachment_token = attachment_token or token
    settings = PublishSettings(token, attachment_token, comment, to, git_previews, pr)
    result = publish_runs(local.load_runs(list(paths), context), context, settings)
    if as_json:
        print_json({"url": result.url or None, "notes": result.notes})
    elif result.url:
        click.echo(result.url)
    # Without --pr this is a workflow, where the job summary is written and the job must not fail.
    if result.fault and pr:
        sys.exit(1)
