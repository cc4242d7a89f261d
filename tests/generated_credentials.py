"""Generates credentials in the formats of real providers, so that none has to be committed."""

import base64
import json
import string
import textwrap
import uuid

BASE62 = string.ascii_letters + string.digits
BASE64URL = BASE62 + "-_"
HEX = "0123456789abcdef"


def generate_string(rng, length, alphabet=BASE62):
    return "".join(rng.choices(alphabet, k=length))


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def generate_jwt(rng):
    header = {"alg": rng.choice(["HS256", "RS256"]), "typ": "JWT"}
    claims = {"sub": generate_string(rng, 12), "exp": rng.randrange(1 << 31)}
    parts = [json.dumps(part, separators=(",", ":")).encode() for part in (header, claims)]
    return ".".join(map(encode_base64url, [*parts, rng.randbytes(rng.choice([32, 256]))]))


def generate_private_key(rng):
    """Return a PEM block around random bytes."""
    label = rng.choice(["", "RSA ", "EC ", "OPENSSH "]) + "PRIVATE KEY"
    body = base64.b64encode(rng.randbytes(rng.choice([121, 1218]))).decode()
    return "\n".join(
        [f"-----BEGIN {label}-----", *textwrap.wrap(body, 64), f"-----END {label}-----"]
    )


def generate_provider_keys(rng):
    """Return, by provider, a key that its format identifies."""

    def generate_part(length, alphabet=BASE62):
        return generate_string(rng, length, alphabet)

    return {
        "Anthropic": f"sk-ant-api03-{generate_part(93, BASE64URL)}AA",
        "AWS": "AKIA" + generate_part(16, string.ascii_uppercase + "234567"),
        "Azure": f"{generate_part(3)}8Q~{generate_part(34, BASE64URL + '~.')}",
        "DigitalOcean": "dop_v1_" + generate_part(64, HEX),
        "Docker": "dckr_pat_" + generate_part(27, BASE64URL),
        "GitHub": f"gh{rng.choice('pous')}_{generate_part(36)}",
        "GitHub fine-grained": f"github_pat_{generate_part(22)}_{generate_part(59)}",
        "GitLab": "glpat-" + generate_part(20, BASE64URL),
        "Google": "AIza" + generate_part(35, BASE64URL),
        "Google OAuth": "ya29." + generate_part(160, BASE64URL),
        "Hugging Face": "hf_" + generate_part(34, string.ascii_letters),
        "JWT": generate_jwt(rng),
        "npm": "npm_" + generate_part(36),
        "OpenAI": "sk-proj-" + generate_part(156, BASE64URL),
        "PyPI": "pypi-AgEIcHlwaS5vcmc" + generate_part(150, BASE64URL),
        "SendGrid": f"SG.{generate_part(22, BASE64URL)}.{generate_part(43, BASE64URL)}",
        "Shopify": "shpat_" + generate_part(32, HEX),
        "Slack": f"xoxb-{generate_part(12, string.digits)}-{generate_part(13, string.digits)}-{generate_part(24)}",
        "Stripe": f"sk_{rng.choice(['live', 'test'])}_{generate_part(rng.choice([24, 99]))}",
        "Telegram": f"{generate_part(10, string.digits)}:AA{generate_part(33, BASE64URL)}",
        "Twilio": "SK" + generate_part(32, HEX),
        "Vault": "hvs." + generate_part(90, BASE64URL),
    }


def generate_opaque_token(rng):
    """Return a token that only its context identifies."""
    return rng.choice(
        [
            generate_string(rng, rng.choice([24, 32, 40, 64]), HEX),
            generate_string(rng, rng.choice([20, 32, 40])),
            generate_string(rng, 32, string.ascii_lowercase + string.digits),
            encode_base64url(rng.randbytes(32)),
            str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        ]
    )


def generate_password(rng):
    """Return a password as a person or a password manager would choose it."""
    first, second = rng.sample(["walnut", "harbour", "quince", "lantern", "meadow", "tundra"], 2)
    return rng.choice(
        [
            f"{first.title()}{rng.randrange(10, 9999)}{rng.choice('!#*')}",
            f"{first}-{second}-{rng.randrange(100)}",
            f"{first}_{second}",
            first + second,
            generate_string(rng, 16, BASE62 + "!#$%*@^"),
        ]
    )


def is_exposed(credential, text):
    """Return whether `text` has any 8 consecutive characters of `credential`, or all of it."""
    body = "".join(line for line in credential.split("\n") if not line.startswith("-----"))
    return any(body[start : start + 8] in text for start in range(max(1, len(body) - 7)))
