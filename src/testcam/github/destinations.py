"""Where a pull request shows the runs: in testcam's comment, or in a section of its description."""

import logging
from dataclasses import dataclass
from typing import Protocol

from testcam.github import markdown
from testcam.github.api import ApiError, Comment, GitHubClient, PullRequest

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PostedText:
    """A snapshot of a destination."""

    url: str
    #: testcam's section of the destination. Empty if nothing has been posted.
    text: str
    #: The length limit of `text`.
    max_characters: int = markdown.MAX_CHARACTERS
    #: The destination's GraphQL id and its REST path. Both are empty until the comment exists.
    node_id: str = ""
    rest_path: str = ""
    #: testcam's comments after the first. Concurrent jobs may each have created one.
    duplicate_comments: tuple[Comment, ...] = ()


class Destination(Protocol):
    def read(self) -> PostedText:
        """Fetch the current contents."""

    def write(self, text: str) -> None:
        """Replace testcam's section with `text`, in the contents that `read` last fetched."""


class CommentDestination:
    """The oldest comment by `login` that starts with `markdown.START_MARKER`."""

    def __init__(self, api: GitHubClient, pull: PullRequest, login: str) -> None:
        self._api, self._pull, self._login = api, pull, login.removesuffix("[bot]")
        self._comment: Comment | None = None

    def read(self) -> PostedText:
        own_comments = [
            comment
            for comment in self._api.list_comments(self._pull)
            if comment.author.removesuffix("[bot]") == self._login
            and comment.body.startswith(markdown.START_MARKER)
        ]
        if not own_comments:
            self._comment = None
            return PostedText("", "")
        oldest, *duplicates = sorted(own_comments, key=lambda comment: comment.id)
        self._comment = oldest
        return PostedText(
            oldest.url,
            oldest.body,
            node_id=oldest.node_id,
            rest_path=f"issues/comments/{oldest.id}",
            duplicate_comments=tuple(duplicates),
        )

    def write(self, text: str) -> None:
        if self._comment is None:
            self._api.add_comment(self._pull, text)
            return
        try:
            self._api.edit_comment(self._pull, self._comment, text)
        except ApiError as error:
            if error.status != 404:
                raise
            # The editor reads again after every write, and then creates a new comment.
            logger.debug("comment %d was deleted before the edit", self._comment.id)


class DescriptionDestination:
    """The section of the pull request's description between testcam's markers."""

    def __init__(self, api: GitHubClient, pull: PullRequest) -> None:
        self._api, self._pull = api, pull

    def read(self) -> PostedText:
        pull = self._pull = self._api.get_pull_request(self._pull.number)
        prefix, section, suffix = markdown.split_section(pull.body)
        max_characters = markdown.MAX_CHARACTERS - len(prefix + suffix)
        return PostedText(pull.url, section, max_characters, pull.node_id, f"issues/{pull.number}")

    def write(self, text: str) -> None:
        prefix, _, suffix = markdown.split_section(self._pull.body)
        self._api.set_description(self._pull, prefix + text + suffix)
