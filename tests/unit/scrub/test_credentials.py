import json
import random
import re
from urllib.parse import quote

import pytest
from generated_credentials import (
    generate_jwt,
    generate_opaque_token,
    generate_password,
    generate_private_key,
    generate_provider_keys,
    is_exposed,
)
from support import ROOT

from testcam.options.table import Options
from testcam.scrub import Scrubber
from testcam.session.run_info import create_run_info

UUID = "3f2b8c1e-7d4a-4e9b-a1c6-5d8e2f7a9b30"
COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"

#: Each `@@` is a credential.
TOKEN_CONTEXTS = [
    "Authorization: Bearer @@",
    "request headers: authorization: Token @@",
    "{'Authorization': 'Bearer @@', 'Accept': '*/*'}",
    "[('Proxy-Authorization', 'Basic @@')]",
    "Authorization: @@",
    "401 for Bearer @@",
    "Cookie: theme=dark; shop=@@; lang=en",
    "set-cookie: visitor=@@; Domain=shop.example; Path=/account; HttpOnly",
    "{ name: 'csrftoken', value: '@@', path: '/' }",
    "[{'httpOnly': True, 'name': 'shop', 'path': '/', 'secure': False, 'value': '@@'}]",
    '+   "name": "shop",\n+   "sameSite": "Lax",\n+   "secure": false,\n+   "value": "@@",',
    "{ name: 'shop', value: '@@', domain: 'shop.test', httpOnly: true }",
    "assert None\n +  where '@@' = <User: ann>.api_token",
    "assert None\n +  and   '@@' = get('access_token')",
    "/auth/confirm?token_hash=@@&type=email",
    "/accounts/reset/dXNlcg/@@/",
    '<meta name="csrf-token" content="@@">',
    "X-Api-Key: @@",
    '{"token": "@@", "id": 7}',
    '{"refreshToken":"@@"}',
    "{ accessToken: '@@' }",
    'body: "{\\"client_secret\\": \\"@@\\"}"',
    "export DEPLOY_TOKEN=@@",
    "deploy --token @@ --verbose",
    "Incorrect API key provided: @@.",
    "Invalid token @@",
    "GET https://shop.test/v1?page=2&api_key=@@&sort=name failed",
    "https://shop.test/callback#access_token=@@&expires_in=60",
    "https://shop.test/callback?code=@@",
    "https://a.test/file?sv=2022&sig=@@",
    "/login?next=%2Fconfirm%3Ftoken%3D@@",
    "/cart;jsessionid=@@?step=2",
    "Go to /reset/@@",
    "500 /api/password-reset/@@/confirm",
    "https://shop.test/accounts/reset/MTI/@@/",
    "Expected https://shop.test/verify-email/@@.",
    "https://shop.test/verifyEmail/ann@shop.test/@@",
    "https://shop.test/reset?uid=7&t=@@",
    "'set-cookie': [\n  'a=1; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Secure',\n  'b=@@; Path=/'\n]",
    "{'auth': '@@', 'user': 'ann'}",
    "PAYMENTS_KEY=@@",
    "https://@@@git.test/shop.git",
]
PASSWORD_CONTEXTS = [
    "cannot connect to postgres://app:@@@db.test:5432/shop",
    "redis://:@@@localhost",
    "app:@@@tcp(db:3306)/shop",
    "curl -s -u ann:@@ https://shop.test",
    "login(user=ann, password=@@)",
    "user=ann&password=@@&remember=1",
    "Server=db;Pwd=@@;Database=shop",
    "password = '@@'",
    '{"user": {"password": "@@"}}',
    '{"user"=>{"password_confirmation"=>"@@"}}',
    "db:\n  password: @@\n  port: 5432",
    "<password>@@</password>",
    "mysqldump --password @@ shop",
    "mysql -u root -p@@ shop",
    "get(url, auth=('ann', '@@'))",
    'signs in with the password "@@"',
]


