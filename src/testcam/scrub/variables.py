"""Decides which environment variables hold secrets, and which parts of their values are secret."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from testcam.scrub.entropy import is_high_entropy

logger = logging.getLogger(__name__)

_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|private|apikey|connection_?string"
    r"|(?:^|[_. -])(?:key|pass|pwd|pat|auth|authorization|cookie|dsn|pin|webhook)(?:[_. -]|$)"
    r"|(?-i:[a-z](?:Key|Pass|Pwd|Pin)$)",
    re.IGNORECASE,
)
_PUBLIC_VARIABLES = {"PWD", "SSH_AUTH_SOCK"}
#: Redacting `1` or `test` would garble every message and protect nothing.
_MIN_SECRET_LENGTH = 4
_PLACEHOLDER = re.compile(
    r"true|false|none|null|test|password|postgres|root|admin"
    # Tests type these to provoke an error message, which then contains the same words.
    r"|(?:wrong|invalid|incorrect|bad|new|old|(?:too )?(?:short|weak))(?: password)?",
    re.IGNORECASE,
)
#: The minimum lengths at which a field is secret although its name does not match `_SECRET_NAME`.
_MIN_HIGH_ENTROPY_FIELD_LENGTH = 8
_MIN_PLAIN_FIELD_LENGTH = 12
_MAX_NESTING_DEPTH = 20
_URL_USERINFO = re.compile(r"://([^/:@\s]*)(?::([^/\s]+))?@")
_URL = re.compile(r"[a-z][a-z\d+.:-]{0,30}://[^/?#\s]*(\S*)", re.IGNORECASE)
_PATH = re.compile(r"(?:~|\.{1,2})?/[\w.@ -]+/[\w.@ /-]+")
_URL_PARAMETER = re.compile(r"[;?&#]([\w.-]{1,40})=([^;&#]*)")
_SETTING = re.compile(r" ?([\w. -]{2,40})=(.*)")


@dataclass(frozen=True)
class Secret:
    value: str
    #: True for a URL, a path or a document. It matches only in full: its secret parts are
    #: separate `Secret`s.
    is_composite: bool = False


def iter_variable_secrets(name: str, value: str) -> Iterator[Secret]:
    """Yield the secrets in the environment variable `name`. Any variable may hold a URL's password."""
    yield from _iter_userinfo_secrets(value)
    if _SECRET_NAME.search(name) and name not in _PUBLIC_VARIABLES:
        yield from _iter_value_secrets(value.strip(), depth=0)


def iter_password_secrets(value: str) -> Iterator[Secret]:
    """Yield `value` and each of its lines, except those that are short or are placeholders."""
    for line in {value.strip(), *map(str.strip, value.splitlines())}:
        if len(line) >= _MIN_SECRET_LENGTH and not _PLACEHOLDER.fullmatch(line):
            yield Secret(line)


def _iter_userinfo_secrets(text: str) -> Iterator[Secret]:
    for username, password in _URL_USERINFO.findall(text):
        # Some services take a token as the username.
        yield from _iter_high_entropy_secrets(username)
        yield from iter_password_secrets(password)
        yield from iter_password_secrets(unquote(password))


def _iter_value_secrets(value: str, depth: int) -> Iterator[Secret]:
    """Yield `value` as a secret and, if it is composite, the secrets inside it."""
    parts = _parse_composite_value(value, depth)
    if parts is None:
        yield from iter_password_secrets(value)
    else:
        yield Secret(value, is_composite=True)
        yield from parts


def _parse_composite_value(value: str, depth: int) -> list[Secret] | None:
    """Return the secrets inside JSON, a URL, a path or a list of settings, and otherwise None."""
    if depth > _MAX_NESTING_DEPTH:
        return None
    if value.startswith(("{", "[")) and len(value) >= _MIN_SECRET_LENGTH:
        try:
            return list(_iter_field_secrets("", json.loads(value), depth))
        except (ValueError, RecursionError):
            # The exception is not logged, because it refers to the value.
            logger.debug("A secret starts with a bracket but is not JSON, so it is not split")
            return None
    url = _URL.fullmatch(value)
    if url or (_PATH.fullmatch(value) and not is_high_entropy(value)):
        secrets = list(_iter_userinfo_secrets(value))
        for segment in re.split(r"[/?#&=]", url[1] if url else value):
            secrets += _iter_high_entropy_secrets(segment)
        return secrets + _collect_pair_secrets(_URL_PARAMETER.findall(value), depth)
    # A connection string, or a Cookie header.
    settings = [_SETTING.fullmatch(part) for part in value.strip("; ").split(";")]
    if len(settings) > 1 and all(settings):
        pairs = [(setting[1], setting[2]) for setting in settings if setting]
        return _collect_pair_secrets(pairs, depth) or None
    return None


def _collect_pair_secrets(pairs: list[tuple[str, str]], depth: int) -> list[Secret]:
    return [secret for name, value in pairs for secret in _iter_field_secrets(name, value, depth)]


def _iter_field_secrets(name: str, value: object, depth: int) -> Iterator[Secret]:
    if isinstance(value, dict):
        for key, field in value.items():
            yield from _iter_field_secrets(key, field, depth)
    elif isinstance(value, list):
        for item in value:
            yield from _iter_field_secrets(name, item, depth)
    elif isinstance(value, str | int):
        text = str(value).strip()
        if _SECRET_NAME.search(name) or not name:
            yield from _iter_value_secrets(text, depth + 1)
        elif (parts := _parse_composite_value(text, depth + 1)) is not None:
            yield from parts
        elif is_high_entropy(text):
            yield from _iter_high_entropy_secrets(text)
        elif len(text) >= _MIN_PLAIN_FIELD_LENGTH:
            yield Secret(text, is_composite=True)


def _iter_high_entropy_secrets(text: str) -> Iterator[Secret]:
    if len(text) >= _MIN_HIGH_ENTROPY_FIELD_LENGTH and is_high_entropy(text):
        yield from iter_password_secrets(text)
