"""Headlines for assertions on plain values, in Python, Node and Java."""

import re

from testcam.results.messages.parsed_error import NODE_ASSERTION_CODE, ParsedError
from testcam.results.messages.phrases import (
    describe_first_change,
    format_mismatch,
    join_lines,
    prepend_label,
    to_initial_uppercase,
    truncate_around_difference,
    truncate_text,
)

_RELATIONS = {
    "==": "to equal",
    "!=": "not to equal",
    "not in": "not to be in",
    "in": "to be in",
    "is not": "not to be",
    "is": "to be",
    "<=": "to be at most",
    ">=": "to be at least",
    "<": "to be less than",
    ">": "to be greater than",
}
#: unittest reports the actual relation, which is the negation of the asserted one.
_UNITTEST_RELATIONS = {
    "!=": "to equal",
    "==": "not to equal",
    "not found in": "to be in",
    "unexpectedly found in": "not to be in",
    "is not": "to be",
    "not less than or equal to": "to be at most",
    "not greater than or equal to": "to be at least",
    "not less than": "to be less than",
    "not greater than": "to be greater than",
}
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_LITERAL = re.compile(r"""b?['"]|[-\d[{(<]|(?:True|False|None|true|false|null|undefined)$""")
#: Django's messages for response assertions already include the compared values.
_DJANGO = re.compile(
    r"Couldn't (?:find|retrieve) |Response (?:didn't )?redirect|Found \d+ instances"
)
_CHANGED_LINE = re.compile(r"^- (.*)\n(?:[-?] .*\n|\n)*\+ (.*)", re.MULTILINE)
_JUNIT = re.compile(
    r"(?P<label>[^\n]*?)(?: ==> )?expected:? ?[<[](?P<expected>.*?)[>\]] but (?:was:|found) ?"
    r"[<[](?P<got>.*?)[>\]]$",
    re.DOTALL | re.MULTILINE,
)
_PAIR = re.compile(
    r"^[ \t]*[Ee]xpected ?: *(?P<expected>.*?)\n\s*(?:but was|but|got|Got|Received|Actual) ?: *"
    r"(?P<got>.*?)(?:\n\n|\Z)",
    re.DOTALL | re.MULTILINE,
)


def summarize_pytest_assertion(error: ParsedError) -> str:
    match = re.search(r"^assert (.*)", error.text, re.MULTILINE)
    if not match or error.exception_name not in ("", "AssertionError"):
        return ""
    label, details = error.text[: match.start()], error.text[match.end() :]
    return prepend_label(
        label, _summarize_pytest_expression(match[1], details) or f"Failed: {match[0]}"
    )


def _summarize_pytest_expression(expression: str, details: str) -> str:
    operands = _split_comparison(expression, _RELATIONS)
    value = operands[0] if operands else expression.removeprefix("not ")
    where_clause = re.search(rf"^ \+  where {re.escape(value)} = (.*)", details, re.MULTILINE)
    # Remove object representations, which hold only memory addresses.
    source = truncate_text(re.sub(r"<[^<>]*>(\.|, )?", "", where_clause[1])) if where_clause else ""
    if (
        "..." in expression
        and " == " in expression
        and (difference := _describe_pytest_diff(details))
    ):
        return difference
    if not operands:
        expected_boolean = "false" if expression.startswith("not ") else "true"
        return (
            f"Expected {source} to be {expected_boolean}, got {truncate_text(value)}"
            if source
            else ""
        )
    left, relation, right = operands
    left, right = truncate_around_difference(left, right)
    # The expected operand is unknown, unless the other one is the result of a call.
    if source:
        return f"Expected {source} {relation} {right}, got {left}"
    return f"Expected {left} {relation} {right}"


def _describe_pytest_diff(details: str) -> str:
    """Describe the first difference in `details`, which pytest prints below truncated values."""
    if index := re.search(r"^ +At index (\d+) diff: (.*)", details, re.MULTILINE):
        return f"The values differ at index {index[1]}: {index[2]}"
    if item := re.search(r"^ +Differing items:\n +(.*)", details, re.MULTILINE):
        return f"The values differ: {item[1]}"
    if lines := re.search(r"^  - (.*)\n(?:  \?.*\n)?  \+ (.*)", details, re.MULTILINE):
        return "The values differ: {} != {}".format(
            *truncate_around_difference(f"'{lines[2]}'", f"'{lines[1]}'")
        )
    return ""


def _split_comparison(expression: str, relations: dict[str, str]) -> tuple[str, str, str] | None:
    """Return `(left, description, right)` for the first of `relations` in `expression` that is
    outside strings and brackets.
    """
    depth = 0
    for token in re.finditer(
        rf"{_STRING}| ({'|'.join(relations)}) |[][(){{}}]|<(?=\w)|(?<=\S)>", expression
    ):
        if token[1] and not depth:
            return expression[: token.start()], relations[token[1]], expression[token.end() :]
        if len(token[0]) == 1:
            depth += 1 if token[0] in "([{<" else -1
    return None


