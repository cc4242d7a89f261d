"""The API client for one GitHub repository, with retries and a budget for the total wait.

Requests go through PyGithub's typed objects, which are lazy, so creating one sends no request.
Each response is copied into a plain dataclass at once, because reading an attribute later could
send a request outside the budget. A raw request is used only where PyGithub lacks something, and
the method's docstring says what.
"""

import base64
import itertools
import json
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import github
from github import Auth, Github, GithubException, InputGitTreeElement
from github.Artifact import Artifact as GithubArtifact
from github.IssueComment import IssueComment
from github.PaginatedList import PaginatedList
from github.PullRequest import PullRequest as GithubPullRequest

from testcam.errors import Fault

logger = logging.getLogger(__name__)

T = TypeVar("T")

#: The time that one client may spend on sleeps and failed requests, in total.
MAX_TOTAL_WAIT_S = 120.0
#: The timeout of one request.
TIMEOUT_S = 15
#: GitHub's documented delay after a rate-limit response that has no reset time.
_DEFAULT_RATE_LIMIT_DELAY_S = 60.0
_MAX_ATTEMPTS = 4
_MAX_LIST_ITEMS = 5000
#: Despite its name, `diff` is the whole text after an edit. The newest edit comes first.
_REVISIONS_QUERY = """query($id: ID!) {
  node(id: $id) { ... on Comment { userContentEdits(first: 30) { nodes { diff } } } }
}"""
#: What PyGithub raises for a successful response whose body does not match GitHub's schema.
_MALFORMED_RESPONSE_ERRORS = (
    github.BadAttributeException,
    github.IncompletableObject,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


class ApiError(Fault):
    """A failed request. `status` is the HTTP error status, or 0 if there is none."""

    def __init__(self, status: int, message: str, *, retry_after_s: float | None = None) -> None:
        super().__init__("github", f"GitHub answered {status}: {message}" if status else message)
        self.status = status
        #: The earliest `time.monotonic()` for a retry, or None if the error is permanent.
        self.retry_time = None if retry_after_s is None else time.monotonic() + retry_after_s

    @property
    def is_access_denied(self) -> bool:
        return self.status in (401, 403, 404) and self.retry_time is None


@dataclass(frozen=True)
class PullRequest:
    number: int
    node_id: str
    url: str
    is_open: bool
    head_commit: str
    body: str


@dataclass(frozen=True)
class Comment:
    id: int
    node_id: str
    url: str
    author: str
    body: str


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size_bytes: int
    #: YYYY-MM-DD, or empty if unknown.
    expiry_date: str


class GitHubClient:
    """Sends requests about `repository` (OWNER/NAME). A failed request raises `ApiError`."""

    def __init__(self, token: str, base_url: str, repository: str) -> None:
        self._token, self._base_url = token, base_url.rstrip("/")
        self._wait_budget_s = MAX_TOTAL_WAIT_S
        client = _create_pygithub_client(token, self._base_url)
        self._requester, self._repository = client.requester, client.get_repo(repository)
        self._repository_path = f"/repos/{repository}"

    def sleep_within_budget(self, duration_s: float) -> bool:
        """Sleep for `duration_s`, or return False at once if that exceeds the remaining budget."""
        if duration_s > self._wait_budget_s:
            return False
        self._wait_budget_s -= duration_s
        time.sleep(duration_s)
        return True

    def wait_for_retry(self, error: ApiError, attempt: int) -> bool:
        """Back off after `error` ended attempt number `attempt`, counted from 1.

        Return False at once if the error is permanent, or no attempt or wait budget is left.
        """
        if error.retry_time is None or attempt >= _MAX_ATTEMPTS:
            return False
        return self.sleep_within_budget(max(error.retry_time - time.monotonic(), 0.5 * 2**attempt))

    def get_login(self) -> str:
        """Return the token's user name, from GraphQL: REST's /user rejects a workflow's token."""
        return self._send_with_retries(
            lambda: str(self._query_graphql("{ viewer { login } }")["viewer"]["login"])
        )

    def get_repository_id(self) -> int:
        return self._send_with_retries(lambda: int(self._repository.id))

    def get_pull_request(self, number: int) -> PullRequest:
        return self._send_with_retries(
            lambda: _to_pull_request(self._repository.get_pull(number).complete())
        )

    def list_open_pull_requests(self, branch: str = "") -> list[PullRequest]:
        """List the open pull requests. `branch` (OWNER:NAME) filters them by their head."""
        filters = {"head": branch} if branch else {}
        return self._fetch_all_pages(
            lambda: self._repository.get_pulls(state="open", **filters), _to_pull_request
        )

    def list_pull_requests_for_commit(self, commit: str) -> list[PullRequest]:
        return self._fetch_all_pages(
            self._repository.get_commit(commit).get_pulls, _to_pull_request
        )

    def list_parent_commits(self, commit: str) -> list[str]:
        return self._send_with_retries(
            lambda: [parent.sha for parent in self._repository.get_git_commit(commit).parents]
        )

    def count_commits_behind(self, commit: str, base: str) -> int:
        """Return how many commits `commit` is behind `base`. Negative if it is ahead."""

        def fetch_count() -> int:
            url = f"{self._repository_path}/compare/{commit}...{base}"
            # Every page has the counts, but only the first has the large list of files.
            _, body = self._requester.requestJsonAndCheck("GET", url, {"per_page": 1, "page": 2})
            return int(body["ahead_by"]) or -int(body["behind_by"])

        return self._send_once(fetch_count)

    def set_description(self, pull: PullRequest, body: str) -> None:
        self._send_once(lambda: self._repository.get_pull(pull.number).edit(body=body))

    def list_comments(self, pull: PullRequest) -> list[Comment]:
        issue = self._repository.get_issue(pull.number)
        return self._fetch_all_pages(issue.get_comments, _to_comment)

    def add_comment(self, pull: PullRequest, body: str) -> Comment:
        issue = self._repository.get_issue(pull.number)
        return self._send_once(lambda: _to_comment(issue.create_comment(body)))

    def edit_comment(self, pull: PullRequest, comment: Comment, body: str) -> None:
        issue = self._repository.get_issue(pull.number)
        self._send_once(lambda: issue.get_comment(comment.id).edit(body))

    def delete_comment(self, pull: PullRequest, comment: Comment) -> None:
        self._send_delete(self._repository.get_issue(pull.number).get_comment(comment.id).delete)

    def list_revisions(self, node_id: str) -> list[str]:
        """List the recent texts of the comment or pull request `node_id`, oldest first.

        The list is empty if the text has never been edited.
        """

        def fetch_revisions() -> list[str]:
            node = self._query_graphql(_REVISIONS_QUERY, id=node_id)["node"]
            edits = node["userContentEdits"]["nodes"]
            return [edit["diff"] for edit in reversed(edits) if edit["diff"]]

        return self._send_with_retries(fetch_revisions)

    def add_reaction(self, rest_path: str, content: str) -> tuple[int, bool]:
        """Add the reaction `content` to `rest_path`, and return `(reaction_id, is_new)`.

        `is_new` comes from the HTTP status, which PyGithub does not expose.
        """

        def post_reaction() -> tuple[int, bool]:
            url = f"{self._repository_path}/{rest_path}/reactions"
            response = self._requester.requestJson("POST", url, input={"content": content})
            status, _, body = _check_status(*response)
            return int(json.loads(body)["id"]), status == 201

        return self._send_with_retries(post_reaction)

    def delete_reaction(self, rest_path: str, reaction_id: int) -> None:
        url = f"{self._repository_path}/{rest_path}/reactions/{reaction_id}"
        self._send_delete(lambda: self._requester.requestJsonAndCheck("DELETE", url))

    def commit_files(self, files: dict[str, bytes], message: str) -> str:
        """Create a parentless commit that contains `files`, and return its SHA.

        Git objects are content-addressed, so each request is safe to retry.
        """
        repository = self._repository

        def create_tree_entry(name: str) -> InputGitTreeElement:
            content = base64.b64encode(files[name]).decode()
            sha = self._send_with_retries(lambda: repository.create_git_blob(content, "base64").sha)
            return InputGitTreeElement(name, "100644", "blob", sha=sha)

        entries = [create_tree_entry(name) for name in files]
        tree = self._send_with_retries(lambda: repository.create_git_tree(entries))
        return self._send_with_retries(lambda: repository.create_git_commit(message, tree, []).sha)

    def add_ref(self, ref: str, commit: str) -> None:
        """Create `ref` at `commit`, unless it already exists."""
        try:
            self._send_with_retries(lambda: self._repository.create_git_ref(ref, commit))
        except ApiError as error:
            if "already exists" not in str(error):
                raise
            logger.debug("ref %s already exists", ref)

    def list_refs(self, prefix: str) -> list[str]:
        """List the refs that start with `prefix`.

        PyGithub would percent-encode the prefix's slashes, and paginate an unpaginated endpoint.
        """
        url = f"{self._repository_path}/git/matching-refs/{prefix.removeprefix('refs/')}"
        return self._send_with_retries(
            lambda: [
                str(item["ref"]) for item in self._requester.requestJsonAndCheck("GET", url)[1]
            ]
        )

    def delete_ref(self, ref: str) -> None:
        """Delete `ref` in one request. PyGithub would fetch it first."""
        url = f"{self._repository_path}/git/{ref}"
        self._send_delete(lambda: self._requester.requestJsonAndCheck("DELETE", url))

    def list_artifacts(self, run_id: int) -> list[Artifact]:
        """List the unexpired artifacts of workflow run `run_id`. PyGithub would fetch the run."""
        url = f"{self._repository_path}/actions/runs/{run_id}/artifacts"
        artifacts = self._fetch_all_pages(
            lambda: PaginatedList(
                GithubArtifact, self._requester, url, None, list_item="artifacts"
            ),
            _to_artifact,
        )
        return [artifact for artifact in artifacts if artifact]

    def get_download_url(self, artifact: Artifact) -> str:
        """Return a signed URL of `artifact`. PyGithub has no method that downloads one."""

        def fetch_redirect() -> str:
            url = f"{self._repository_path}/actions/artifacts/{artifact.id}/zip"
            _, headers, _ = _check_status(*self._requester.requestJson("GET", url))
            return str(headers["location"])

        return self._send_with_retries(fetch_redirect)

    def upload_attachment(self, path: Path, repository_id: int) -> str:
        """Upload the MP4 file `path` as an attachment, and return its URL.

        PyGithub has no attachment API. It applies a timeout only to a client's own host, so the
        upload host gets a separate client.
        """
        upload_url = self._base_url.replace("://api.", "://uploads.")
        requester = _create_pygithub_client(self._token, upload_url).requester
        query = {
            "name": path.name,
            "content_type": "video/mp4",
            "repository_id": str(repository_id),
        }
        headers = {"Content-Type": "application/octet-stream"}

        def post_file() -> str:
            response = requester.requestBlob(
                "POST", "/user-attachments/assets", query, headers, str(path)
            )
            _, _, body = _check_status(*response)
            return str(json.loads(body)["url"])

        return self._send_once(post_file)

    def _query_graphql(self, query: str, **variables: str) -> Any:
        return self._requester.graphql_query(query, variables)[1]["data"]

    def _fetch_all_pages(
        self, iter_items: Callable[[], Iterable[Any]], convert_item: Callable[[Any], T]
    ) -> list[T]:
        """Read the paginated list that `iter_items` returns, and apply `convert_item` to it."""
        items = self._send_with_retries(
            lambda: [*map(convert_item, itertools.islice(iter_items(), _MAX_LIST_ITEMS + 1))]
        )
        if len(items) > _MAX_LIST_ITEMS:
            raise ApiError(0, f"GitHub lists more than {_MAX_LIST_ITEMS:,} entries")
        return items

    def _send_delete(self, request: Callable[[], object]) -> None:
        """Send a DELETE `request`. It is no error if another job has already deleted the target."""
        try:
            self._send_with_retries(request)
        except ApiError as error:
            if error.status not in (404, 422):
                raise
            logger.debug("the target of the DELETE request no longer exists")

    def _send_with_retries(self, request: Callable[[], T]) -> T:
        """Call the idempotent `request` until it succeeds or `wait_for_retry` returns False."""
        attempts = itertools.count(1)
        while True:
            try:
                return self._send_once(request)
            except ApiError as error:
                if not self.wait_for_retry(error, next(attempts)):
                    raise

    def _send_once(self, request: Callable[[], T]) -> T:
        """Call `request`. On failure, deduct its duration from the budget and raise `ApiError`.

        Use it directly for a write that must not be retried, because the failed attempt may have
        taken effect, or its content may have become stale.
        """
        start_time = time.monotonic()
        try:
            return request()
        except OSError as cause:
            # This comes first and names only the type: the error for an invalid header is also a
            # ValueError, and its message quotes the token.
            error = ApiError(
                0, f"GitHub could not be reached ({type(cause).__name__})", retry_after_s=0
            )
        except _MALFORMED_RESPONSE_ERRORS as cause:
            error = ApiError(0, f"GitHub's reply was unexpected: {str(cause)[:200]}")
        except GithubException as cause:
            error = _to_api_error(cause.status, cause.headers or {}, cause.data)
        logger.debug("request failed: %s", error)
        self._wait_budget_s -= time.monotonic() - start_time
        raise error


def _create_pygithub_client(token: str, base_url: str) -> Github:
    # PyGithub's own retries are off: they repeat a POST, which can create a comment twice, and they
    # can sleep for an hour.
    return Github(
        auth=Auth.Token(token),
        base_url=base_url,
        timeout=TIMEOUT_S,
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
        user_agent="testcam",
        per_page=100,
        lazy=True,
    )


def _to_pull_request(pull: GithubPullRequest) -> PullRequest:
    is_open = pull.state == "open"
    return PullRequest(
        pull.number, pull.node_id, pull.html_url, is_open, pull.head.sha, pull.body or ""
    )


def _to_comment(comment: IssueComment) -> Comment:
    author = comment.user.login if comment.user else ""
    return Comment(comment.id, comment.node_id, comment.html_url, author, comment.body or "")


def _to_artifact(artifact: GithubArtifact) -> Artifact | None:
    """Convert `artifact`, or return None if it has expired."""
    if artifact.expired:
        return None
    expiry_date = f"{artifact.expires_at:%Y-%m-%d}" if artifact.expires_at else ""
    return Artifact(artifact.id, artifact.name, artifact.size_in_bytes, expiry_date)


def _check_status(
    status: int, headers: dict[str, Any], body: str
) -> tuple[int, dict[str, Any], str]:
    """Return a raw response unchanged, or raise `GithubException` if `status` is an error."""
    if status >= 400:
        raise GithubException(status, json.loads(body) if body.startswith("{") else None, headers)
    return status, headers, body


def _to_api_error(status: int, headers: dict[str, Any], body: object) -> ApiError:
    """Convert an error response. Rate limits and 5xx statuses are marked as retryable."""
    match body:
        case {"message": str(message)}:
            message = message[:200]
        case {"errors": errors} if status == 400:
            # PyGithub reports GraphQL errors in this form.
            return ApiError(0, f"GitHub's reply was unexpected: {str(errors)[:200]}")
        case _:
            message = "no reason given"
    if status == 429 or (status == 403 and "rate limit" in message.lower()):
        return ApiError(status, message, retry_after_s=_get_rate_limit_delay_s(headers))
    return ApiError(status, message, retry_after_s=0 if status >= 500 else None)


def _get_rate_limit_delay_s(headers: dict[str, Any]) -> float:
    if "retry-after" in headers:
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return float(headers.get("x-ratelimit-reset", 0)) - time.time()
    return _DEFAULT_RATE_LIMIT_DELAY_S
