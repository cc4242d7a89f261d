"""Measures the scrubber's false positives, its misses and its speed.

    python benchmarks/credentials.py [-v] LOG...

Each LOG is a real log, or a JSON object of messages. `-v` prints every error. If detect-secrets is
installed, it is measured on the same input.
"""

import argparse
import http.server
import importlib.util
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import generated_credentials as generated

from testcam.scrub import Scrubber

MAX_LINE_LENGTH = 4000
#: UUIDs, hashes and long numbers.
IDENTIFIER = re.compile(r"\b(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-fA-F]{12,})\b")
PYTHON = [sys.executable, "-c"]
#: Real clients that print a credential. They get URL, HOST, TOKEN and PASSWORD, and fail with a 401.
CLIENTS = {
    "curl -v": 'curl -sv -H "Authorization: Bearer $TOKEN" "$URL/me"',
    "curl -v, basic": 'curl -sv -u "ann:$PASSWORD" "$URL/me"',
    "curl -v, cookie": 'curl -sv -b "_shop=$TOKEN" "$URL/me"',
    "sh -x": 'set -x; curl -s --data "user=ann&password=$PASSWORD" -H "X-Auth-Token: $TOKEN" "$URL"',
    "wget -d": 'wget -d -O- --header "Private-Token: $TOKEN" "$URL/v4/projects"',
    "git": 'GIT_TERMINAL_PROMPT=0 GIT_TRACE=1 git ls-remote "http://x-access-token:$TOKEN@$HOST/a.git"',
    "requests": [
        *PYTHON,
        "import requests; requests.get('{URL}/v1', params=dict(apikey='{TOKEN}')).raise_for_status()",
    ],
    "http.client": [
        *PYTHON,
        "import http.client as h; c = h.HTTPConnection('{HOST}'); c.set_debuglevel(1);"
        "c.request('POST', '/', b'{{\"password\": \"{PASSWORD}\"}}', dict(Cookie='sid={TOKEN}'))",
    ],
    "urllib3 log": [
        *PYTHON,
        "import logging, requests; logging.basicConfig(level=10);"
        "requests.get('{URL}/users/confirm/{TOKEN}')",
    ],
    "subprocess": [
        *PYTHON,
        "import subprocess; subprocess.run(['false', '--api-key', '{TOKEN}'], check=True)",
    ],
    "PyYAML": [
        *PYTHON,
        "import yaml; print(yaml.dump(dict(smtp=dict(password='{PASSWORD}'), auth_token='{TOKEN}')))",
    ],
    "unittest": [
        *PYTHON,
        "import unittest; unittest.TestCase().assertEqual(dict(id=1, token='{TOKEN}'), dict(id=1))",
    ],
    "Node fetch": [
        "node",
        "-e",
        "console.log(new Request('{URL}', {{headers: {{authorization: 'Bearer {TOKEN}'}}}}))",
    ],
    "Node assert": [
        "node",
        "-e",
        "assert.deepStrictEqual({{user: 'ann', password: '{PASSWORD}', jwt: '{TOKEN}'}}, {{}})",
    ],
    "Node URL": ["node", "-e", "console.log(new URL('{URL}/a?access_token={TOKEN}'))"],
    "Ruby": [
        "ruby",
        "-rnet/http",
        "-e",
        "r = Net::HTTP::Get.new('/'); r['Authorization'] = 'Token token=\"{TOKEN}\"'; p r.to_hash;"
        "p(secret_key_base: '{TOKEN}', 'password' => '{PASSWORD}')",
    ],
}
#: Each is repeated up to the scrubber's input limit, to provoke backtracking.
ADVERSARIAL_UNITS = [
    *("a", " ", "/a", "/reset/", "key=", "token:", "password=", 'password:"', "Cookie: a=b;"),
    *("Authorization: ", "://a:", "://a:b/@", "-eyJ", "sk-", "sk-aaaaaaaa.", "%25", "\\", "?a="),
    *("curl -u ", "-----BEGIN PRIVATE KEY-----", "Call log:\n \t", "[", "key.", "aB3", "a:"),
]


class UnauthorizedHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


def scrub_with_testcam(text):
    return Scrubber({}).scrub_text(text)


def scrub_with_detect_secrets(text):
    from detect_secrets.core.scan import scan_line

    for line in text.split("\n"):
        for secret in scan_line(line):
            # `scan_line` reports every string, without the limit that a scan of a file applies.
            if "Entropy" not in secret.type and secret.secret_value:
                text = text.replace(secret.secret_value, "***")
    return text


def read_lines(path):
    """Return the distinct lines of the log at `path`."""
    text = path.read_text(errors="replace")
    if path.suffix == ".json":
        text = "\n".join(json.loads(text).values())
    text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", text)
    lines = ("".join(filter(str.isprintable, line)) for line in text.splitlines())
    return [line for line in dict.fromkeys(lines) if 0 < len(line) <= MAX_LINE_LENGTH]