def summarize_unittest_assertion(error: ParsedError) -> str:
    line = re.sub(r"^\w+ differ: ", "", error.text.partition("\n")[0])
    if error.exception_name != "AssertionError" or not _LITERAL.match(line.partition(" ")[0]):
        return ""
    statement, _, label = _split_comparison(line, {":": ""}) or (line, "", "")
    if _DJANGO.match(label):
        return label.replace("the following response", "the response")
    if re.fullmatch(r"<[^<>]*>", line) and (tags := _CHANGED_LINE.search(error.text)):
        return "The markup differs: {} != {}".format(*truncate_around_difference(tags[1], tags[2]))
    operands = _split_comparison(statement, _UNITTEST_RELATIONS)
    if not operands or not _LITERAL.match(operands[2]):
        return ""
    # If there is a diff, the custom message follows it.
    if trailing_message := re.search(
        r"^ : (.*)|^Diff is \d+ characters long.* : (.*)", error.text, re.M
    ):
        label = trailing_message[1] or trailing_message[2] or ""
    left, right = truncate_around_difference(operands[0], operands[2])
    return prepend_label(label, f"Expected {left} {operands[1]} {right}")


def summarize_node_assertion(error: ParsedError) -> str:
    if error.exception_name != NODE_ASSERTION_CODE:
        return ""
    first, _, rest = error.text.partition("\n")
    if _LITERAL.match(first) and (operands := _split_comparison(first, {"==": ""})):
        return format_mismatch(operands[2], operands[0])
    label = "" if first.startswith("Expected values to be") else first
    if diff := re.match(r"\+ actual - expected.*\n", rest):
        change = describe_first_change(rest[diff.end() :], "-")
        return change and prepend_label(label, change)
    if operands := _split_comparison(rest.strip().partition("\n")[0], {"!==": ""}):
        return prepend_label(label, format_mismatch(operands[2], operands[0]))
    if first.startswith("The expression evaluated to a falsy"):
        return "Failed: " + rest.strip().partition("\n")[0]
    if pattern := re.match(r"The input did not match the regular expression (.*)\. Input:", first):
        actual = truncate_text(rest.strip().partition("\n")[0])
        return f"Expected {actual} to match {truncate_text(pattern[1])}"
    return ""


def summarize_chai_assertion(error: ParsedError) -> str:
    match = re.match(r"(?:(.*?): )?(expected .* to .*)", error.text)
    if not match:
        return ""
    # Chai truncates long values. The hook appends the full values, or Vitest's diff.
    if re.search(r" to (?:deeply |strictly )?equal ", match[2]) and " not " not in match[2]:
        if pair := _PAIR.search(error.text):
            return prepend_label(match[1] or "", format_mismatch(pair["expected"], pair["got"]))
        if change := describe_first_change(
            error.text.partition("- Expected\n+ Received\n")[2], "-"
        ):
            return prepend_label(match[1] or "", change)
    return prepend_label(
        match[1] or "", to_initial_uppercase(match[2].removesuffix(" // Object.is equality"))
    )


def summarize_junit_assertion(error: ParsedError) -> str:
    match = _JUNIT.match(re.sub(r"^Multiple Failures.*\n\s*[\w.]+: ", "", error.text))
    if not match:
        return ""
    values = [match["expected"], match["got"]]
    if error.exception_name == "ComparisonFailure":
        # Brackets mark where the strings differ.
        values = [re.sub(r"^([^][]*)\[([^][]*)\]([^][]*)$", r"\1\2\3", value) for value in values]
    unquoted_value = re.compile(r"-?[\d.]+|true|false|null|[{[\"].*", re.DOTALL)
    expected, actual = (
        value if unquoted_value.fullmatch(value) else f'"{value}"' for value in values
    )
    return prepend_label(match["label"], format_mismatch(expected, actual))


def summarize_assertj_assertion(error: ParsedError) -> str:
    match = re.match(r"(?:\[(.*)\]\s*)?Expect(?:ing\b|ed size:)", error.text)
    if not match:
        return ""
    text = re.sub(r"(?m)(^ *|:)<(.*?)>(?= but| in:| *$)", r"\1 \2", error.text[match.end(1) + 1 :])
    lines = [line.strip() for line in text.partition("\n\n")[0].strip().splitlines()]
    sentence = " ".join(line if line.endswith(":") else truncate_text(line, 60) for line in lines)
    sentence = re.sub(r"^Expecting(?: actual)?:?", "Expected", sentence).removesuffix(
        " but was not."
    )
    return prepend_label(
        match[1] or "", re.sub(rf"({_STRING})|: +", lambda m: m[1] or " ", sentence)
    )


def summarize_expected_and_actual(error: ParsedError) -> str:
    """Summarise an expected and an actual value, as Hamcrest, AssertJ, RSpec and the Mocha hook
    print them.
    """
    pair = _PAIR.search(error.text)
    if not pair:
        return ""
    expected, actual = join_lines(pair["expected"]), join_lines(pair["got"])
    label = error.text[: pair.start()].strip().partition("\n")[0]
    label = label[1:-1] if re.fullmatch(r"\[.*\]", label) else label
    is_hamcrest = re.search(r"\n\s*but:", pair[0])
    # A negated assertion also labels its operand as expected.
    if not is_hamcrest and re.search(r"\bto not\b|\bnot to\b|unequal|!=|\.not\.", label):
        return ""
    if is_hamcrest:
        expected = re.sub(r"^<(.*)>$", r"\1", expected.removeprefix("is "))
        if not actual.startswith("was "):
            return prepend_label(
                label, f"Expected {truncate_text(expected, 60)}, but {truncate_text(actual, 60)}"
            )
        actual = re.sub(r"^<(.*)>$", r"\1", actual.removeprefix("was "))
    return prepend_label(label, format_mismatch(expected, actual)) if expected != actual else ""
