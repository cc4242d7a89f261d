"""These messages follow the templates in Cypress's source. They are not from a real Cypress run."""

import pytest

from testcam.results.messages import build_headline

COVERED_ELEMENT_MESSAGE = (
    '`cy.click()` failed because this element:\n\n`<button id="save">Save</button>`\n\n'
    'is being covered by another element:\n\n`<div class="veil"></div>`\n\nFix this problem.'
)


@pytest.mark.parametrize(
    ("reason", "expected_headline"),
    [
        (
            "expected '<p#status>' to have text 'Saved', but the text was ''",
            'Expected "Saved" in <p#status>, got ""',
        ),
        ("Expected to find element: `#cart`, but never found it.", "Could not find #cart"),
        ("Expected to find content: 'Pay' but never did.", 'Could not find "Pay"'),
        (
            COVERED_ELEMENT_MESSAGE,
            'Could not click <button id="save">: it is covered by <div class="veil">',
        ),
        ("expected '<a>' to be 'visible'\n\nThis element…", "Expected '<a>' to be 'visible'"),
        (
            "`cy.type()` failed because this element is `disabled`:\n\n`<input>`",
            "cy.type() failed because this element is disabled",
        ),
    ],
)
def test_headline_states_the_reason_without_the_timeout_prefix(reason, expected_headline):
    assert (
        build_headline(f"CypressError: Timed out retrying after 4000ms: {reason}")
        == expected_headline
    )


def test_an_element_whose_text_was_received_is_not_called_missing():
    message = """Error: expect(locator).toHaveText(expected) failed

Locator:  locator('h1')
Expected: "Saved"
Received: "Edit"
Call log:
  - waiting for locator('h1')"""
    assert build_headline(message) == 'Expected "Saved" in h1, got "Edit"'