@pytest.mark.parametrize(
    ("contexts", "generate_credential"),
    [(TOKEN_CONTEXTS, generate_opaque_token), (PASSWORD_CONTEXTS, generate_password)],
    ids=["tokens", "passwords"],
)
def test_property_only_the_credential_is_redacted_in_each_context(contexts, generate_credential):
    rng = random.Random(1)
    for context in contexts:
        for _ in range(20):
            text = context.replace("@@", generate_credential(rng), 1)
            assert Scrubber({}).scrub_message(text) == context.replace("@@", "***", 1), text


def test_property_a_providers_key_is_redacted_without_context():
    rng = random.Random(2)
    for _ in range(10):
        for provider, key in generate_provider_keys(rng).items():
            assert Scrubber({}).scrub_title(f"got {key} here") == "got *** here", provider
            for text in (quote(f"a {key}"), json.dumps(f"a\n{key}"), f"'{key[:24]}...{key[-12:]}'"):
                if provider not in ("DigitalOcean", "Twilio", "Azure", "npm") or "..." not in text:
                    assert not is_exposed(key, Scrubber({}).scrub_title(text)), text


def test_property_a_private_key_is_redacted_however_it_is_printed():
    rng = random.Random(3)
    for _ in range(20):
        key = generate_private_key(rng)
        for text in (key, repr(key), key.replace("\n", "\nE   + "), key[:130], quote(key)):
            scrubbed = Scrubber({}).scrub_message(f"cannot load {text}\ntest_a.py:3")
            assert not is_exposed(key, scrubbed), text
            assert scrubbed.endswith("\ntest_a.py:3")


@pytest.mark.parametrize(
    "text",
    [
        f"GET /api/orders/{UUID}/items/1029384756 returned 500",
        f"https://git.test/shop/commit/{COMMIT}?w=1#diff-{COMMIT}",
        f"DELETE /api/invitations/{UUID}",
        f"POST /session/{COMMIT[:32]}/element",
        f"Session ID: {COMMIT[:32]}",
        f'{{"id": "{UUID}", "key": "{COMMIT}", "cache_key": "v2-Xk29mQx7Lp0aZ8rT"}}',
        f"request_id={UUID} session_id={UUID} sha256:{COMMIT}",
        "at /assets/index-BxK3q9Zt.js:1:20 /_next/static/Xk29mQx7Lp0aZ8rT4vWb1/_buildManifest.js",
        "/static/auth/login.8f3a9c1e7b2d4f60.chunk.js /reset/confirmation-instructions",
        "Expected 'cus_Nf29mQx7Lp0aZ8', got 'pk_test_Xk29mQx7Lp0aZ8rT4vWb1Hs6'",
        "?page_token=Xk29mQx7Lp0aZ8rT&cursor=eyJpZCI6MTIzNDU2Nzg5MCwic29ydCI6Im5hbWUifQ",
        '{"password": "Password must have at least 8 characters", "token": null}',
        '{"password": ["This field is required."]}',
        "Invalid password: must contain a digit",
        "waiting for getByLabel('Password:') to be visible, not 'hidden'",
        "locator('input#password:not(:disabled)') and [type=password]",
        "login(password=password, token=self.token, api_key=os.environ['KEY'])",
        "SyntaxError: Unexpected token '<', and token: 'Identifier'",
        "--- PASS: TestResetPassword (0.02s), pass=12, ✓ resets the password 1200ms",
        "PWD=/home/runner/work password=${DB_PASSWORD} --password is required",
        "Authorization: Bearer undefined. Authorization: header is missing",
        "Authorization failed for user ann2024",
        "http://localhost:3000/@vite/client http://localhost:3000?email=ann@shop.test",
        "git@git.test:shop/web.git ssh://git@git.test:22/web credentials: 'same-origin'",
        "sk-learn-pipeline-with-custom-steps npm_config_user_agent hf_hub_download_timeout",
        "The key must start with -----BEGIN PRIVATE KEY-----\n    at load (keys.js:3:1)",
        "tests/test_password.py:12: AssertionError, code: 'ERR_HTTP2_STREAM_CANCELLED'",
        "Cookie: theme=dark; lang=en",
        "/tmp/test_reset_password0/testcam-20270108T135157Z/manifest.json?show_password=1",
    ],
)
def test_ids_hashes_and_expected_values_stay_readable(text):
    assert Scrubber({}).scrub_message(text) == text


