"""Handles the escaped and encoded forms of a secret.

Escape sequences can be combined in too many ways to enumerate, so they are decoded in the text.
An encoding of a whole value cannot be detected in a text, so it is applied to the secret instead.
"""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote

_BYTE_PREFIX = r"(?:%(?:25)?|\\{1,4}x)"
_CONTINUATION = rf"(?:{_BYTE_PREFIX}[89ab][\da-f])"
_ESCAPE = re.compile(
    # One multi-byte UTF-8 character, in a URL or in a Python bytes literal.
    rf"(?P<utf8>{_BYTE_PREFIX}(?:[cd][\da-f]{_CONTINUATION}"
    rf"|e[\da-f]{_CONTINUATION}{{2}}|f[0-4]{_CONTINUATION}{{3}}))"
    r"|\\{1,4}u(?P<surrogate_pair>d[89ab][\da-f]{2}\\{1,4}ud[c-f][\da-f]{2})"
    rf"|{_BYTE_PREFIX}(?P<byte>[\da-f]{{2}})"
    r"|\\{1,4}(?-i:U(?=000)|u)(?P<code_point>(?<=(?-i:U))[\da-f]{8}|[\da-f]{4})"
    r"|&(?:amp;)?(?P<entity>#\d{1,7};|#x[\da-f]{1,6};|[a-z]{2,8};)"
    r"|\\(?P<character>(?-i:[nrt])|[\x22'`/\\])",
    re.IGNORECASE,
)
_BYTE = re.compile(r"(?:%(?:25)?|x)([\da-f]{2})", re.IGNORECASE)
_CONTROL_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}
#: For 0, 1 and 2 preceding bytes: how many leading base64 characters depend on those bytes.
_BASE64_PREFIX_LENGTHS = (0, 2, 3)


def decode_escapes(text: str) -> tuple[str, list[int]]:
    """Return `(decoded, offsets)`: `text` with its escape sequences decoded, and an index map.

    `offsets[i]` is the index in `text` of `decoded[i]`. The last offset is `len(text)`.
    """
    parts: list[str] = []
    offsets: list[int] = []
    position = 0
    for escape in _ESCAPE.finditer(text):
        decoded = _decode_escape(escape)
        parts += text[position : escape.start()], decoded
        offsets += range(position, escape.start())
        offsets += [escape.start()] * len(decoded)
        position = escape.end()
    return "".join(parts) + text[position:], [*offsets, *range(position, len(text) + 1)]


def _decode_escape(escape: re.Match[str]) -> str:
    if escape["utf8"]:
        return bytes.fromhex("".join(_BYTE.findall(escape[0]))).decode(errors="replace")
    if pair := escape["surrogate_pair"]:
        return bytes.fromhex(pair[:4] + pair[-4:]).decode("utf-16-be")
    if hex_digits := escape["byte"] or escape["code_point"]:
        return chr(int(hex_digits, 16))
    if escape["entity"]:
        return html.unescape("&" + escape["entity"])
    return _CONTROL_CHARACTERS.get(escape["character"], escape["character"])


def iter_encodings(secret: str) -> Iterator[str]:
    """Yield `secret` in hexadecimal, and in base64 at each of the three byte alignments.

    Base64 characters that also depend on the neighboring bytes are omitted.
    """
    data = secret.encode(errors="replace")
    yield data.hex()
    for alignment, prefix_length in enumerate(_BASE64_PREFIX_LENGTHS):
        padded = bytes(alignment) + data
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(padded).decode()[prefix_length : len(padded) * 4 // 3]


def iter_escaped_spellings(secret: str) -> Iterator[str]:
    """Yield `secret` as common libraries escape it, for a search that cannot decode its text."""
    data = secret.encode(errors="replace")
    # Python's and JavaScript's functions, for a component and for a whole URL.
    for unescaped_characters in ("", "/", "!*'()", "!*'();/?:@&=+$,#"):
        spelling = quote(data, unescaped_characters)
        yield from (spelling, spelling.replace("%20", "+"), spelling.replace("%", "%25"))
    yield html.escape(secret, quote=False)
    for apostrophe in ("'", "&#x27;", "&#39;", "&#039;", "&apos;"):
        spelling = html.escape(secret).replace("&#x27;", apostrophe)
        yield from (spelling, spelling.replace("&quot;", "&#34;"))
    for ensure_ascii in (False, True):
        spelling = json.dumps(secret, ensure_ascii=ensure_ascii)[1:-1]
        yield from (spelling, spelling.replace("/", "\\/"))
    yield from (repr(secret)[1:-1], ascii(secret)[1:-1], repr(data)[2:-1])
