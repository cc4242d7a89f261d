"""Captions for the steps that Playwright and Robot Framework report.

A step's title can contain typed text, so a caption is rebuilt from known verbs. A Robot keyword is
reported by the name in its definition, which contains no argument values.
"""

import re
from dataclasses import dataclass

from testcam.results.messages.locators import describe_locator
from testcam.results.messages.phrases import get_url_path, split_identifier, truncate_text

#: Keyed by a step's title or method, in lower case with no spaces.
_ELEMENT_ACTIONS = {
    "click": "Click",
    "dblclick": "Double-click",
    "doubleclick": "Double-click",
    "tap": "Tap",
    "hover": "Hover over",
    "focus": "Focus",
    "check": "Check",
    "uncheck": "Uncheck",
    "setchecked": "Set",
    "fill": "Fill",
    "clear": "Clear",
    "type": "Type in",
    "presssequentially": "Type in",
    "insert": "Type in",
    "inserttext": "Type in",
    "selectoption": "Choose in",
    "selecttext": "Select the text of",
    "setinputfiles": "Choose files for",
    "dragto": "Drag",
    "draganddrop": "Drag",
    "scrollintoview": "Scroll to",
    "scrollintoviewifneeded": "Scroll to",
    "waitfor": "Wait for",
    "waitforselector": "Wait for",
}
_WITHOUT_ELEMENT = {"Type in": "Type", "Fill": "Fill a field", "Click": "Click", "Tap": "Tap"}
_PAGE_ACTIONS = {
    "reload": "Reload",
    "goback": "Go back",
    "goforward": "Go forward",
    "wheel": "Scroll",
    "mousewheel": "Scroll",
    "bringtofront": "Switch page",
    "acceptdialog": "Accept the dialog",
    "accept": "Accept the dialog",
    "dismissdialog": "Dismiss the dialog",
    "dismiss": "Dismiss the dialog",
}
_NAVIGATIONS = {"goto", "navigate", "navigateto"}
_NAMED_KEY = re.compile(
    r"(?:(?:Control|ControlOrMeta|Shift|Alt|Meta)\+)*"
    r"(?:Enter|Tab|Escape|Backspace|Delete|Home|End|Page(?:Up|Down)|Arrow(?:Up|Down|Left|Right)|F\d\d?)"
)
_ELEMENT_MATCHER = re.compile(
    r"toBe(?:Attached|Checked|Disabled|Editable|Empty|Enabled|Focused|Hidden|InViewport|Visible)"
    r"|toContain(?:Text|Class)|toMatchAriaSnapshot"
    r"|toHave(?:Accessible[A-Za-z]+|Attribute|Class|Count|CSS|Id|JSProperty|Role|Text|Values?)"
)
_PAGE_MATCHERS = {"toHaveTitle", "toHaveURL"}
_ASSERTION = re.compile(r'(?:Expect "|expect\.|)((?:(?:soft|poll|not)[ .])*)(to[A-Z]\w+)(?:["(]|$)')
_LOCATOR = r"(?:getBy\w+|locator|frameLocator)\("
#: Greedy, since the locator comes after the typed text, which may look like one.
_TITLE = re.compile(rf'([A-Z][a-z]*(?: [a-z]+)*?)(?: "(.*)")?(?: ({_LOCATOR}.*\)))?', re.DOTALL)
_METHOD_FIRST = re.compile(
    r"(?:page|frame|locator|elementHandle|keyboard|mouse|touchscreen|dialog)\.(\w+)(?:\((.*)\))?",
    re.DOTALL,
)
#: Lazy, since here the typed text comes after the locator.
_METHOD_LAST = re.compile(
    rf"\w+\.({_LOCATOR}.*?\))\.(?!{_LOCATOR}|(?:first|last|nth|filter|or|and|contentFrame)\()"
    r"(\w+)(?:\((.*)\))?",
    re.DOTALL,
)
_TYPING_METHODS = {"type", "pressSequentially", "press"}


@dataclass(frozen=True)
class _Call:
    verb: str
    #: A locator or a URL.
    target: str
    value: str = ""


def format_step_title(category: str, title: str, subtitle: str | None = "") -> str:
    """Return the caption for a step, or "" if the step is not shown."""
    if category == "expect":
        return _format_assertion_title(title, subtitle or "")
    if category == "keyword":
        return f"{title} {truncate_text(subtitle or '')}".strip()
    call = _parse_call(title) if category == "pw:api" else None
    if call is None:
        return ""
    verb, target = call.verb.replace(" ", "").lower(), subtitle or call.target
    if verb in _NAVIGATIONS:
        url = target or call.value
        return "" if url == "about:blank" else f"Go to {get_url_path(url) if url else 'a page'}"
    if verb == "press":
        key = call.value if _NAMED_KEY.fullmatch(call.value) else "a key"
        return f"Press {key} in {describe_locator(target)}" if target else f"Press {key}"
    if action := _ELEMENT_ACTIONS.get(verb):
        return (
            f"{action} {describe_locator(target)}"
            if target
            else _WITHOUT_ELEMENT.get(action, f"{action} an element")
        )
    return _PAGE_ACTIONS.get(verb, "")


def _parse_call(title: str) -> _Call | None:
    if match := _METHOD_LAST.fullmatch(title):
        return _Call(match[2], match[1], match[3] or "")
    if match := _METHOD_FIRST.fullmatch(title):
        owner, method, arguments = title.partition(".")[0], match[1], match[2] or ""
        if (
            re.fullmatch(rf"{_LOCATOR}.*\)", arguments)
            and owner == "locator"
            and method not in _TYPING_METHODS
        ):
            return _Call(method, arguments)
        # For a locator's `fill`, some versions report the selector, and others the typed text.
        if owner not in ("page", "frame", "locator") or (owner, method) == ("locator", "fill"):
            return _Call(method, "", arguments)
        if method in _TYPING_METHODS:
            selector, separator, value = arguments.partition(", ")
            return _Call(method, selector if separator else "", value)
        return _Call(method, arguments)
    if match := _TITLE.fullmatch(title):
        return _Call(match[1], match[3] or "", match[2] or "")
    return None


def _format_assertion_title(title: str, locator: str) -> str:
    assertion = _ASSERTION.match(title)
    if not assertion:
        # The title is a custom message, which may contain any value.
        return f"Verify {describe_locator(locator)}" if locator else ""
    if not locator and (in_title := re.search(rf'" ({_LOCATOR}.*\))$', title)):
        locator = in_title[1]
    negation = "not " if "not" in assertion[1] else ""
    if assertion[2] in _PAGE_MATCHERS:
        return f"Expect the page {negation}{split_identifier(assertion[2])}"
    if assertion[2] == "toHaveScreenshot":
        return f"Expect {describe_locator(locator) or 'the page'} {negation}to match a screenshot"
    if _ELEMENT_MATCHER.fullmatch(assertion[2]):
        return f"Expect {describe_locator(locator) or 'an element'} {negation}{split_identifier(assertion[2])}"
    return ""
