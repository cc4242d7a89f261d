"""Finds credentials whose format identifies them: providers' keys, JWTs and private keys."""

import re
from collections.abc import Iterator

from testcam.scrub.entropy import Span, is_high_entropy, is_random_base62

#: The documented prefixes of providers' tokens. Lengths are not checked, because providers change
#: them and runners truncate values. Publishable keys, such as Stripe's `pk_`, are omitted.
_PREFIXES_BY_PROVIDER = {
    "1Password": r"ops_(?=eyJ)",
    "age": r"AGE-SECRET-KEY-1",
    "Airtable": r"pat(?=[A-Za-z\d]{14}\.[\da-f]{64})",
    "Alibaba Cloud": r"LTAI",
    "Anthropic, OpenAI": r"sk-(?:ant-[a-z]{3,5}\d\d-|proj-|svcacct-|admin-|or-v1-)?",
    "Artifactory": r"AKCp|cmVmd",
    "Atlassian": r"AT[AC]TT3|ATBB",
    "AWS": r"A[KS]IA(?=[A-Z2-7\d]{16}\b)|ABSK",
    "Buildkite": r"bk[a-z]{2}_",
    "CircleCI": r"CCIP(?:AT|RJ)_",
    "Databricks": r"dapi(?=[\da-f]{32})",
    "DigitalOcean": r"do[opr]_v1_",
    "Docker": r"dckr_[op]at_",
    "Doppler": r"dp\.(?:pt|st|sa|ct)\.",
    "Figma": r"figd_",
    "GitHub": r"gh[opsur]_|github_pat_",
    "GitLab": r"gl(?:pat|ptt|dt|rt|cbt|ft|oas|soat|agent)-",
    "Google": r"AIza|GOCSPX-|ya29\.|1//0(?=[\w-]{40})",
    "Grafana": r"gl(?:c|sa)_",
    "Groq, Perplexity, Replicate, xAI": r"gsk_|pplx-|r8_|xai-",
    "Hugging Face": r"hf_",
    "Linear": r"lin_(?:api|oauth)_",
    "Mailgun": r"key-(?=[\da-f]{32}\b)",
    "Netlify": r"nf[pcou]_",
    "New Relic": r"NRAK-",
    "Notion": r"ntn_|secret_(?=[A-Za-z\d]{43})",
    "npm": r"npm_(?=[A-Za-z\d]{20})",
    "PlanetScale": r"pscale_(?:tkn|pw|oauth)_",
    "Postman": r"PMAK-",
    "Pulumi": r"pul-(?=[\da-f]{40})",
    "PyPI": r"pypi-(?=Ag)",
    "RubyGems": r"rubygems_(?=[\da-f]{48})",
    "SendGrid": r"SG\.",
    "Sendinblue": r"xkeysib-",
    "Sentry": r"sntry[su]_",
    "Shopify": r"shp(?:at|ca|pa|ss)_",
    "Slack": r"xox[abeprs][-.]|xapp-",
    "SonarQube": r"sq[apu]_(?=[\da-f]{40})",
    "Square": r"sq0(?:atp|csp)-",
    "Stripe": r"[rs]k_(?:live|test|prod)_|whsec_",
    "Supabase": r"sbp_|sb_secret_",
    "Tailscale": r"tskey-",
    "Telegram": r"(?:bot)?\d{8,10}:(?=AA)",
    "Twilio": r"SK(?=[\da-f]{32}\b)",
    "Vault": r"hv[bsr]\.",
}
_TOKEN_START = r"(?<![A-Za-z\d])"
#: `...` is a runner's truncation, after which the token's end follows.
_TOKEN_BODY = r"[\w+=-]{8,}(?:(?:\.|\.\.\.|…)[\w+=-]{6,})*"
_PROVIDER_TOKEN = re.compile(
    rf"{_TOKEN_START}(?:{'|'.join(_PREFIXES_BY_PROVIDER.values())})(?P<body>{_TOKEN_BODY})"
)
_MIN_BODY_LENGTH = 16
_UNTRUNCATED_PART = re.compile(r"[^.…]+(?:\.[^.…]+)*")
#: `eyJ` is `{"` in base64. It starts a JWT, a signed session cookie, and also a harmless cursor.
_BASE64_JSON = re.compile(rf"{_TOKEN_START}eyJ[\w-]{{5,}}(?:(?:\.{{1,3}}|…)[\w-]+)*=*")
#: The first key is `alg`, `typ`, `kid`, Grafana's `k` or Laravel's `iv`.
_CREDENTIAL_JSON_PREFIXES = ("eyJhbGci", "eyJ0eXAi", "eyJraWQi", "eyJrIjoi", "eyJpdiI6")
#: Entra ID client secrets and Azure's identifiable keys have their marker inside the value.
_AZURE_KEY = re.compile(
    r"(?<![\w~.+/-])(?:[\w~.-]{3}\dQ~[\w~.-]{31,34}|[A-Za-z\d]{52}JQQJ9[A-Za-z\d]{27,31})"
)
_PRIVATE_KEY_START = re.compile(
    r"-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # Without a header: PKCS #1, PKCS #8, OpenSSH, and a whole PEM file encoded again.
    r"|(?<![A-Za-z\d+/])(?=MII[A-Za-z\d+/]{3}IBA[AD]|b3BlbnNzaC1rZXktdjE|LS0tLS1CRUdJTi)"
)
#: The gap before a line holds a line break with a log's prefix, or the headers of an encrypted key.
_PRIVATE_KEY_LINE = re.compile(r"(?s:.{0,120}?)(?<![A-Za-z\d+/])([A-Za-z\d+/]{32,}=*)")
_TRUNCATED_LINE = re.compile(r"[\sE+>.…-]{1,20}?([A-Za-z\d+/]{8,}=*)")
_PRIVATE_KEY_END = re.compile(r"(?s:.{0,200}?)(?=-----END )")


def iter_format_spans(text: str) -> Iterator[Span]:
    for match in _PROVIDER_TOKEN.finditer(text):
        body = match["body"]
        if len(body) >= _MIN_BODY_LENGTH and is_high_entropy(body):
            yield from _split_at_ellipses(match)
    for match in _BASE64_JSON.finditer(text):
        if match[0].count(".") >= 2 or match[0].startswith(_CREDENTIAL_JSON_PREFIXES):
            yield from _split_at_ellipses(match)
    if "Q~" in text or "JQQJ9" in text:
        yield from (match.span() for match in _AZURE_KEY.finditer(text))
    yield from _iter_private_key_spans(text)


def _split_at_ellipses(token: re.Match[str]) -> Iterator[Span]:
    """Yield the span of `token` without its ellipses, which show that a runner truncated it."""
    return (part.span() for part in _UNTRUNCATED_PART.finditer(token.string, *token.span()))


def _iter_private_key_spans(text: str) -> Iterator[Span]:
    """Yield the body of each private key in `text`. A truncated key may lack its footer."""
    position = 0
    while header := _PRIVATE_KEY_START.search(text, position):
        start = end = header.end()
        while (line := _PRIVATE_KEY_LINE.match(text, end)) and is_high_entropy(line[1]):
            end = line.end()
        if (line := _TRUNCATED_LINE.match(text, end)) and is_random_base62(line[1]):
            end = line.end()
        if footer := _PRIVATE_KEY_END.match(text, end):
            end = footer.end()
        if end > start:
            yield start, end
        position = max(end, header.start() + 1)
