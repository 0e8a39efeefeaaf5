"""What an export leaves out of every text."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from agentmail import home
from agentmail.mailbox.kernel.access import hash_token
from agentmail.mailbox.models import Agent, ApiKey, Project
from agentmail.mailbox.secrets import find_secrets

_ASSIGNED = re.compile(
    r"(?i)(?:pass(?:word|wd|phrase)|secret|token|api[_-]?key|access[_-]?key|private[_-]?key)\w{0,20}[\"'`]?\s{0,3}[:=]\s{0,3}"
    r"(?:\"([^\"\n]{4,500})\"|'([^'\n]{4,500})'|`?([^\s\"'`<,;]{6,500}))"
)
_HOME = re.compile(
    r"(?i)(?:[a-z]:)?(?:\\{1,2}|/)(?:users|home)(?:\\{1,2}|/)[^\\/\s\"'`<>:]+|(?<![\w/])/root\b"
)
_OUR_TOKEN = re.compile(r"(?<![\w-])[\w-]{43}(?![\w-])", re.ASCII)
_PERSONAL = {
    "email address": re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}"),
    "IP address": re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)"),
}


class Scrubber:
    def __init__(self, preset: str, projects: Iterable[Project]) -> None:
        self.preset, self.removed = preset, Counter[str]()
        self._hashes = {
            *Agent.objects.values_list("token_hash", flat=True),
            *ApiKey.objects.values_list("token_hash", flat=True),
        }
        own = (
            home.bearer_token(),
            home.overseer_token(),
            home.setting("HTTP_JWT_SECRET"),
            home.setting("AM_LLM_API_KEY"),
        )
        self._own_secrets = [secret for secret in own if len(secret) >= 6]
        # A slug spells out the project's whole path, the user's name included.
        with_home = [project for project in projects if _HOME.search(project.human_key)]
        self._slugs = {
            project.slug: project.short_name for project in sorted(with_home, key=lambda p: -len(p.slug))
        }

    def __call__(self, text: str) -> str:
        if self.preset == "none":
            return text
        unescaped = re.sub(r"\\(?=[_.-])", "", text)  # as Markdown would show it
        if len(list(find_secrets(unescaped))) > len(list(find_secrets(text))):
            text = unescaped
        spans = [(*found.span(), kind) for kind, found in find_secrets(text)]
        spans += [
            (*found.span(found.lastindex or 0), "assigned secret")
            for found in _ASSIGNED.finditer(text)
            if "[removed" not in found[0]
        ]
        spans += [
            (*found.span(), "AgentMail token")
            for found in _OUR_TOKEN.finditer(text)
            if hash_token(found[0]) in self._hashes
        ]
        spans += [
            (*found.span(), "AgentMail token")
            for own in self._own_secrets
            for found in re.finditer(re.escape(own), text)
        ]
        for kind, shape in _PERSONAL.items() if self.preset == "strict" else ():
            spans += [(*found.span(), kind) for found in shape.finditer(text)]
        return self._without_homes(self._cut(text, spans))

    def _cut(self, text: str, spans: list[tuple[int, int, str]]) -> str:
        kept, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: span[0]):
            if start >= done:
                kept += [text[done:start], "[removed]"]
                self.removed[kind] += 1
            done = max(done, end)
        return "".join(kept) + text[done:]

    def _without_homes(self, text: str) -> str:
        own_home = str(Path.home())
        for long, short in [*self._slugs.items(), *([(f"{own_home}/", "~/")] if len(own_home) > 1 else [])]:
            self.removed["home path"] += text.count(long)
            text = text.replace(long, short)
        text, count = _HOME.subn("~", text)
        self.removed["home path"] += count
        return text