def measure_false_positives(scrub, lines, is_verbose):
    changed_count = identifier_count = lost_identifier_count = 0
    for line in lines:
        scrubbed, identifiers = scrub(line), IDENTIFIER.findall(line)
        identifier_count += len(identifiers)
        if scrubbed != line:
            changed_count += 1
            lost_identifier_count += sum(value not in scrubbed for value in identifiers)
            if is_verbose:
                print(f"- {line[:400]}\n+ {scrubbed[:400]}")
    print(f"  lines changed: {changed_count} of {len(lines)}")
    print(f"  ids and hashes lost: {lost_identifier_count} of {identifier_count}")


def iter_planted_samples(rng, lines):
    """Yield `(kind, credential, text)`, where `text` is a random line with `credential` inserted."""
    for _ in range(50):
        credentials = [
            ("provider's key", key) for key in generated.generate_provider_keys(rng).values()
        ]
        credentials.append(("private key", generated.generate_private_key(rng)))
        credentials.append(("opaque token with no context", generated.generate_opaque_token(rng)))
        for kind, credential in credentials:
            words = rng.choice(lines).split(" ")
            words.insert(rng.randint(0, len(words)), credential)
            yield kind, credential, " ".join(words)


def iter_client_samples(rng, host):
    """Yield `(kind, credential, output)` for each credential that a client prints."""
    for name, command in CLIENTS.items():
        for _ in range(5):
            token, password = generated.generate_opaque_token(rng), generated.generate_password(rng)
            values = {"URL": f"http://{host}", "HOST": host, "TOKEN": token, "PASSWORD": password}
            if isinstance(command, str):
                arguments, env = ["/bin/sh", "-c", command], values | {"PATH": "/usr/bin:/bin"}
            else:
                arguments, env = [word.format(**values) for word in command], None
            with tempfile.TemporaryDirectory() as directory:
                result = subprocess.run(arguments, env=env, cwd=directory, capture_output=True)
            output = (result.stdout + result.stderr).decode(errors="replace")
            basic = re.findall(r"Authorization: Basic (\S+)", output)
            for credential in (token, password, *basic):
                if credential in output:
                    yield f"printed by {name}", credential, output


def measure_misses(scrub, samples, is_verbose):
    totals, misses = Counter(), Counter()
    for kind, credential, text in samples:
        scrubbed = scrub(text)
        group = "printed by a real client" if kind.startswith("printed") else kind
        totals[group] += 1
        # A public prefix, such as `github_pat_`, may be in the log anyway.
        if generated.is_exposed(credential[len(credential) // 4 :], scrubbed):
            misses[group] += 1
            if is_verbose and "no context" not in kind:
                exposed = [x for x in scrubbed.split("\n") if generated.is_exposed(credential, x)]
                print(f"missed, {kind}: {exposed[:2]!s:.400}")
    for group, total in totals.items():
        print(f"  missed, {group}: {misses[group]} of {total}")


def measure_cpu_time(scrub, text):
    start = time.process_time()
    scrub(text)
    return time.process_time() - start


def measure_speed(scrub, first_use, length):
    """Print the CPU time of the code `first_use` in a new process, and of the slowest input."""
    code = f"import time; t = time.process_time(); {first_use}; print(time.process_time() - t)"
    first_use_s = min(float(subprocess.check_output([*PYTHON, code])) for _ in range(5))
    print(f"  import and first text: {first_use_s * 1000:.0f} ms")
    texts = {unit: unit * (length // len(unit)) for unit in ADVERSARIAL_UNITS}
    slowest_s, unit = max((measure_cpu_time(scrub, text), unit) for unit, text in texts.items())
    print(f"  slowest input of {length} characters: {slowest_s * 1000:.0f} ms, {unit!r} repeated")
    print(f"  the same, 4 times as long: {measure_cpu_time(scrub, texts[unit] * 4) * 1000:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("-v", dest="is_verbose", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    lines = list(dict.fromkeys(line for path in arguments.logs for line in read_lines(path)))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), UnauthorizedHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        samples = list(iter_client_samples(rng, f"127.0.0.1:{server.server_port}"))
        server.shutdown()
    samples += iter_planted_samples(rng, lines)

    print("testcam")
    measure_false_positives(scrub_with_testcam, lines, arguments.is_verbose)
    measure_misses(scrub_with_testcam, samples, arguments.is_verbose)
    first_use = "from testcam.scrub import Scrubber; Scrubber({}).scrub_title('a')"
    measure_speed(scrub_with_testcam, first_use, 16 * 1024)
    if importlib.util.find_spec("detect_secrets"):
        from detect_secrets.settings import default_settings

        print("detect-secrets, without its entropy plugins")
        with default_settings():
            measure_misses(scrub_with_detect_secrets, samples, is_verbose=False)
            first_use = (
                "from detect_secrets.core.scan import scan_line;"
                "from detect_secrets.settings import default_settings as s; c = s(); c.__enter__();"
                "list(scan_line('a'))"
            )
            measure_speed(scrub_with_detect_secrets, first_use, 4 * 1024)


if __name__ == "__main__":
    main()
