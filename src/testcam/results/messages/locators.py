"""Describes a Playwright locator in English, from its Node, Python or internal selector syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from testcam.results.messages.phrases import truncate_text

_MAX_LOCATOR_LENGTH = 1000
_MAX_NAME_LENGTH = 40
_MAX_NESTING = 4
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
_PATTERN = r"/(?:\\.|[^/\\])+/[a-z]*"
_TEXT = rf"(?:re\.compile\(r?)?(?:{_STRING})|{_PATTERN}"
_TOKEN = re.compile(rf"{_STRING}|{_PATTERN}|[()]")
_CALL = re.compile(r"\.?(\w+)")
_START = re.compile(r"(?:get_?[bB]y\w+|locator|frame_?[lL]ocator)\(")
_OPTION = re.compile(rf"(?:(\w+)\s*[:=]\s*)?({_TEXT})")
_ENGINE = re.compile(r"(?:internal:)?([\w-]+)=(.*)", re.DOTALL)
_ROLES = {"listitem": "list item", "img": "image", "menuitem": "menu item"}
_NAME_METHODS = {"label", "placeholder", "alttext", "title", "attr"}
_ORDINALS = {"0": "first", "1": "second", "2": "third", "-1": "last"}


@dataclass
class _ChainLink:
    """One locator of a chain, such as a row. The next one is resolved inside it."""

    kind: str
    noun: str = ""
    name: str = ""
    ordinal: str = ""
    details: list[str] = field(default_factory=list)

    def to_text(self, should_quote: bool) -> str:
        name = self.name
        if name and not name.startswith("/") and (should_quote or self.kind == "text"):
            name = f'"{name}"'
        noun = "element" if should_quote and self.kind == "testid" else self.noun
        article = "the" if self.ordinal or (self.kind == "role" and not name) else ""
        return " ".join(filter(None, (article, self.ordinal, noun, name, *self.details)))


def describe_locator(locator: str) -> str:
    """Describe `locator` for a caption, such as `button Assign`."""
    return _describe_chain(locator, should_quote=False)


def describe_locator_quoted(locator: str) -> str:
    """Describe `locator` for a sentence, with its name quoted: `button "Assign"`."""
    return _describe_chain(locator, should_quote=True)


def _describe_chain(locator: str, should_quote: bool, depth: int = 0) -> str:
    locator = locator.strip()[:_MAX_LOCATOR_LENGTH].removeprefix("page.")
    links: list[_ChainLink] = []
    for method, arguments in (
        _iter_calls(locator) if _START.match(locator) else _iter_selector_calls(locator)
    ):
        # Exclude the options of a nested locator.
        own_arguments = _START.split(arguments, maxsplit=1)[0]
        option_matches = _OPTION.findall(own_arguments)[::-1]
        options = {
            key.replace("_", "").lower(): _parse_text_literal(literal)
            for key, literal in option_matches
        }
        first_argument = options.get("", "")
        if method == "role":
            links.append(
                _ChainLink(
                    method, _ROLES.get(first_argument, first_argument), options.get("name", "")
                )
            )
        elif method in _NAME_METHODS or method in ("text", "testid"):
            links.append(_ChainLink(method, name=first_argument))
        elif method in ("locator", "framelocator", "css"):
            nested = _START.match(arguments) and depth < _MAX_NESTING
            noun = _describe_chain(arguments, should_quote, depth + 1) if nested else first_argument
            links.append(_ChainLink("css", noun))
        if not links:
            continue
        if method in ("framelocator", "contentframe", "control"):
            links[-1].noun = f"frame {links[-1].noun}".strip()
        elif method in ("first", "last"):
            links[-1].ordinal = method
        elif method == "nth" and arguments in _ORDINALS:
            links[-1].ordinal = _ORDINALS[arguments]
        elif method == "nth" and arguments.isdecimal():
            links[-1].details.append(f"number {int(arguments) + 1}")
        elif method in ("or", "and") and depth < _MAX_NESTING:
            links[-1].details.append(
                f"{method} {_describe_chain(arguments, should_quote, depth + 1)}"
            )
        for key, preposition in (("hastext", "with"), ("hasnottext", "without")):
            if text := options.get(key):
                links[-1].details.append(
                    f"{preposition} {_ChainLink('text', name=text).to_text(should_quote)}"
                )
        if (
            has_option := re.search(r"\bhas(_?[nN]ot)?[:=] ?$", own_arguments)
        ) and depth < _MAX_NESTING:
            inner = _describe_chain(arguments[len(own_arguments) :], should_quote, depth + 1)
            links[-1].details.append(f"{'without' if has_option[1] else 'with'} {inner}")
    return truncate_text(" in ".join(link.to_text(should_quote) for link in links[:-3:-1]), 70)


def _iter_calls(chain: str) -> Iterator[tuple[str, str]]:
    """Yield `(method, arguments)` for each call in `chain`, with the same method name for Node and
    Python.
    """
    index = 0
    while call := _CALL.match(chain, index):
        index = end = call.end()
        if chain.startswith("(", index):
            end = _find_closing_parenthesis(chain, index)
        yield call[1].replace("_", "").lower().removeprefix("getby"), chain[index + 1 : end]
        index = end + 1 if end > index else index


def _find_closing_parenthesis(chain: str, opening_index: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(chain, opening_index):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return token.start()
    return len(chain)


def _iter_selector_calls(selector: str) -> Iterator[tuple[str, str]]:
    """Like `_iter_calls`, for a `selector` such as `#list >> internal:role=button[name="Save"i]`."""
    for step in filter(None, selector.split(" >> ")):
        engine = _ENGINE.fullmatch(step)
        method, body = (engine[1], engine[2]) if engine else ("css", step)
        if method == "role":
            role, _, options = body.partition("[")
            yield method, f"{role!r} {options}"
        elif method in ("attr", "testid"):
            yield method, body.partition("=")[2]
        elif method in ("has-text", "has-not-text"):
            yield "filter", f"{method.replace('-', '')}={body}"
        elif method in ("label", "text"):
            yield method, body if _OPTION.match(body) else repr(body)
        elif method in ("nth", "control"):
            yield method, body
        elif not step.startswith("internal:") and method != "visible":
            yield "css", repr(step)


def _parse_text_literal(literal: str) -> str:
    if literal.startswith("/"):
        return truncate_text(literal, _MAX_NAME_LENGTH)
    if literal.startswith("re.compile("):
        return truncate_text(
            f"/{literal.removeprefix('re.compile(').lstrip('r')[1:-1]}/", _MAX_NAME_LENGTH
        )
    text = re.sub(r"\\(.)", lambda match: " " if match[1] in "nt" else match[1], literal[1:-1])
    # A selector can contain a field's typed value.
    return truncate_text(re.sub(r"\[value[*^$~|]?=[^]]*\]", "[value]", text), _MAX_NAME_LENGTH)
