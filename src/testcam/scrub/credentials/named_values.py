"""Finds credentials by the name before them: `password=…`, `"token": "…"`, `Cookie: …`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from testcam.scrub.credentials.cookie_objects import MIN_COOKIE_LENGTH
from testcam.scrub.credentials.names import KEYWORDS, NameKind, classify_name
from testcam.scrub.credentials.values import UUID, is_message, is_placeholder
from testcam.scrub.entropy import Span, is_high_entropy, is_random_base62

_NAME = re.compile(
    r"(?<![\w.-])(?:(?:api|access|secret|private) (?=key\b)"
    r"|(?:verification|security|one-time|mfa|2fa|sms) (?=code\b))?"
    rf"(?=[\w.-]{{0,80}}?(?:{KEYWORDS}))[\w.-]{{2,100}}(?![\w.-])",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(
    # A cookie object, or an HTML element: `name="csrf" value="…"`.
    r"""(?P<attribute>["'],?\s{1,20}["']?(?:value|content)["']?(?:: ?|=))"""
    r"""|["']?\]?(?:(?P<equals>=(?![=>\s]))|(?P<colon> {0,20}(?:=>|:=|={1,3}|:(?!:))[ \t]{0,20}"""
    r"""(?:\n {0,20}(?=["']))?))"""
    r"|(?P<tag>>)"
    # Consecutive arguments, or a call: `["--token", "…"]`, `setToken("…")`.
    r"""|(?P<argument>["'], ?(?=b?["'])|\((?=["']))"""
    r"|(?P<space> (?:(?:is|was|of|provided|given|used|to (?:be|equal)):? )?)"
)
_OPENING_QUOTE = re.compile(r"""(?:\[ ?)?[bu]?(["'`])""")
_QUOTED_VALUES = {quote: re.compile(rf"(?:[^{quote}\\\n]|\\.)*") for quote in "\"'`"}
#: `&`, `;`, `,` and `?` are part of the value unless another pair follows.
_UNQUOTED_VALUE = re.compile(r"""(?:[^\s&;,?"'`<]|[&;,?](?![\w.%\[\] -]{1,40}[=:]|[\s"']))*""")
_QUERY_VALUE = re.compile(r"""(?:[^\s&#"'`<>]|#(?!/|\w{1,40}=))*""")
_TRAILING_PUNCTUATION = ".,;:)]}>\\"
#: What follows the closing quote of a label, as in `getByLabel('Password:')`.
_AFTER_CLOSING_QUOTE = tuple(" ),;]}>")
#: Only this much of a value is classified, so that overlapping candidates take linear time.
_SAMPLE_LENGTH = 100

#: Source code or a nested structure: a call, an index, an attribute or an opening bracket.
_EXPRESSION = re.compile(
    r"[A-Za-z_]+(?:\.[A-Za-z_]+)*[(\[]|[{\[(]"
    rf"|(?:[A-Za-z_]+\.)+\w{{0,40}}(?i:{KEYWORDS})\w*$|(?:self|this)\."
)
_PLAIN_WORDS = re.compile(r"[^\W\d]+(?:[-:'][^\W\d]+)*[!?]?")
_PATH_OR_URL = re.compile(r"~?\.{0,2}/[\w.-]+(?:/|$)|https?://|[\w./-]+\.[a-z]{1,4}(?::\d|$)")
_QUANTITY = re.compile(r"[\d.]+[a-z]{1,3}|[\d.:TZ+-]+")
_TOKEN = re.compile(r"[\w.~+/=%:|!$*…-]+")
#: A hash, a UUID, or a number, with any lower-case prefix.
_IDENTIFIER = re.compile(rf"(?:[a-z\d]+[_:-])*(?:[\dA-Fa-f]+|{UUID.pattern})")
_NUMERIC_CODE = re.compile(r"\d{3,8}")
_MIN_TOKEN_LENGTH = 6
_MIN_PROSE_PASSWORD_LENGTH = 7
_MIN_RANDOM_LENGTH = 16

_AUTHORIZATION_VALUE = re.compile(
    r"""(?:\[ ?)?b?["'`]?(?:(?:Digest|OAuth|AWS4-HMAC-SHA256|Hawk|Token(?= token=)) """
    r"""(?P<parameters>\w+=[^\n']+)"""
    r"|(?:(?P<scheme>(?i:Bearer|Basic|Token|Negotiate|NTLM|Bot|Api-?Key)) +|[A-Za-z-]{2,20} )?"
    r"""(?P<credential>[^\s"'`,;<\\]+))"""
)
#: `user:password` in base64, outside a header.
_BASIC_CREDENTIAL = re.compile(r"\bBasic ([A-Za-z\d+/]{12,}=*)")
_COOKIE_PAIR = re.compile(
    # The flags of the previous cookie, and then a separator or the start of a list of headers.
    r"""(?:; ?(?i:HttpOnly|Secure|Partitioned)){0,3}(?:; ?|(?:["']?,\s{1,20}|\[\s{0,20})?(?:b?["'])?)"""
    r"(?P<name>[\w.$%\[\]-]{1,100})="
    r"""(?P<value>\w{3}, [\w :-]{1,30} GMT|"[^\s";,]+"|[^\s;"']*)"""
)
_COOKIE_ATTRIBUTES = {"domain", "path", "expires", "max-age", "samesite", "priority"}
#: pytest explains an operand with the expression after the value: `where '…' = user.token`.
_EXPLAINED_OPERAND = re.compile(
    r"\b(?:where|and) +b?'(?P<value>[^\s']+)' = (?P<source>[^\n]{1,400})"
)
_LAST_NAME = re.compile(r"(?<![\w-])([\w-]+)(?:'?\)|\(\))?$")


