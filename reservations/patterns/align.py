"""The one overlap algorithm. It serves characters between `*`, and again names between `**`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from agentmail.reservations.patterns.effort import Effort

T = TypeVar("T")

# A glob is its runs of single items, with a star between each run and the next.
Runs = Sequence[Sequence[T]]
Meet = Callable[[T, T, Effort], str | None]


def align(a: Runs[T], b: Runs[T], meet: Meet[T], anything: T, effort: Effort) -> list[str] | None:
    """A sequence that both globs match, or None. `meet` answers the same for two single items.

    It never backtracks, and compares at most len(a) * len(b) pairs.
    """
    if len(a) > 1 and len(b) > 1:
        return _both_starred(a, b, meet, anything, effort)
    if len(a) > 1:
        a, b = b, a
    if len(b) > 1:
        return _one_starred(a[0], b, meet, anything, effort)
    return _pairwise(a[0], b[0], meet, effort) if len(a[0]) == len(b[0]) else None


def _pairwise(a: Sequence[T], b: Sequence[T], meet: Meet[T], effort: Effort) -> list[str] | None:
    found: list[str] = []
    for left, right in zip(a, b, strict=True):
        if (item := meet(left, right, effort)) is None:
            effort.spend(len(found) + 2 + len(a) // 64)
            return None
        found.append(item)
    effort.spend(len(found) + 1)
    return found


def _both_starred(a: Runs[T], b: Runs[T], meet: Meet[T], anything: T, effort: Effort) -> list[str] | None:
    """Only the two ends can clash: each side's star swallows the other side's middle."""
    spare = len(a[-1]) - len(b[-1])
    tail = _pairwise([*[anything] * -spare, *a[-1]], [*[anything] * spare, *b[-1]], meet, effort)
    if tail is None:
        return None
    spare = len(a[0]) - len(b[0])
    head = _pairwise([*a[0], *[anything] * -spare], [*b[0], *[anything] * spare], meet, effort)
    if head is None:
        return None
    inner = [item for run in (*a[1:-1], *b[1:-1]) for item in run]
    middle = _pairwise(inner, [anything] * len(inner), meet, effort)
    return None if middle is None else head + middle + tail


def _one_starred(
    fixed: Sequence[T], glob: Runs[T], meet: Meet[T], anything: T, effort: Effort
) -> list[str] | None:
    """Pins the glob's ends, then puts each inner run at the first place where it fits."""
    effort.spend(1 + len(glob) // 16)
    if sum(map(len, glob)) > len(fixed):
        return None
    end = len(fixed) - len(glob[-1])
    tail = _pairwise(fixed[end:], glob[-1], meet, effort)
    found = None if tail is None else _pairwise(fixed[: len(glob[0])], glob[0], meet, effort)
    if tail is None or found is None:
        return None
    for run in glob[1:-1]:
        while True:
            at = len(found)
            if at + len(run) > end:
                return None
            if (placed := _pairwise(fixed[at : at + len(run)], run, meet, effort)) is not None:
                found += placed
                break
            if (skipped := meet(fixed[at], anything, effort)) is None:
                return None
            found.append(skipped)
    rest = _pairwise(fixed[len(found) : end], [anything] * (end - len(found)), meet, effort)
    return None if rest is None else found + rest + tail
