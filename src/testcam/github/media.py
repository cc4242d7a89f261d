"""Uploads media for the comment to embed: clips as attachments, or previews on a hidden git ref."""

import re
from pathlib import Path

from testcam.github.api import GitHubClient, PullRequest
from testcam.github.context import WorkflowContext
from testcam.github.run_summary import Media, RunSummary, RunToPublish

#: Each upload is a write request, and GitHub allows 80 of those a minute.
MAX_UPLOADS = 12
_MAX_UPLOADS_PER_RUN = 4
#: The size limit of an attachment on the free plan.
MAX_FILE_BYTES = 10_000_000
_MAX_PRUNED_REFS = 20
_MP4_SIGNATURE, _WEBP_SIGNATURE = b"ftyp", b"WEBP"
_REF_PREFIX = "refs/testcam/"
_PREVIEW_REF_PATTERN = re.compile(
    rf"{_REF_PREFIX}pr-(?P<pull>\d+)/(?P<key>\w+)-(?P<head>\w+)-(?P<run>\d+)-(?P<attempt>\d+)-\w+"
)


def upload_attachments(api: GitHubClient, runs: list[RunToPublish]) -> None:
    """Upload the clips of `runs` as attachments, and set each one's `Media.video_url`."""
    repository_id = api.get_repository_id()
    for run, media in _select_media(runs):
        if path := _resolve_media_file(run, media.clip, _MP4_SIGNATURE):
            media.video_url = api.upload_attachment(path, repository_id)


def upload_previews_to_ref(
    api: GitHubClient, context: WorkflowContext, pull: PullRequest, runs: list[RunToPublish]
) -> None:
    """Commit the previews of `runs` that have no attachment, and set each `Media.image_url`.

    Each run gets a parentless commit on a ref outside refs/heads, which no clone fetches.
    """
    selected_media = _select_media(runs)
    for run in runs:
        previews = [
            (media, path)
            for owner, media in selected_media
            if owner is run
            and not media.video_url
            and (path := _resolve_media_file(run, media.preview, _WEBP_SIGNATURE))
        ]
        if not previews:
            continue
        files = {f"{index}.webp": path.read_bytes() for index, (_, path) in enumerate(previews)}
        commit = api.commit_files(files, "Test previews")
        api.add_ref(_format_preview_ref(pull, run.summary, commit), commit)
        for file_name, (media, _) in zip(files, previews, strict=True):
            media.image_url = f"{context.repository_url}/blob/{commit}/{file_name}?raw=true"


def prune_preview_refs(api: GitHubClient, pull: PullRequest, posted_runs: list[RunSummary]) -> None:
    """Delete the preview refs of closed pull requests, and those that `posted_runs` supersede."""
    refs = [
        match
        for ref in api.list_refs(_REF_PREFIX)
        if (match := _PREVIEW_REF_PATTERN.fullmatch(ref))
    ]
    open_pull_numbers = {pull.number}
    if any(int(ref["pull"]) != pull.number for ref in refs):
        open_pull_numbers |= {other.number for other in api.list_open_pull_requests()}
    newest_order_by_key = {run.key: run.run_order for run in posted_runs}
    # Fetched after the refs, so that a concurrent push cannot make a newer run's refs look stale.
    head_commit = api.get_pull_request(pull.number).head_commit

    def is_stale(ref: re.Match[str]) -> bool:
        if int(ref["pull"]) != pull.number:
            return int(ref["pull"]) not in open_pull_numbers
        if head_commit != pull.head_commit:
            return False
        run_order = int(ref["run"]), int(ref["attempt"])
        is_superseded = run_order < newest_order_by_key.get(ref["key"], (0, 0))
        return is_superseded or not head_commit.startswith(ref["head"])

    for ref in list(filter(is_stale, refs))[:_MAX_PRUNED_REFS]:
        api.delete_ref(ref[0])


def _format_preview_ref(pull: PullRequest, run: RunSummary, commit: str) -> str:
    """Return the ref for the previews of `run`. It matches `_PREVIEW_REF_PATTERN`."""
    run_id, attempt = run.run_order
    name = f"{run.key}-{run.head_commit[:12]}-{run_id}-{attempt}-{commit[:8]}"
    return f"{_REF_PREFIX}pr-{pull.number}/{name}"


def _select_media(runs: list[RunToPublish]) -> list[tuple[RunToPublish, Media]]:
    """Return up to `MAX_UPLOADS` media of `runs` in priority order, each with its run.

    Failed and flaky runs come first, then cancelled ones, then passed ones. Within each group, the
    first clip of every run comes before the second clip of any run.
    """
    candidates = [
        ((run.summary.outcome == "passed", run.summary.outcome == "cancelled", index), run, media)
        for run in runs
        for index, media in enumerate(run.summary.list_media()[:_MAX_UPLOADS_PER_RUN])
        if media.preview or media.clip
    ]
    candidates.sort(key=lambda candidate: candidate[0])
    return [(run, media) for _, run, media in candidates[:MAX_UPLOADS]]


def _resolve_media_file(run: RunToPublish, file_name: str, signature: bytes) -> Path | None:
    """Return the path of `file_name`, or None if it is missing, too large or lacks `signature`."""
    path = run.resolve_file(file_name)
    if path and path.stat().st_size <= MAX_FILE_BYTES:
        with path.open("rb") as file:
            return path if signature in file.read(12) else None
    return None