class _Syntax(Enum):
    """How a value is attached to its name."""

    #: `?name=value`
    QUERY = auto()
    #: `name=value`, `--name value`, `<name>value`, or `name: value` on a line of its own.
    ASSIGNMENT = auto()
    #: `name: "value"` or `name = "value"`
    QUOTED = auto()
    #: `name: value` inside a line, where the value may be the start of a sentence.
    LABEL = auto()
    #: `name "value"`
    QUOTED_PROSE = auto()
    #: `name value`, or `"name", "value"`, which may be two items of a list.
    PROSE = auto()


_EXPLICIT = (_Syntax.QUERY, _Syntax.ASSIGNMENT, _Syntax.QUOTED)
_IN_PROSE = (_Syntax.PROSE, _Syntax.QUOTED_PROSE)


@dataclass(frozen=True)
class _Candidate:
    name: str
    syntax: _Syntax
    value_start: int
    #: Matches the value at `value_start`.
    value_pattern: re.Pattern[str]
    is_quoted: bool = False

    def read_value(self, text: str, max_length: int) -> str:
        match = self.value_pattern.match(text, self.value_start, self.value_start + max_length)
        value = match[0] if match else ""
        return value if self.is_quoted else value.rstrip(_TRAILING_PUNCTUATION)


def iter_named_value_spans(text: str) -> Iterator[Span]:
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        kind = classify_name(name[0])
        if kind and (separator := _SEPARATOR.match(text, position)):
            for span in _iter_value_spans(text, name, kind, separator):
                position = span[1]
                yield span
    for match in _BASIC_CREDENTIAL.finditer(text):
        if is_random_base62(match[1]):
            yield match.span(1)
    yield from _iter_explained_operand_spans(text)


def _iter_explained_operand_spans(text: str) -> Iterator[Span]:
    for match in _EXPLAINED_OPERAND.finditer(text):
        name = _LAST_NAME.search(match["source"])
        kind = classify_name(name[1]) if name else None
        if kind not in (None, NameKind.AMBIGUOUS) and _is_random_token(match["value"]):
            yield match.span("value")


def _iter_value_spans(
    text: str, name: re.Match[str], kind: NameKind, separator: re.Match[str]
) -> Iterator[Span]:
    """Yield the credentials in the value that follows `name` and `separator`."""
    if kind is NameKind.AUTHORIZATION:
        if not separator["space"]:
            yield from _iter_authorization_spans(text, separator.end())
        return
    if kind is NameKind.COOKIE and _COOKIE_PAIR.match(text, separator.end()):
        yield from _iter_cookie_spans(text, separator.end())
        return
    candidate = _parse_candidate(text, name, separator)
    if candidate and _is_credential(candidate.read_value(text, _SAMPLE_LENGTH), kind, candidate):
        start = candidate.value_start
        yield start, start + len(candidate.read_value(text, len(text)))


def _parse_candidate(text: str, name: re.Match[str], separator: re.Match[str]) -> _Candidate | None:
    start, previous_character = separator.end(), text[name.start() - 1 : name.start()]
    if separator["tag"] and previous_character not in ("<", ":"):
        return None
    is_option = name[0].startswith("--")
    is_prose = (separator["space"] or separator["argument"]) and not is_option
    if quote := _OPENING_QUOTE.match(text, start):
        if text.startswith(_AFTER_CLOSING_QUOTE, quote.end()):
            return None
        syntax = _Syntax.QUOTED
        if is_prose:
            syntax = _Syntax.QUOTED_PROSE if separator["space"] else _Syntax.PROSE
        return _Candidate(name[0], syntax, quote.end(), _QUOTED_VALUES[quote[1]], is_quoted=True)
    if separator["equals"] and previous_character in ("?", "&", "#"):
        return _Candidate(name[0], _Syntax.QUERY, start, _QUERY_VALUE)
    if is_option and text.startswith("-", start):
        return None
    # After a slash, the name ends a path, and the colon introduces an error about that path.
    if is_prose or (separator["colon"] and previous_character == "/"):
        syntax = _Syntax.PROSE
    elif separator["colon"] and not _is_whole_line(text, name.start(), start):
        syntax = _Syntax.LABEL
    else:
        syntax = _Syntax.ASSIGNMENT
    return _Candidate(name[0], syntax, start, _UNQUOTED_VALUE)


