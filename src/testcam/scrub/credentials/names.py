"""Classifies the name of a field, a header, a parameter or an option by what its value may be."""

import functools
import re
from enum import Enum, auto


class NameKind(Enum):
    #: Any value is a credential, including a plain word.
    PASSWORD = auto()
    #: The value is a credential unless it is a word, as a parser's `token` is.
    TOKEN = auto()
    #: A short number is a credential.
    NUMERIC_CODE = auto()
    #: A long random value is a credential.
    RANDOM = auto()
    #: The same, but a hash or a UUID is more probably an id.
    AMBIGUOUS = auto()
    AUTHORIZATION = auto()
    COOKIE = auto()


#: Every name that has a kind contains one of these, so the text is searched for them first.
KEYWORDS = (
    "pass|pw|secret|token|key|auth|cookie|sess|sid|sig|cred|code|otp|pin|cv[vc]|jwt|ticket|[cx]srf"
    "|bearer|hmac|saml"
)

_WORD_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|[ .-]")
_QUALIFIER = re.compile(r"(?:_(?:confirmation|confirm|value|base|b64|base64|string)|_?\d)$")
_PUBLIC_NAME = re.compile(
    r"^(?:is|has|show|use|require|remember)_"
    r"|(?:page|next|continuation|cancel|cancellation|sync|lock)_?token$"
    r"|(?:cache|public|publishable|primary|foreign|sort|partition|idempotency|row|object|site|host"
    r"|storage|routing|query|react|data)_?key$|(?:status|error|exit|hash|source|byte)_?code$"
)
#: In order of precedence. Each matches the end of a name in snake case.
_PATTERNS_BY_KIND = {
    NameKind.AUTHORIZATION: r"authorization",
    NameKind.COOKIE: r"cookies?",
    NameKind.PASSWORD: (
        r"passw(?:or)?d|pass_?(?:phrase|code)|(?:\b|_)(?:pwd?|pass)|secret|api_?key"
        r"|(?:access|secret|private|account|auth|license|master|signing|encryption|subscription)_?key"
        r"|(?:access|refresh|auth|api|bearer|session|private|security|reset)_?token"
    ),
    NameKind.TOKEN: r"token(?:_hash)?|jwt|bearer|[cx]srf|\b(?:j?sessionid|phpsessid|connect_sid)",
    NameKind.NUMERIC_CODE: (
        r"(?:\b|_)(?:t?otp|pin|cv[vc])(?:_code)?|(?:verification|security|one_time|mfa|2fa|sms)_?code"
    ),
    NameKind.RANDOM: (
        r"(?:\b|_)(?:auth|sig|signature|hmac|session|credentials?|tokens|saml_?response)|_key"
    ),
    NameKind.AMBIGUOUS: r"(?:\b|_)(?:key|code|sid|ticket|session_id)",
}
_SUFFIXES_BY_KIND = {kind: re.compile(f"(?:{end})$") for kind, end in _PATTERNS_BY_KIND.items()}


@functools.lru_cache(maxsize=1024)
def classify_name(name: str) -> NameKind | None:
    """Return the kind of `name`, or None if it does not name a credential."""
    normalized = _QUALIFIER.sub("", _WORD_BOUNDARY.sub("_", name).lower().strip("_"))
    if _PUBLIC_NAME.search(normalized):
        return None
    for kind, suffix in _SUFFIXES_BY_KIND.items():
        if suffix.search(normalized):
            return kind
    return None
