import pytest

from testcam.scrub.titles import hide_possible_passwords


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("test_a.py::test_login[ann-walnut vault]x]", "test_a.py::test_login[…]"),
        ("a.spec.js › signs in with Kiwi-7732 twice", "a.spec.js › signs in with … twice"),
        ('signs in as "ann" with "correct horse"', 'signs in as "ann" with "…"'),
        ("rejects secret_sauce and 482913", "rejects … and …"),
        ("test_login (shop.tests.Login) (word='a b1!')", "test_login (shop.tests.Login) …'…')"),
    ],
)
def test_anything_but_plain_words_and_code_names_is_hidden(title, expected):
    assert hide_possible_passwords(title) == expected


@pytest.mark.parametrize(
    "title",
    [
        "tests/e2e/test_cart.py::TestCart::test_pays_2[chromium]",
        "[firefox] › cart.spec.ts:12 › doesn't lose the user's sign-in, step 2",
        "shop.CartTest › zählt Äpfel",
    ],
)
def test_an_ordinary_title_is_unchanged(title):
    assert hide_possible_passwords(title) == title
