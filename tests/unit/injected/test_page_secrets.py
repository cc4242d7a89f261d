import base64
import random
import string

import pytest

from testcam.injected.page_script import build_observer_script
from testcam.injected.page_secrets import PageSecrets
from testcam.injected.secret_patterns import derive_patterns
from testcam.options.table import Options
from testcam.scrub.spellings import decode_escapes, iter_escaped_spellings

TOKEN = "sk-live-Zq81xv7Kp2Lm"


def create_page_secrets(*run_secrets):
    return PageSecrets(lambda: run_secrets, lambda: None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"http://shop/?token={TOKEN}", True),
        (f"Key {TOKEN[:16].upper()}…", True),
        (base64.b64encode(f"x:{TOKEN}".encode()).decode(), True),
        ("PIN 4711", True),
        ("Order 247110", False),
        ("https://shop.example/cart", False),
        ("http://shop/login?password=orders", True),
        ("http://shop/orders", False),
        ("Your orders", False),
        ("http://shop/accounts/reset/Mw/d1x9k2-7c0e5b19a4f3d2860b7e19c5a84d3f62/", True),
        ("http://shop/tree?token=5be17c90a4d3f268e07b19c5d84a3f62", True),
        ("http://shop/orders/3f2b8c1e-7d4a-4e9b-a1c6-5d8e2f7a9b30?page=2", False),
        ("Change password\nhttp://shop/password_change/", False),
    ],
)
def test_secrets_in_an_address_or_a_title(text, expected):
    secrets = create_page_secrets(TOKEN, "4711", "https://shop.example/hook")
    secrets.add_typed_value("orders")
    assert secrets.is_in_browser_text(text) is expected


def test_a_variable_is_matched_in_a_sentence_even_if_it_is_typed():
    secrets = create_page_secrets("sunshine")
    secrets.add_typed_value("sunshine")
    assert secrets.is_in_browser_text("Enjoy the sunshine today")


def test_a_typed_word_stays_lenient_once_the_recorder_has_it():
    run_secrets = set()
    secrets = PageSecrets(lambda: run_secrets, lambda: None)
    secrets.add_typed_value("sunshine")
    run_secrets.add("sunshine")
    assert not secrets.is_in_browser_text("Enjoy the sunshine today")


@pytest.mark.parametrize("password", ["WrongPassword1!", "IncorrectPassword123"])
def test_a_password_made_of_words_does_not_match_a_sentence(password):
    secrets = create_page_secrets()
    secrets.add_typed_value(password)
    assert not secrets.is_in_browser_text("Wrong password. Incorrect password, try again")
    assert secrets.is_in_browser_text(f"You typed {password}")


def test_observers_are_reconfigured_only_for_a_new_value():
    pattern_sets = []
    secrets = PageSecrets(set, lambda: pattern_sets.append(secrets.collect_patterns()))
    secrets.set_partial_value("hu")
    secrets.set_partial_value("hunt")
    secrets.add_typed_value("hunter2")
    secrets.add_typed_value("hunter2")
    assert pattern_sets == [derive_patterns(text, is_typed=True) for text in ("hunt", "hunter2")]


def test_the_script_has_hashes_instead_of_secrets():
    patterns = create_page_secrets(TOKEN).collect_patterns()
    script = build_observer_script(Options(), patterns)
    assert script != build_observer_script(Options(), [])
    assert [pattern for pattern in patterns if pattern.text in script] == []
    assert '"secrets":[]' in build_observer_script(Options(auto_mask=False), patterns)


def test_the_text_scrubber_decodes_each_escaped_spelling():
    generator = random.Random(1)
    alphabet = string.ascii_letters + string.digits + "!\"#$'()*,/:<=>?@é€😀"
    for _ in range(200):
        secret = "".join(generator.choices(alphabet, k=12))
        decoded = {decode_escapes(spelling)[0] for spelling in iter_escaped_spellings(secret)}
        assert decoded == {secret}