def test_real_runners_messages_have_no_false_positive_outside_password_tests():
    for path in (ROOT / "tests/unit/results/messages/fixtures/messages").glob("*.json"):
        for name, message in json.loads(path.read_text()).items():
            scrubbed = Scrubber({}).scrub_text(message)
            if "walnut" not in message and "password" not in name:
                assert scrubbed.count("***") == message.count("***"), (path.name, name)


def test_a_recognized_token_is_also_redacted_where_it_has_no_context():
    token, scrubber = generate_opaque_token(random.Random(4)), Scrubber({})
    message = f"Expected '{token}' in /reset/{token}"
    assert scrubber.scrub_message(message) == "Expected '***' in /reset/***"
    assert scrubber.scrub_title(f"got {token[:12]}...") == "got ***..."
    assert scrubber.get_secret_values() == set(), "it must not turn on the search in pixels"


def test_a_known_secret_inside_a_credential_does_not_expose_the_rest():
    jwt = generate_jwt(random.Random(5))
    assert Scrubber({"TOKEN": jwt[:30]}).scrub_title(f"got {jwt}") == "got ***"


@pytest.mark.parametrize("limit", [300, 4000, 64 * 1024])
def test_truncation_does_not_expose_the_start_of_a_key(limit):
    key = generate_provider_keys(random.Random(6))["GitHub"]
    for kept_length in (9, 15, 30):
        text = "x" + " " * (limit - kept_length - 1) + key + "\n" + "y" * 5000
        assert not is_exposed(
            key, Scrubber({}).scrub_title(text) + Scrubber({}).scrub_message(text)
        )


def test_property_any_text_is_accepted_and_scrubbing_it_again_keeps_each_placeholder():
    rng = random.Random(7)
    fragments = [
        *"\"'=:;&?#/@\\ \n<>[]{}%.…",
        "password",
        "token",
        "Cookie",
        "Authorization",
        "://",
    ]
    fragments += ["Bearer ", "Xk29mQx7Lp0aZ8rT", "eyJhbGci", "reset", "--", "-----END ", "%22"]
    for _ in range(3000):
        scrubbed = Scrubber({}).scrub_text("".join(rng.choices(fragments, k=rng.randint(1, 12))))
        assert ("***" in Scrubber({}).scrub_text(scrubbed)) == ("***" in scrubbed), scrubbed


def test_no_pattern_needs_the_syntax_that_python_3_11_2_matches_incorrectly():
    possessive_or_atomic = re.compile(r"[\])][*+?]\+|\\[sSwWd][*+?]\+|\.[*?]\+|\d\}\+|\(\?>")
    sources = list((ROOT / "src/testcam/scrub").rglob("*.py"))
    assert sources and [p.name for p in sources if possessive_or_atomic.search(p.read_text())] == []


def test_the_command_that_reproduces_a_run_is_scrubbed(monkeypatch):
    monkeypatch.setenv("TESTCAM_REPRODUCE", "docker run \\\n  image -- deploy --password walnut")
    command = create_run_info(Options(), "deploy").reproduce_command
    assert command == "docker run \\\n  image -- deploy --password ***"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your verification code is 804617.", "Your verification code is ***."),
        ("One-time code: 8046", "One-time code: ***"),
        ("The status code is 404, on pin 1024", None),
        ("[{'httpOnly': True, 'value': 'dark'}, {'name': 'sku', 'value': 'A-1029384756'}]", None),
        (f"where '{COMMIT}' = build.commit", None),
    ],
)
def test_only_the_context_of_a_code_or_a_value_makes_it_a_credential(text, expected):
    assert Scrubber({}).scrub_message(text) == (expected or text)
