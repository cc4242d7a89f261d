"""Publishes runs to GitHub as annotations, a job summary and a pull request comment."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from testcam.errors import Fault
from testcam.github import markdown, media, pull_request, workflow
from testcam.github.annotations import annotate_failures
from testcam.github.api import ApiError, GitHubClient
from testcam.github.baseline_age import update_baseline_ages
from testcam.github.context import WorkflowContext
from testcam.github.editor import PullRequestEditor
from testcam.github.run_summary import RunToPublish

logger = logging.getLogger(__name__)

_MAX_JOB_SUMMARY_CHARACTERS = 250_000


@dataclass(frozen=True)
class PublishSettings:
    token: str = field(default="", repr=False)
    attachment_token: str = field(default="", repr=False)
    #: "always", "failures" or "never".
    comment_policy: str = "always"
    #: "comment" or "description".
    destination: str = "comment"
    git_previews: bool = False
    #: If None, the pull request is found from the workflow's event.
    pull_number: int | None = None


@dataclass
class PublishResult:
    #: The URL of the comment or description. Empty if none was written.
    url: str = ""
    #: Messages for the user about what could not be published.
    notes: list[str] = field(default_factory=list)
    #: The error that prevented the comment, if any.
    fault: Fault | None = None


def publish_runs(
    runs: list[RunToPublish], context: WorkflowContext, settings: PublishSettings
) -> PublishResult:
    """Emit annotations, post the comment and write the job summary for `runs`.

    A `Fault` while commenting is returned in the result, and the job summary is still written.
    """
    summaries, result = [run.summary for run in runs], PublishResult()
    annotate_failures(summaries)
    update_baseline_ages(summaries, context, None)
    try:
        if settings.comment_policy != "never":
            _post_comment(runs, context, settings, result)
    except Fault as fault:
        result.fault = fault
        result.notes.append(_describe_comment_fault(fault, context))
    finally:
        text = markdown.render_visible_text(
            summaries, context.repository_url, _MAX_JOB_SUMMARY_CHARACTERS
        )
        workflow.append_job_summary("\n\n".join([text, *(f"> {note}" for note in result.notes)]))
    for note in result.notes:
        workflow.emit_annotation("notice", "testcam", note)
    return result


def _describe_comment_fault(fault: Fault, context: WorkflowContext) -> str:
    if isinstance(fault, ApiError) and fault.is_access_denied:
        if context.is_fork_run:
            return "No comment: a fork's token is read-only. Publish from a `workflow_run` workflow to get one."
        return f"No comment: the token needs `pull-requests: write` ({fault})."
    return f"No comment: {fault}."


def _post_comment(
    runs: list[RunToPublish],
    context: WorkflowContext,
    settings: PublishSettings,
    result: PublishResult,
) -> None:
    """Upload the media of `runs` and post the comment. Store its URL and any notes in `result`."""
    if not (settings.token and context.repository):
        raise Fault("no-token", "there is no token or no repository. Set GITHUB_TOKEN and --repo")
    api = GitHubClient(settings.token, context.api_url, context.repository)
    pull = pull_request.find_pull_request(api, context, settings.pull_number)
    summaries = [run.summary for run in runs]
    for summary in summaries:
        summary.head_commit = pull.head_commit
    editor = PullRequestEditor(api, context, pull, settings.destination)
    all_passed = all(summary.outcome == "passed" for summary in summaries)
    # An existing comment is updated under this policy too, since it shows an earlier failure.
    if settings.comment_policy == "failures" and all_passed and not editor.has_posted():
        return
    update_baseline_ages(summaries, context, api)
    if settings.attachment_token:
        note = "No video player: `attachment-token` must be a user's token with write access"
        with _add_note_on_error(result, note):
            user_api = GitHubClient(settings.attachment_token, context.api_url, context.repository)
            media.upload_attachments(user_api, runs)
    if settings.git_previews and not context.is_fork_run:
        with _add_note_on_error(result, "No previews: `git-previews` needs `contents: write`"):
            media.upload_previews_to_ref(api, context, pull, runs)
    edit_result = editor.post_runs(summaries)
    result.url = edit_result.url
    if editor.has_unprotected_edit:
        result.notes.append(
            "The token may neither react nor read earlier revisions, so jobs that finish together "
            "can undo each other's edits. Add `issues: write`."
        )
    if settings.git_previews:
        try:
            media.prune_preview_refs(api, pull, edit_result.runs)
        except ApiError as error:
            logger.debug("cannot prune preview refs: %s", error)


@contextlib.contextmanager
def _add_note_on_error(result: PublishResult, note: str) -> Iterator[None]:
    """Catch an API or file error in the block, and add it to `result.notes` after `note`."""
    try:
        yield
    except (ApiError, OSError) as error:
        result.notes.append(f"{note} ({error}).")
