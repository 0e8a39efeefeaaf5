"""One segment of a pattern: a file or folder name that may hold `*`, `?` and classes."""

import re
from collections.abc import Iterator
from functools import cached_property

from agentmail.reservations.patterns.align import Runs, align
from agentmail.reservations.patterns.characters import (
    ANY,
    FILLER,
    Char,
    CharClass,
    common_char,
    fold,
    parse_class,
    without_dot,
)
from agentmail.reservations.patterns.effort import Effort

_BRACKETS = re.compile(r"\[([!^]?+\]?+[^\]]*+)\]")
_ONLY_RANGES = re.compile(r"[!^]?(?:.-.)+", re.DOTALL)


class Glob:
    """A name with wildcards. A name without any is a plain `str`."""

    def __init__(self, text: str, classes: dict[int, tuple[int, CharClass]]) -> None:
        self.text = text
        self._classes = classes

    @cached_property
    def readings(self) -> list[Runs[Char]]:
        """With its classes as classes, and then as the text that spells them (`photo[1].png`)."""
        return [self._read(as_text=False), self._read(as_text=True)] if self._classes else [self._read(False)]

    def _read(self, as_text: bool) -> Runs[Char]:
        runs: list[list[Char]] = [[]]
        at = 0
        while at < len(self.text):
            if at in self._classes:
                end, members = self._classes[at]
                runs[-1] += self.text[at:end] if as_text else [members]
                at = end
                continue
            if self.text[at] == "*":
                runs.append([])
            else:
                runs[-1].append(ANY if self.text[at] == "?" else self.text[at])
            at += 1
        return runs


Name = str | Glob
ANY_NAME = Glob("*", {})


def parse_name(text: str) -> Name:
    classes = dict(_classes(text)) if "]" in text else {}
    return Glob(text, classes) if classes or "*" in text or "?" in text else text


def _classes(text: str) -> Iterator[tuple[int, tuple[int, CharClass]]]:
    for found in _BRACKETS.finditer(text, 0, text.rindex("]") + 1):
        # Web frameworks name files `[id]` and `[...slug].tsx`.
        is_a_name = found.start() == 0 and not _ONLY_RANGES.fullmatch(found[1])
        if not is_a_name and (members := parse_class(found[1])):
            yield found.start(), (found.end(), members)


def common_name(a: Name, b: Name, effort: Effort) -> str | None:
    """A name that both match. It is never empty, `.` or `..`, which name no file."""
    if isinstance(a, str) and isinstance(b, str):
        effort.spend(0 if a.isascii() and b.isascii() else (len(a) + len(b)) // 2)
        return a if a == b or fold(a) == fold(b) else None
    if isinstance(a, str) and b is ANY_NAME:
        return a
    if isinstance(b, str) and a is ANY_NAME:
        return b
    effort.spend(4)
    for left in [[a]] if isinstance(a, str) else a.readings:
        for right in [[b]] if isinstance(b, str) else b.readings:
            if name := _common(left, right, effort):
                return name
    return None


def _common(a: Runs[Char], b: Runs[Char], effort: Effort) -> str | None:
    found = align(a, b, common_char, ANY, effort)
    if found is None:
        return None
    name = "".join(found)
    # Two stars can always take one more character, and `x.py` is a likelier example than `.py`.
    is_bare = len(a) > 1 and len(b) > 1 and not a[0] and not b[0] and name.startswith(".")
    if name not in ("", ".", "..") and not is_bare:
        return name
    # Insist on one character that is no dot, at each place where one can stand.
    if len(a) > 1:
        a, b = b, a
    for stricter in _with_one_non_dot(a):
        if (found := align(stricter, b, common_char, ANY, effort)) and "".join(found).strip("."):
            return "".join(found)
    return None


def _with_one_non_dot(runs: Runs[Char]) -> Iterator[Runs[Char]]:
    if len(runs) > 1:
        yield [runs[0], FILLER, *runs[1:]]
        return
    for at, char in enumerate(runs[0]):
        if other := without_dot(char):
            yield [[*runs[0][:at], other, *runs[0][at + 1 :]]]
