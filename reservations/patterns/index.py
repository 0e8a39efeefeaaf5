"""Finding the few patterns that could overlap a given one, by the names that they start with.

Two patterns can overlap only if the literal leading names of one begin those of the other.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar
from zlib import crc32

from agentmail.reservations.patterns.pattern import Pattern

T = TypeVar("T")

_DEPTH = 12
_DIGITS = 10
KEY_CHARS = _DEPTH * _DIGITS


def prefix_key(pattern: Pattern) -> str:
    """The leading names, hashed to digits: short, and ordered alike by every database collation."""
    return "".join(f"{crc32(name.encode(errors='replace')):0{_DIGITS}}" for name in pattern.prefix[:_DEPTH])


def prefix_ranges(patterns: Iterable[Pattern]) -> list[tuple[str, str]]:
    """Inclusive ranges, none repeated, that hold the key of whatever could overlap these patterns."""
    ranges: dict[str, str] = {}
    covered = None
    for key in sorted(set(map(prefix_key, patterns))):
        if covered is None or not key.startswith(covered):
            covered = key
            ranges.update({key[:end]: key[:end] for end in range(0, len(key), _DIGITS)})
            ranges[key] = key.ljust(KEY_CHARS, "9")
    return list(ranges.items())


class PatternIndex(Generic[T]):
    """The same look-up in memory."""

    def __init__(self) -> None:
        self._at: dict[tuple[str, ...], list[T]] = defaultdict(list)
        self._beneath: dict[tuple[str, ...], list[T]] = defaultdict(list)

    def add(self, pattern: Pattern, item: T) -> None:
        prefix = pattern.prefix[:_DEPTH]
        self._at[prefix].append(item)
        for depth in range(len(prefix)):
            self._beneath[prefix[:depth]].append(item)

    def near(self, pattern: Pattern) -> Iterator[T]:
        prefix = pattern.prefix[:_DEPTH]
        for depth in range(len(prefix) + 1):
            yield from self._at.get(prefix[:depth], ())
        yield from self._beneath.get(prefix, ())
