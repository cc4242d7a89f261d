import json
import random
from pathlib import Path

import pytest

from testcam.results.messages import describe_locator, format_step_title


@pytest.mark.parametrize(
    ("expected_description", "locators"),
    [
        (
            "button Assign",
            [
                "getByRole('button', { name: 'Assign' })",
                'get_by_role("button", name="Assign", exact=True)',
                'internal:role=button[name="Assign"i]',
            ],
        ),
        ("the status", ["getByRole('status')", 'get_by_role("status")', "internal:role=status"]),
        (
            "Email",
            ["getByLabel('Email')", 'get_by_placeholder("Email")', 'internal:label="Email"i'],
        ),
        ('"It\'s (new)"', [r"getByText('It\'s (new)')", "text=It's (new)"]),
        (
            "link /a\\)/",
            [
                r"getByRole('link', { name: /a\)/ })",
                r'get_by_role("link", name=re.compile(r"a\)"))',
            ],
        ),
        (
            'Qty in the second li with "Tea"',
            [
                "locator('ul').locator('li').filter({ hasText: 'Tea' }).nth(1).getByTestId('Qty')",
                'locator("li", has_text="Tea").nth(1).get_by_test_id("Qty")',
                'li >> internal:has-text="Tea"i >> nth=1 >> internal:testid=[data-testid="Qty"s]',
            ],
        ),
        ("#a or #b", ["locator('#a').or(locator('#b'))", 'locator("#a").or_(locator("#b"))']),
        (
            "a in frame #f",
            ["frameLocator('#f').locator('a')", 'locator("#f").content_frame.locator("a")'],
        ),
        (
            'li with "x" without "y"',
            ["locator('li').filter({ has: getByText('x').filter({ hasNotText: 'y' }) })"],
        ),
        ("input[value]", ["locator('input[value=\"walnut\"]')"]),
        ("", [""]),
    ],
)
def test_locator_has_the_same_description_in_every_syntax(expected_description, locators):
    assert {describe_locator(locator) for locator in locators} == {expected_description}


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("fixtures/steps/*")), ids=lambda path: path.stem
)
def test_steps_of_each_playwright_version_get_captions_without_typed_values(path):
    captions = {format_step_title(*step) for step in json.loads(path.read_text())}
    assert {
        "Go to /tickets",
        "Click button Save",
        "Fill #pw",
        "Type in Phone",
        "Choose in Size",
    } < captions
    forbidden_substrings = ("walnut", "key=", "aunch", "ontext", "lose", "valuate", "assigned")
    assert [
        caption
        for caption in captions
        if any(substring in caption for substring in forbidden_substrings)
    ] == []


@pytest.mark.parametrize(
    ("category", "title", "subtitle", "expected_caption"),
    [
        ("pw:api", "locator.fill(getByLabel('Email'))", "", "Fill Email"),
        ("pw:api", "Navigate", "app:3000/cart?id=1#top", "Go to /cart"),
        ("pw:api", "Navigate", "/cart?id=1", "Go to /cart"),
        ("pw:api", "Navigate", "shop.test", "Go to /"),
        ("pw:api", "page.goto(https://me:walnut@shop.test/a.html)", "", "Go to /a.html"),
        ("pw:api", "page.goto(data:text/html,walnut)", None, "Go to a page"),
        ("pw:api", "Navigate", "about:blank", ""),
        ("pw:api", 'Press "Shift+Tab"', "getByLabel('Email')", "Press Shift+Tab in Email"),
        ("pw:api", 'Press "Shift+W"', "", "Press a key"),
        ("pw:api", "keyboard.press(KeyW)", "", "Press a key"),
        ("pw:api", "locator.press(#a, Enter)", "", "Press Enter in #a"),
        ("pw:api", "Query count", "locator('li')", ""),
        ("pw:api", "Reload", "", "Reload"),
        (
            "expect",
            'Expect "soft not toHaveText"',
            "getByRole('status')",
            "Expect the status not to have text",
        ),
        ("expect", "Expect \"toBeVisible\" locator('#a')", "", "Expect #a to be visible"),
        ("expect", "the total is 13", "locator('#a')", "Verify #a"),
        ("hook", "Click", "locator('#a')", ""),
    ],
)
def test_step_title_is_formatted_as_a_caption(category, title, subtitle, expected_caption):
    assert format_step_title(category, title, subtitle) == expected_caption


def test_property_typed_text_is_never_parsed_as_a_locator():
    rng = random.Random(10)
    fragments = [
        "walnut",
        '"',
        " ",
        ")",
        ", ",
        "\n",
        " getByText('walnut')",
        ".locator('walnut').click",
    ]
    captions_by_template = {
        "Fill \"{}\" getByLabel('A')": "Fill A",
        'Type "{}"': "Type",
        "locator.fill({})": "Fill a field",
        "keyboard.type({})": "Type",
        "page.type(#a, {})": "Type in #a",
        "locator.getByLabel('A').pressSequentially({})": "Type in A",
    }
    for _ in range(500):
        typed_text = "".join(rng.choices(fragments, k=rng.randint(1, 6)))
        for template, expected_caption in captions_by_template.items():
            assert (
                format_step_title("pw:api", template.format(typed_text), "") == expected_caption
            ), typed_text
