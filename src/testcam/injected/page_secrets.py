"""The secrets that every page is searched for: the run's own, and the values typed into pages."""

from collections.abc import Callable, Collection
from functools import lru_cache
from urllib.parse import unquote

from testcam.injected.secret_patterns import SecretPattern, derive_patterns
from testcam.scrub.variables import iter_password_secrets

#: No address bar or dialog shows more. A `data:` URL can be megabytes long.
_MAX_VISIBLE_TEXT_LENGTH = 4000


class PageSecrets:
    """One instance serves all browsers, so a value typed in one page is masked in every other."""

    def __init__(
        self, get_run_secrets: Callable[[], Collection[str]], on_change: Callable[[], None]
    ) -> None:
        """`on_change` must reconfigure the observers before it returns.

        A page can show a typed value in its next frame, which is too soon to wait until the
        recorder has added it to the run's secrets.
        """
        self._get_run_secrets, self._on_change = get_run_secrets, on_change
        self._typed_values: set[str] = set()
        self._partial_values: set[str] = set()

    @property
    def has_secrets(self) -> bool:
        return bool(self._get_run_secrets() or self._typed_values)

    def add_typed_value(self, text: str) -> None:
        """Add the value of a sensitive field, or the text of a masked element."""
        # A variable's value keeps its stricter patterns when a test types it.
        new_values = _split_secrets(text).difference(self._get_run_secrets(), self._typed_values)
        if new_values or self._partial_values:
            self._typed_values |= new_values
            self._partial_values = set()
            self._on_change()

    def set_partial_value(self, text: str) -> None:
        """Replace the value of the sensitive field that is still being typed."""
        if (values := _split_secrets(text)) != self._partial_values:
            self._partial_values = values
            self._on_change()

    def collect_patterns(self) -> set[SecretPattern]:
        return self._derive_patterns(self._get_run_secrets())

    def is_in_browser_text(self, text: str) -> bool:
        """Return whether `text`, such as an address, a title or a dialog's message, has a secret.

        A secret that is a whole URL does not count, since it may be the site's own. Its secret
        parts do, and so does a credential that is known only by its format or its context.
        """
        if _contains_credential(text[:_MAX_VISIBLE_TEXT_LENGTH]):
            return True
        patterns = self._derive_patterns([s for s in self._get_run_secrets() if "://" not in s])
        text = f"{text}\n{unquote(text)}"
        return any(pattern.matches_text(text) for pattern in patterns)

    def _derive_patterns(self, run_secrets: Collection[str]) -> set[SecretPattern]:
        patterns: set[SecretPattern] = set()
        for value in self._typed_values | self._partial_values:
            patterns |= derive_patterns(value, is_typed=True)
        # The recorder adds each typed value to the run's secrets later.
        for value in set(run_secrets) - self._typed_values:
            patterns |= derive_patterns(value, is_typed=False)
        return patterns


@lru_cache(maxsize=64)
def _contains_credential(text: str) -> bool:
    """The result is cached, because each scan of a headed browser passes the same address."""
    from testcam.scrub.credentials import find_credential_spans

    return bool(find_credential_spans(text))


def _split_secrets(text: str) -> set[str]:
    return {secret.value for secret in iter_password_secrets(text)}
