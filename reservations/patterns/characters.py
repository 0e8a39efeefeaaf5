"""Single characters and classes of them, compared without regard to case."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache

from agentmail.reservations.patterns.effort import Effort

Range = tuple[int, int]

FILLER = "x"
_LAST = 0x10FFFF
_LAST_CASED = 0x1FFFF
_NEVER_IN_A_NAME = [(0, 0), (ord("/"), ord("/")), (ord("\\"), ord("\\")), (0xD800, 0xDFFF)]
_MEMBER = re.compile(r"(.)-(.)|(.)", re.DOTALL)


def fold(text: str) -> str:
    """Case folding that keeps the length, so that `?` still matches `ß`."""
    return text.lower() if text.isascii() else "".join(map(_fold_one, text))


def _fold_one(char: str) -> str:
    for folded in (char.casefold(), char.lower()):
        if len(folded) == 1:
            return folded
    return char


@cache
def _capitals(last: int) -> list[int]:
    return [code for code in range(last + 1) if _fold_one(chr(code)) != chr(code)]


def _capitals_in(low: int, high: int) -> list[int]:
    capitals = _capitals(127 if high <= 127 else _LAST_CASED)
    return capitals[bisect_left(capitals, low) : bisect_right(capitals, high)]


def _gaps(ranges: Iterable[Range]) -> list[Range]:
    gaps, start = [], 0
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return [*gaps, (start, _LAST)] if start <= _LAST else gaps


class CharClass:
    """A set of characters, as ranges of code points."""

    def __init__(self, ranges: list[Range], *, negated: bool) -> None:
        self._ranges = ranges
        self._negated = negated
        # Bounds both the folding below and a pass over its result.
        self.cost = sum(1 + min(high - low, 2000) // 16 for low, high in ranges)

    @cached_property
    def excluded(self) -> list[Range]:
        """What the class leaves out. It is exact for folded characters, the only ones asked about."""
        folds = {ord(_fold_one(chr(code))) for span in self._ranges for code in _capitals_in(*span)}
        named = self._ranges + [(code, code) for code in folds]
        return _gaps(_gaps([*(named if self._negated else _gaps(named)), *_NEVER_IN_A_NAME]))

    def __contains__(self, char: str) -> bool:
        code = ord(_fold_one(char))
        after = bisect_right(self.excluded, (code, _LAST))
        return after == 0 or self.excluded[after - 1][1] < code


ANY = CharClass([], negated=True)
Char = str | CharClass


@lru_cache(maxsize=512)
def parse_class(inside: str) -> CharClass | None:
    """The class written as `[inside]`, or None if it is invalid."""
    negated = inside[0] in "!^"
    members = _MEMBER.findall(inside[negated:])
    ranges = [(ord(low or one), ord(high or one)) for low, high, one in members]
    if not ranges or any(low > high for low, high in ranges):
        return None
    return CharClass(ranges, negated=negated)


def without_dot(char: Char) -> Char | None:
    if isinstance(char, str):
        return None if char == "." else char
    return _Excluding([*char.excluded, (ord("."), ord("."))])


class _Excluding(CharClass):
    def __init__(self, excluded: list[Range]) -> None:
        self.excluded = _gaps(_gaps(excluded))
        self.cost = len(excluded)


def common_char(a: Char, b: Char, effort: Effort) -> str | None:
    """A character that both allow."""
    if isinstance(a, str):
        if isinstance(b, str):
            return a if a == b or _fold_one(a) == _fold_one(b) else None
        a, b = b, a
    assert isinstance(a, CharClass)
    if isinstance(b, str):
        effort.spend(a.cost)
        return b if a is ANY or b in a else None
    effort.spend(4 * (a.cost + b.cost))
    if FILLER in a and FILLER in b:
        return FILLER
    firsts = list(_first_of_each(_gaps(a.excluded + b.excluded)))
    effort.spend(len(firsts) + 8)
    return max(firsts, key=lambda char: (char.isalnum(), char.isprintable()), default=None)


def _first_of_each(ranges: list[Range]) -> Iterator[str]:
    for low, high in ranges:
        for char in map(chr, range(low, high + 1)):
            if _fold_one(char) == char:
                yield char
                break
