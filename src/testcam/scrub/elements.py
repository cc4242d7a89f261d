"""Removes a field's value from the HTML and ARIA descriptions that drivers print of an element."""

import re

_TAG_NAME = re.compile(r"<([\w-]+)")
_IDENTIFYING_ATTRIBUTE = re.compile(
    r' (?:id|class|role|type|name|data-testid|aria-label)="[^"<>]{0,80}"'
)
_VALUE_OR_CONTENT = re.compile(r" value=|>")
_EDITABLE_ELEMENT = re.compile(r"<(?:input|textarea)\b|contenteditable")
#: Values are printed unescaped, so only the driver's next words delimit the element's HTML.
_ELEMENT_HTML = re.compile(
    r"(?P<prefix>\b[Ee]lement |receive the click: |^[E \t]{0,20}\d+\) )(?P<html><[\w-].*?)"
    r"(?: aka .*|(?=(?<=>) (?:is not|could not|obscures) )|$)",
    re.MULTILINE,
)
_ARIA_FIELD_ROLE = r"(?:textbox|searchbox|spinbutton|combobox|slider)\b"
_ARIA_FIELD = re.compile(rf"- '?{_ARIA_FIELD_ROLE}")
#: The value of a field that has a placeholder is printed as a child `text` node.
_ARIA_VALUE = re.compile(
    rf"""(- '?(?:{_ARIA_FIELD_ROLE}|text)(?: \\?"[^\n]{{0,300}}?")?"""
    r"(?: \[[^]\n]{0,40}\])*'?: )\S.*"
)


def sanitize_opening_tag(html: str) -> str:
    """Return the opening tag of `html` with only the attributes that identify the element."""
    tag_name = _TAG_NAME.match(html)
    attributes = _IDENTIFYING_ATTRIBUTE.findall(_VALUE_OR_CONTENT.split(html, maxsplit=1)[0])
    return f"<{tag_name[1] if tag_name else 'element'}{''.join(attributes)}>"


def redact_field_values(text: str) -> str:
    if "<" in text:
        text = _ELEMENT_HTML.sub(_remove_field_value, text)
    return _ARIA_VALUE.sub(r"\1***", text) if _ARIA_FIELD.search(text) else text


def _remove_field_value(match: re.Match[str]) -> str:
    html = match["html"]
    if _EDITABLE_ELEMENT.search(html):
        html = sanitize_opening_tag(html)
    return match["prefix"] + html
