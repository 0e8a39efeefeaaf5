"""What a secret looks like. Moderation flags these, and exports remove them."""

import re
from collections.abc import Iterator

# Each starts with literal text, which is looked for first: most mail then costs no regular expression.
_SHAPES = [
    (
        "private key",
        "-----BEGIN",
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END [A-Z0-9 ]{0,50}-----|\Z)",
    ),
    ("age key", "AGE-SECRET-KEY-1", r"AGE-SECRET-KEY-1[0-9A-Z]{50,}"),
    ("AWS key", "IA", r"(?<![A-Z0-9])(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Z0-9])"),
    ("GitHub token", "gh", r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("GitHub token", "github_pat_", r"github_pat_\w{30,}"),
    ("GitLab token", "glpat-", r"glpat-[\w-]{20,}"),
    ("Slack token", "xox", r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("Slack webhook", "hooks.slack.com", r"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}"),
    ("API key", "sk-", r"(?<![A-Za-z0-9-])sk-(?=[\w-]{0,200}[A-Z0-9]|[a-z]{20})[\w-]{20,}"),
    ("Stripe key", "k_", r"(?<![A-Za-z0-9])[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("Google key", "AIza", r"AIza[\w-]{35}"),
    ("npm token", "npm_", r"npm_[A-Za-z0-9]{36}"),
    ("PyPI token", "pypi-", r"pypi-AgE[\w-]{40,}"),
    ("Hugging Face token", "hf_", r"(?<![A-Za-z0-9])hf_[A-Za-z0-9]{30,}"),
    ("JWT", "eyJ", r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    ("bearer token", "earer ", r"(?<=[Bb]earer )(?=[\w.~+/-]{0,200}\d)[\w.~+/=-]{20,}"),
    ("password in a URL", "://", r"(?<=://)[^\s:/@]{0,100}:(?![$<{*])[^\s/@]{3,200}(?=@)"),
]
_COMPILED = [(kind, hint, re.compile(shape, re.ASCII)) for kind, hint, shape in _SHAPES]


def find_secrets(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for kind, hint, shape in _COMPILED:
        if hint in text:
            yield from ((kind, found) for found in shape.finditer(text))
