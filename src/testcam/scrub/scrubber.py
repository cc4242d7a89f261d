"""The filter that every text passes through before it is stored.

A `Scrubber` is constructed at start-up, so it defers its imports and indexing to the first text.
"""

import re
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from testcam.scrub.finder import SecretFinder

MAX_TITLE_LENGTH = 300
MAX_MESSAGE_LENGTH = 4000
#: The end of a truncated message is kept too, because it holds the source location.
_MESSAGE_TAIL_LENGTH = 1000
_MAX_INPUT_LENGTH = 64 * 1024
#: Longer than any prefix of a secret or a credential that is too short to be recognized.
_TRUNCATION_MARGIN = 64
#: Bounds the index of recognized credentials. Later ones are still redacted wherever recognized.
_MAX_INDEXED_CREDENTIAL_CHARACTERS = 16 * 1024
_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,20}[a-zA-Z]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Scrubber:
    """Redacts known secrets and recognizable credentials. It is thread-safe.

    Secrets are held in memory only.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        # Reentrant, because a log handler scrubs the records that this package emits.
        self._lock = threading.RLock()
        self._registered_variables: set[tuple[str, str]] = set()
        self._pending_variables: list[tuple[str, str]] = []
        self._pending_passwords: list[str] = []
        self._secret_values: frozenset[str] = frozenset()
        self._indexed_credentials: set[str] = set()
        self._indexed_credential_characters = 0
        self._finder: SecretFinder | None = None
        self.register_environment(environment)

    def register_environment(self, environment: Mapping[str, str]) -> None:
        """Register the secrets in `environment`, such as those that the test command has set."""
        variables = set(environment.items())
        with self._lock:
            # Each process inherits nearly all of its variables.
            variables -= self._registered_variables
            self._registered_variables |= variables
            self._pending_variables += variables

    def register_password(self, value: str) -> None:
        """Register `value`, the content of a password field, as a secret."""
        with self._lock:
            if value not in self._secret_values:
                self._pending_passwords.append(value)

    def get_secret_values(self) -> frozenset[str]:
        """Return the registered secrets, unescaped and unencoded."""
        with self._lock:
            self._index_pending_secrets()
            return self._secret_values

    def scrub_text(self, text: str) -> str:
        """Return `text` without secrets, credentials and control characters, at any length."""
        return self._redact_text(_remove_unprintable(text), is_truncated=False)

    def scrub_title(self, text: str) -> str:
        """Return `text` scrubbed, as one line of at most `MAX_TITLE_LENGTH` characters."""
        printable = _remove_unprintable(text[:_MAX_INPUT_LENGTH])
        redacted = self._redact_text(printable, is_truncated=len(text) > _MAX_INPUT_LENGTH)
        return " ".join(redacted.split())[:MAX_TITLE_LENGTH]

    def scrub_message(self, text: str) -> str:
        """Return `text` scrubbed, without typed text, in at most `MAX_MESSAGE_LENGTH` characters."""
        from testcam.scrub.typed_text import redact_typed_text

        printable = _remove_unprintable(text[:_MAX_INPUT_LENGTH])
        filtered = redact_typed_text(printable)
        # The call log filter may have removed the truncated end already.
        is_truncated = (
            len(text) > _MAX_INPUT_LENGTH and filtered.rstrip()[-1:] == printable.rstrip()[-1:]
        )
        redacted = self._redact_text(filtered, is_truncated).strip()
        if len(redacted) <= MAX_MESSAGE_LENGTH:
            return redacted
        head = redacted[: MAX_MESSAGE_LENGTH - _MESSAGE_TAIL_LENGTH - len("…\n")]
        tail = redacted[-_MESSAGE_TAIL_LENGTH:].partition("\n")[2]
        return f"{head}…\n{tail}".strip()

    def _redact_text(self, text: str, is_truncated: bool) -> str:
        if not text:
            return text
        from testcam.scrub.credentials import find_credential_spans, is_distinctive
        from testcam.scrub.finder import redact_spans

        if is_truncated:
            text += "…"
        # Both searches read the original text: a partial redaction would break the other's match.
        spans = find_credential_spans(text)
        credentials = [text[start:end] for start, end in spans]
        with self._lock:
            finder = self._index_pending_secrets()
            for credential in filter(is_distinctive, credentials):
                self._index_credential(credential, finder)
            spans += finder.find_secret_spans(text)
        redacted = redact_spans(text, spans)
        return redacted[:-_TRUNCATION_MARGIN] if is_truncated else redacted

    def _index_credential(self, credential: str, finder: "SecretFinder") -> None:
        """Add `credential` to `finder`, so that it is also redacted where it has no context."""
        from testcam.scrub.variables import Secret

        character_count = self._indexed_credential_characters + len(credential)
        is_new = credential not in self._indexed_credentials
        if is_new and character_count <= _MAX_INDEXED_CREDENTIAL_CHARACTERS:
            self._indexed_credentials.add(credential)
            self._indexed_credential_characters = character_count
            finder.add_secret(Secret(credential))

    def _index_pending_secrets(self) -> "SecretFinder":
        """Add the secrets that were registered since the last call to the finder, and return it."""
        from testcam.scrub import variables
        from testcam.scrub.finder import SecretFinder

        finder = self._finder = self._finder or SecretFinder()
        pending_variables, self._pending_variables = self._pending_variables, []
        pending_passwords, self._pending_passwords = self._pending_passwords, []
        secrets: list[variables.Secret] = []
        for name, value in pending_variables:
            secrets += variables.iter_variable_secrets(name, _remove_unprintable(value))
        for password in pending_passwords:
            secrets += variables.iter_password_secrets(_remove_unprintable(password))
        for secret in secrets:
            finder.add_secret(secret)
        if new_values := {secret.value for secret in secrets} - self._secret_values:
            self._secret_values |= new_values
        return finder


def _remove_unprintable(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub("", _ANSI_ESCAPE.sub("", text))