def _is_whole_line(text: str, name_start: int, value_start: int) -> bool:
    """Return whether a line holds only the name and a one-word value, as in YAML or a header."""
    before = text[max(0, name_start - _SAMPLE_LENGTH) : name_start].rpartition("\n")[2]
    after = text[value_start : value_start + _SAMPLE_LENGTH].partition("\n")[0]
    return not before.strip(" \tE>+-") and len(after.split()) == 1


def _is_credential(value: str, kind: NameKind, candidate: _Candidate) -> bool:
    if is_placeholder(value) or is_message(value):
        return False
    # `PWD` and `SSL_KEY` hold paths, but a password may look like one.
    is_assigned_password = "passw" in candidate.name.lower() and candidate.syntax in _EXPLICIT
    if _PATH_OR_URL.match(value) and not (is_assigned_password or is_random_base62(value)):
        return False
    if not candidate.is_quoted and candidate.syntax is not _Syntax.QUERY:
        if _EXPRESSION.match(value) and not is_random_base62(value):
            return False
        # A keyword argument that passes a variable of the same name.
        if value.lower() == candidate.name.lower().rpartition(".")[2]:
            return False
    match kind:
        case NameKind.PASSWORD:
            return _is_password(value, candidate)
        case NameKind.TOKEN:
            return _is_token(value, candidate.syntax)
        case NameKind.NUMERIC_CODE:
            is_too_short = candidate.syntax in _IN_PROSE and len(value) < _MIN_TOKEN_LENGTH
            return not is_too_short and bool(_NUMERIC_CODE.fullmatch(value))
        case NameKind.RANDOM if candidate.syntax in _EXPLICIT:
            return _is_random_token(value)
        case _ if candidate.syntax is _Syntax.QUERY:
            return _is_random_token(value)
        case _:
            return _is_random_token(value) and not _IDENTIFIER.fullmatch(value)


def _is_password(value: str, candidate: _Candidate) -> bool:
    syntax, name = candidate.syntax, candidate.name.lower()
    # Test runners print `PASS: name` and `pass=12`.
    if name == "pass" and syntax not in (_Syntax.QUERY, _Syntax.QUOTED):
        return syntax is _Syntax.ASSIGNMENT and candidate.name.islower() and not value.isdigit()
    if syntax is _Syntax.LABEL:
        is_word = _PLAIN_WORDS.fullmatch(value) and not is_high_entropy(value)
        return len(value) >= _MIN_TOKEN_LENGTH and not is_word
    if syntax in _EXPLICIT:
        return True
    if "pass" not in name:
        return _is_random_token(value)
    if syntax is _Syntax.QUOTED_PROSE:
        return len(value) >= _MIN_TOKEN_LENGTH and " " not in value
    return (
        len(value) >= _MIN_PROSE_PASSWORD_LENGTH
        and not any(character in value for character in " /")
        and not _QUANTITY.fullmatch(value)
        and (any(map(str.isdigit, value)) or is_random_base62(value))
    )


def _is_token(value: str, syntax: _Syntax) -> bool:
    if syntax in _IN_PROSE:
        return _is_random_token(value)
    if len(value) < _MIN_TOKEN_LENGTH or not _TOKEN.fullmatch(value):
        return False
    if syntax is _Syntax.QUERY or any(map(str.isdigit, value)) or is_high_entropy(value):
        return True
    # A parser's tokens are single words or constants.
    return syntax is not _Syntax.LABEL and not value.isalpha() and not value.isupper()


def _is_random_token(value: str) -> bool:
    if len(value) < _MIN_RANDOM_LENGTH or not _TOKEN.fullmatch(value):
        return False
    if is_random_base62(value) or UUID.fullmatch(value):
        return True
    return any(map(str.isdigit, value)) and is_high_entropy(value)


def _iter_authorization_spans(text: str, start: int) -> Iterator[Span]:
    """Yield the credential of the Authorization value at `start`. Its scheme stays readable."""
    sample = _AUTHORIZATION_VALUE.match(text, start, start + _SAMPLE_LENGTH)
    if not sample:
        return
    if credential := (sample["credential"] or "").rstrip(_TRAILING_PUNCTUATION):
        if is_placeholder(credential) or is_message(credential):
            return
        if not (sample["scheme"] or _is_token(credential, _Syntax.LABEL)):
            return
    match = _AUTHORIZATION_VALUE.match(text, start) or sample
    group = "parameters" if match["parameters"] else "credential"
    if value := match[group].rstrip(_TRAILING_PUNCTUATION):
        yield match.start(group), match.start(group) + len(value)


def _iter_cookie_spans(text: str, position: int) -> Iterator[Span]:
    """Yield the values in the list of cookies at `position`."""
    while pair := _COOKIE_PAIR.match(text, position):
        position, value = pair.end(), pair["value"].rstrip(_TRAILING_PUNCTUATION)
        if pair["name"].lower() in _COOKIE_ATTRIBUTES or is_placeholder(value):
            continue
        if len(value) >= MIN_COOKIE_LENGTH or classify_name(pair["name"]):
            yield pair.start("value"), pair.start("value") + len(value)
