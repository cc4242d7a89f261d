"""Finds credentials in the userinfo, the path and the unnamed parameters of a URL.

A parameter with a name such as `token` is found by `named_values`.
"""

import re
from collections.abc import Iterator

from testcam.scrub.credentials.values import UUID, is_placeholder
from testcam.scrub.entropy import Span, is_high_entropy, is_random_base62

_USERINFO = re.compile(
    r"""://(?P<username>[^\s/:@"'<>\[?#]{0,200}(?:@[\w.-]{1,60})?)"""
    # Unescaped passwords contain `@`, `#` and `/`, so what follows the colon must not be a port.
    r"""(?::(?!\d{1,5}[/?#,]|/)(?P<password>[^\s/"]{1,256}|[\w+=/]{1,100}[\w+=]))?@(?=[\w\[$/-])"""
)
#: Other notations for a user and a password. The only group that matches is the password.
_USER_AND_PASSWORD = re.compile(
    # The data source names of Go's MySQL driver and of Oracle's.
    r":([^\s:]{1,100})@(?:tcp|unix)\(|:thin:\w{1,100}/([^\s@]{1,100})@"
    # Command lines.
    r"""|\bcurl [^\n]{0,300}?(?<= )(?:-u|--user)[ =]?["']?[^\s:]{0,100}:([^\s"']+)"""
    r"""|\b(?:mysql\w{0,10} [^\n]{0,100}?(?<= )-p|sshpass -p ?)["']?([^\s"']+)"""
    # The `auth` argument of Python's HTTP clients.
    r"""|\bauth ?= ?\w{0,20}\(["'][^\s"']{0,100}["'], ?["']([^\s"']+)"""
)
_PATH = re.compile(r"(?:/[\w.~%=+:@-]+)+")
_SEGMENT = re.compile(r"[^/]+")
#: A route with one of these words takes a token, which may be a UUID.
_TOKEN_ROUTE = re.compile(
    r"(?!test)(?:[a-z]{1,12}[_-]){0,2}(?:reset|recover|recovery|forgot|verify|verification|confirm"
    r"|confirmation|activate|activation|magic|unlock|unsubscribe|accept|invite|token|secret|otp"
    r"|(?:set|new|change)[_-]?password|password[_-]?resets?)"
    r"(?:(?:[_-]|(?-i:(?=[A-Z])))[a-z]{1,12}|password|email|link){0,2}",
    re.IGNORECASE,
)
#: After one of these, a UUID is more probably the id of a resource.
_AMBIGUOUS_ROUTE = re.compile(
    r"(?:invitations?|invites|tokens|passwords?|(?:log|sign)[_-]?in|auth|sso|callback|join"
    r"|shared?|(?:web)?hooks?|(?:api[_-]?)?key)",
    re.IGNORECASE,
)
#: What may separate a route from its token: a user's id, as in Django's `/reset/MQ/TOKEN`.
_ROUTE_ARGUMENT = re.compile(r"\d+|[MNO][\w-]{1,10}|[^@]+@[^@]+")
_FILE_NAME = re.compile(r"\.[A-Za-z][A-Za-z\d]{0,5}(?::\d+)*$")
_SLACK_WEBHOOK = re.compile(r"hooks\.slack\.com/\w+/(?:[A-Z\d]+/){2,3}([A-Za-z\d]{16,})")
_PARAMETER = re.compile(r"[?&#](?:(?P<name>[\w.-]{1,40})=)?(?P<value>[\w-]{32,})(?![\w/=-])")
_ROUTE_PARAMETER = re.compile(r"/?[?&#](?:(?P<name>[\w.-]{1,40})=)?(?P<value>[\w-]+)")
_PUBLIC_PARAMETER = re.compile(r"id$|cursor|after|before|page|next|hash|challenge", re.IGNORECASE)
_MIN_TOKEN_LENGTH = 12
_MIN_USERNAME_TOKEN_LENGTH = 20
#: Without context, shorter random strings are usually ids: Firebase's have 28 characters.
_MIN_UNNAMED_TOKEN_LENGTH = 32


def iter_url_spans(text: str) -> Iterator[Span]:
    if "@" in text:
        yield from _iter_userinfo_spans(text)
    for match in _USER_AND_PASSWORD.finditer(text):
        group = match.lastindex or 0
        if not is_placeholder(match[group]):
            yield match.span(group)
    for path in _PATH.finditer(text):
        yield from _iter_path_spans(text, *path.span())
    yield from (match.span(1) for match in _SLACK_WEBHOOK.finditer(text))
    for match in _PARAMETER.finditer(text):
        if is_random_base62(match["value"]) and not _PUBLIC_PARAMETER.search(match["name"] or ""):
            yield match.span("value")


def _iter_userinfo_spans(text: str) -> Iterator[Span]:
    for match in _USERINFO.finditer(text):
        if match["password"] and not is_placeholder(match["password"]):
            yield match.span("password")
        if len(match["username"]) >= _MIN_USERNAME_TOKEN_LENGTH and is_high_entropy(
            match["username"]
        ):
            yield match.span("username")


def _iter_path_spans(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the segments of the path `text[start:end]` that are tokens."""
    route = ""
    # A longer run of segments that starts inside a word is base64 data, not a path.
    has_host_or_root = start == 0 or not text[start - 1].isalnum() or "." in text[start:end]
    for match in _SEGMENT.finditer(text, start, end):
        segment = match[0].rstrip(".:")
        if len(segment) >= _MIN_TOKEN_LENGTH and _is_path_token(segment, route, has_host_or_root):
            yield match.start(), match.start() + len(segment)
        if not _is_route_argument(segment):
            route = segment
    if _TOKEN_ROUTE.fullmatch(route):
        while parameter := _ROUTE_PARAMETER.match(text, end):
            end, value = parameter.end(), parameter["value"]
            is_public = _PUBLIC_PARAMETER.search(parameter["name"] or "")
            if len(value) >= _MIN_TOKEN_LENGTH and not is_public and is_high_entropy(value):
                yield parameter.span("value")


def _is_route_argument(segment: str) -> bool:
    """Return whether `segment` is an id, in any encoding, and not the name of a route."""
    if _ROUTE_ARGUMENT.fullmatch(segment) or UUID.fullmatch(segment):
        return True
    is_route = _TOKEN_ROUTE.fullmatch(segment) or _AMBIGUOUS_ROUTE.fullmatch(segment)
    return not is_route and is_high_entropy(segment)


def _is_path_token(segment: str, route: str, is_absolute: bool) -> bool:
    """Return whether `segment`, which follows the segment `route`, is a token."""
    if _FILE_NAME.search(segment) or segment.isdigit():
        return False
    if _TOKEN_ROUTE.fullmatch(route):
        return bool(UUID.fullmatch(segment)) or is_high_entropy(segment)
    if _AMBIGUOUS_ROUTE.fullmatch(route):
        return not UUID.fullmatch(segment) and is_high_entropy(segment)
    return (
        is_absolute
        and len(segment) >= _MIN_UNNAMED_TOKEN_LENGTH
        and segment.replace("-", "").replace("_", "").isalnum()
        and is_random_base62(segment)
    )
