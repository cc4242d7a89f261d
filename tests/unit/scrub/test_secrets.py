import base64
import html
import json
import random
import string
import textwrap
import unittest.util
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, quote_plus

import pytest

from testcam.scrub import Scrubber

#: It has the format of no provider, so only its variable makes it secret.
SECRET = "gzq_0123456789abcdefhijklmnopqrstuvwxyzA"


@pytest.mark.parametrize(
    ("name", "value", "text", "expected"),
    [
        ("GITHUB_TOKEN", SECRET, f"got {SECRET}.", "got ***."),
        ("GITHUB_TOKEN", SECRET, f"'{SECRET[:12]}...{SECRET[-13:]}' != 1", "'***...***' != 1"),
        ("db_password", "pa\\ss", "'pa\\\\ss'", "'***'"),
        ("SSH_KEY", "line-one\nline-two", "a line-two", "a ***"),
        ("DATABASE_URL", "postgres://me:s3cret@db/x", "bad s3cret", "bad ***"),
        ("API_KEY", "abcd1234", "ab\x1b[31mcd1234", "***"),
        ("PASS", "Tr0ub4dor&3@xy!", "'Hello...0ub4dor&3@xy!'", "'Hello...***'"),
        ("PASS", "Tr0ub4dor&3@xy!", "?p=Tr0ub4dor%263%40xy%21", "?p=***"),
        ("PASS", "pässwörd-Xk29", "[p\\xe4ssw\\xf6rd-Xk29]", "[***]"),
        ("PASS", "test", "test_a.py: test", "test_a.py: test"),
        ("PASS", "shop", "test_shop: shop", "test_shop: ***"),
        ("PIN", "4821", "4821 of 148210", "*** of 148210"),
        ("PASS", "a b\\c1", "a+b%5Cc1 'a b\\\\c1'", "*** '***'"),
        ("PASS", "walnut-from-the-vault", "got walnut-from-the", "got ***"),
        ("PASS", "walnut-from-the-vault", "'walnut-fr...ault'", "'***...***'"),
        ("TOKEN", SECRET, SECRET.upper(), "***"),
        ("DB", "postgres://app:Xy%40z9%23L@db/app", "bad Xy@z9#L", "bad ***"),
        ("REMOTE", f"https://{SECRET}@host.test/a", SECRET, "***"),
        ("CREDENTIALS", '{"a": [{"accessKey": "walnut"}]}', "bad walnut", "bad ***"),
        ("CREDENTIALS", '{"ann": "k9Zt2mQx"}', "ann: k9Zt2mQx", "ann: ***"),
        ("CONNECTION_STRING", "Server=db.test;Pwd=walnut;", "db.test: walnut", "db.test: ***"),
        ("WEBHOOK", "https://a.test/hooks/k9Zt2mQx7?token=walnut", "k9Zt2mQx7 walnut", "*** ***"),
        ("USE_TOKEN", "true", "true", "true"),
        ("KEYBOARD", "dvorak", "dvorak", "dvorak"),
        ("PWD", "/home/me", "/home/me", "/home/me"),
    ],
)
def test_secrets_are_scrubbed(name, value, text, expected):
    scrubber = Scrubber({name: value})
    assert (scrubber.scrub_message(text), scrubber.scrub_title(text)) == (expected, expected)


ORDINARY_TEXT = """Expected "production" at https://hooks.example.com/services/status, got localhost:5432
The password for this service account failed authentication in /home/runner/work/shop/test_a.py:12
{"type": "order", "client_email": null, "token_uri": "https://oauth2.example.com/"} loading..."""


@pytest.mark.parametrize(
    "value",
    [
        "https://hooks.example.com/services/T024BE7LD/x8Kq2mZp0aLw",
        "postgres://shop:x8Kq2mZp0aLw@localhost:5432/production",
        "/home/runner/work/shop/credentials.json",
        '{"type": "order", "env": "production", "client_email": "a1@b2.test", "secret": "x8Kq2mZp"}',
        "my-authentication-password-2027",
        "Server=localhost;Database=production;Password=x8Kq2mZp",
    ],
)
def test_a_secret_with_ordinary_words_does_not_match_ordinary_text(value):
    scrubber = Scrubber({"SECRET": value})
    assert scrubber.scrub_message(ORDINARY_TEXT) == ORDINARY_TEXT
    assert scrubber.scrub_message(f"({value})") == "(***)"


LOGIN_TEXT = """test_password_reset: Fill New password in #id_new_password1 at /password_change/
Wrong password. The test passes with a secure password, and rejects an invalid or wrong one"""


@pytest.mark.parametrize(
    "password",
    [
        "Password123!",
        "NewPassword456!",
        "TestPassword123!",
        "MySecurePassword#1",
        "Str0ngPassword!",
        "Password8f3a9c1e7b2d4f60",
        "wrongpassword",
        "testpass",
    ],
)
def test_a_password_made_of_words_leaves_those_words_readable(password):
    scrubber = Scrubber({})
    scrubber.register_password(password)
    assert scrubber.scrub_message(LOGIN_TEXT) == LOGIN_TEXT
    assert scrubber.scrub_message(f"got {password}, {password.upper()}") == "got ***, ***"
    assert scrubber.scrub_message(f"got {password[:5]}\n{password[5:]}") == "got ***"


