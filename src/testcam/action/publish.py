"""The step after the uploads: publishes this job's runs, or those of the whole workflow run."""

import datetime
import os
import tempfile
from pathlib import Path

from testcam.action.inputs import PublishInputs
from testcam.errors import Fault
from testcam.github import artifacts, bundle, workflow
from testcam.github.api import GitHubClient
from testcam.github.context import WorkflowContext
from testcam.github.publish import PublishSettings, publish_runs
from testcam.github.run_summary import ArtifactLinks, RunToPublish

_GITHUB_DEFAULT_RETENTION_DAYS = 90
_UPLOAD_FAILED_WARNING = "The files could not be uploaded. The job's log says why."


def run_publish_step(inputs: PublishInputs) -> None:
    """Publish the runs, and set the output `comment-url`."""
    context = WorkflowContext.from_environment()
    settings = PublishSettings(
        inputs.token,
        inputs.attachment_token,
        inputs.comment_policy,
        inputs.destination,
        inputs.git_previews,
    )
    with tempfile.TemporaryDirectory() as download_directory:
        if inputs.bundle_directory:
            runs = _load_uploaded_runs(inputs.bundle_directory, inputs, context)
        else:
            api = GitHubClient(inputs.token, context.api_url, context.repository)
            runs = artifacts.download_runs(
                api, context, Path(download_directory), include_videos=bool(inputs.attachment_token)
            )
        if not runs:
            raise Fault("no-runs", "this workflow run has no testcam artifacts")
        workflow.set_output("comment-url", publish_runs(runs, context, settings).url)


def _load_uploaded_runs(
    bundle_directory: Path, inputs: PublishInputs, context: WorkflowContext
) -> list[RunToPublish]:
    """Load the runs of this job's own bundle, with the artifact URLs in `inputs`."""
    links = ArtifactLinks(inputs.report_url, inputs.video_url, inputs.bundle_url)
    if links.bundle_url or links.report_url:
        links.expiry_date = _compute_expiry_date(inputs.retention_days)
    runs = bundle.load_runs(bundle_directory, context.workflow, context.run_id, links)
    if not links.bundle_url:
        for run in runs:
            run.summary.warnings.append(_UPLOAD_FAILED_WARNING)
    return runs


def _compute_expiry_date(retention_days: int) -> str:
    """Return the date `retention_days` from now. The repository's setting is default and limit."""
    max_days = int(os.environ.get("GITHUB_RETENTION_DAYS") or _GITHUB_DEFAULT_RETENTION_DAYS)
    today = datetime.datetime.now(datetime.UTC).date()
    return str(today + datetime.timedelta(min(retention_days or max_days, max_days)))
