import base64
import random
import string
from urllib.parse import quote

import pytest
from drawn_text import TOKEN

from testcam.capture.ocr.matcher import SecretMatcher


def find_texts(secret, text):
    return {text[match.start : match.end] for match in SecretMatcher([secret]).find_matches(text)}


@pytest.mark.parametrize(
    ("secret", "shown"),
    [
        (TOKEN, TOKEN),
        (TOKEN, TOKEN[:9]),
        (TOKEN, TOKEN[-9:]),
        (TOKEN, "tk9f8E7d6cOSb4aVV3z2y Rrn7Xh4"),
        (TOKEN, TOKEN.encode().hex()),
        ("p@ss/w0rd+x&9", quote("p@ss/w0rd+x&9", safe="")),
        ("correct horse battery staple", "correct horse battery staple"),
        ("staging-password", "staging-password"),
        ("hunter2", "hunter2"),
        ("48291375", "48291375"),
    ],
)
def test_a_secret_is_found_when_misread_clipped_or_encoded(secret, shown):
    assert shown in find_texts(secret, f"Type {shown} here")


def test_a_secret_is_found_inside_base64():
    encoded = base64.b64encode(f"user:{TOKEN}".encode()).decode()
    (found,) = find_texts(TOKEN, f"Basic {encoded}")
    assert len(found) >= len(TOKEN)


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("secret", "This secret is shared"),
        ("secret", "Secret"),
        ("welcome", "welcome back"),
        ("2026", "Invoice of March 2026"),
        ("hunter2", "hunter25 joined"),
        ("test-password", "Test password"),
        ("github_pat_11AB7XQ0Zk93hGt", "Create a GitHub pat in settings"),
        ("/home/runner/work/app/key.json", "/home/runner/work/app/tests"),
        ("https://hooks.example.com/services/deploy", "See https://hooks.example.com/docs"),
    ],
)
def test_ordinary_text_is_not_matched(secret, text):
    assert find_texts(secret, text) == set()


@pytest.mark.parametrize("text", ["swordfish", "Password: swordfish", 'PASSWORD="swordfish"'])
def test_a_dictionary_word_is_matched_as_a_value(text):
    assert find_texts("swordfish", text) == {"swordfish"}


def test_random_tokens_match_with_two_errors_and_other_tokens_never_do():
    rng, alphabet = random.Random(0), string.ascii_letters + string.digits
    tokens = ["".join(rng.choices(alphabet, k=rng.randint(20, 40))) for _ in range(600)]
    matcher = SecretMatcher(tokens[:100])
    for token in tokens[:100]:
        characters = list(token)
        for index in rng.sample(range(len(token)), 2):
            characters[index] = "".join(rng.choices(alphabet, k=rng.randint(0, 2)))
        assert matcher.find_matches("".join(characters)), token
    assert not any(map(matcher.find_matches, tokens[100:]))


def test_matches_lie_inside_any_text():
    rng, matcher = (
        random.Random(1),
        SecretMatcher([TOKEN, "İß\ufb01-ǆ\u0301x9Qz77", "-._-", "abc12"]),
    )
    fragments = [TOKEN[:10], TOKEN[12:], "%41", "&amp;", "\\u00e9", "İß\ufb01", " ", "abc12", "-"]
    for _ in range(500):
        text = "".join(rng.choices(fragments, k=rng.randint(0, 6)))
        assert all(
            0 <= match.start < match.end <= len(text) for match in matcher.find_matches(text)
        )


@pytest.mark.parametrize(
    "secret", ["Password123!", "Password1!", "Password1", "NewPassword456!", "Welcome123!"]
)
def test_the_words_in_a_password_do_not_match_without_the_rest(secret):
    matcher = SecretMatcher([secret])
    for label in (
        "Password",
        "Forgot your password?",
        "New password:",
        "Password is required",
        "Welcome back",
    ):
        assert matcher.find_matches(label) == ()
    for shown in (secret, secret.replace("1", "l")):
        assert [match[:2] for match in matcher.find_matches(f"is {shown}")] == [
            (3, 3 + len(secret))
        ]