@pytest.mark.parametrize("password", ["wrong", "invalid", "Wrong password"])
def test_a_value_that_only_provokes_an_error_is_not_a_secret(password):
    scrubber = Scrubber({})
    scrubber.register_password(password)
    assert scrubber.scrub_message(LOGIN_TEXT) == LOGIN_TEXT


def test_a_passphrase_is_redacted_with_its_spaces():
    scrubber = Scrubber({"PASSPHRASE": "walnut from the vault"})
    assert scrubber.scrub_title("got walnut from the vault, walnut from the") == "got ***, ***"


def generate_secret(rng, min_length=12):
    alphabet = rng.choice(
        [string.hexdigits, string.ascii_letters + string.digits + "-_/+"]
        + [string.ascii_letters + string.punctuation * 2 + " äßж€😀"] * 2
    )
    return "k9Z" + "".join(rng.choices(alphabet, k=rng.randint(min_length, 70))) + "7Qx"


ENCODERS = [
    str,
    html.escape,
    quote,
    quote_plus,
    lambda text: quote(text, safe="!*'()"),
    lambda text: quote(quote(text)),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: repr(text + "'\"")[1:-4],
    lambda text: ascii(text)[1:-1],
    lambda text: repr(text.encode())[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: text.encode().hex(),
]


def test_property_every_encoding_of_a_secret_is_redacted():
    rng = random.Random(4)
    for _ in range(200):
        secret = generate_secret(rng)
        scrubber = Scrubber({"TOKEN": secret})
        for encode_secret in ENCODERS:
            assert (
                scrubber.scrub_message(f"got «{encode_secret(secret)}» here") == "got «***» here"
            ), secret
        for user in ("", "a", "ab", "bob:"):
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                scrubbed = scrubber.scrub_message(encode(f"{user}{secret}".encode()).decode())
                assert len(scrubbed.replace("+", "").rstrip("=")) <= len(user) * 4 // 3 + 5, secret


def test_property_no_eight_characters_survive_truncation_or_wrapping():
    rng = random.Random(5)
    for _ in range(300):
        secret = generate_secret(rng, 30)
        start, width = rng.randrange(20), rng.randint(3, 30)
        variants = [
            secret[start : start + rng.randint(8, 40)],
            f"{secret[:width]}...{secret[-start - 1 :]}",
            "\n".join(textwrap.wrap(secret, width)),
            "\nE   - ".join(textwrap.wrap(secret, width)),
            " != ".join(unittest.util._common_shorten_repr(secret * 2, secret + "!" * 80)),
        ]
        normalized = "".join(c for c in secret if c not in " +\\")
        for text in variants:
            scrubbed = "".join(
                c for c in Scrubber({"KEY": secret}).scrub_message(text) if c not in " \n+\\"
            )
            assert not any(
                normalized[index : index + 8] in scrubbed for index in range(len(normalized) - 7)
            ), (secret, text)


@pytest.mark.parametrize("limit", [300, 3000, 4000, 64 * 1024])
def test_no_limit_on_length_exposes_the_start_of_a_secret(limit):
    scrubber = Scrubber({"TOKEN": SECRET})
    for kept_length in range(1, 12):
        for filler in (" ", "\x00", "."):
            text = "x" + filler * (limit - kept_length - 1) + SECRET + "\n" + "y" * 5000
            assert "g" not in scrubber.scrub_title(text) + scrubber.scrub_message(text)


def test_a_long_message_keeps_its_location():
    scrubbed = Scrubber({}).scrub_message("no\n" * 5000 + "\ntest_a.py:3")
    assert len(scrubbed) <= 4000 and scrubbed.endswith("no\n\ntest_a.py:3")


def test_secret_values_are_the_unencoded_secrets_and_passwords():
    scrubber = Scrubber({"TOKEN": SECRET, "HOME": "/home/me", "DB": "x://a:p%40ss1@b"})
    scrubber.register_password("walnut")
    scrubber.register_password("x")
    assert scrubber.get_secret_values() == {SECRET, "p%40ss1", "p@ss1", "walnut"}
    assert scrubber.scrub_title("a\nwalnut") == "a ***"


def test_a_secret_from_any_thread_is_redacted_immediately_and_permanently():
    scrubber, rng = Scrubber({}), random.Random(6)
    secrets = [generate_secret(rng) for _ in range(200)]

    def register_and_scrub(secret):
        scrubber.register_environment({"TOKEN": secret})
        return scrubber.scrub_message(secret)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(register_and_scrub, secrets)) == {"***"}
    assert set(map(scrubber.scrub_title, secrets)) == {"***"}


def test_property_any_value_and_any_text_are_accepted():
    rng = random.Random(7)
    fragments = [
        *'{}[]":,;=&%\\/@+ \n\ud800…',
        "://",
        "%41",
        "\\U00110000",
        "\\ud83d",
        "&#0;",
        "ab1",
        "İ",
    ]
    for _ in range(2000):
        value, text = ("".join(rng.choices(fragments, k=rng.randint(0, 12))) for _ in range(2))
        assert Scrubber({"TOKEN": value}).scrub_message(f"«{text}{value}»").encode()
