"""When a silence becomes suspicious: an accrual failure detector on an agent's own gaps. No database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

GAPS_KEPT = 100
SHORTEST_GAP = 30.0  # activity is written no more often than this
_FEW_GAPS = 10
_LEAST_SPREAD = 0.4


@dataclass(frozen=True)
class Policy:
    """Times are in seconds."""

    phi: float = 3.0
    floor: float = 7 * 60
    newcomer_floor: float = 10 * 60
    building_floor: float = 45 * 60
    ceiling: float = 60 * 60
    margin: float = 1.15
    """Over the longest silence that the agent has come back from."""
    probe_wait: float = 2 * 60
    unseen_after: float = 15 * 60
    long_wait: float = 15 * 60
    escalate_after: float = 45 * 60
    loop_messages: int = 12


def _log_gaps(gaps: Sequence[float]) -> NormalDist:
    """Pauses span orders of magnitude, so it is their logarithms that are taken as normal."""
    logs = [math.log(max(gap, SHORTEST_GAP)) for gap in gaps] or [math.log(60)]
    mean = sum(logs) / len(logs)
    spread = math.sqrt(sum((each - mean) ** 2 for each in logs) / len(logs))
    return NormalDist(mean, max(spread, _LEAST_SPREAD))


def phi(gaps: Sequence[float], silence: float) -> float:
    """3 means that one silence in a thousand is this long."""
    return -math.log10(max(1 - _log_gaps(gaps).cdf(math.log(max(silence, 1))), 1e-12)) + 0.0


def patience(gaps: Sequence[float], policy: Policy, *, is_building: bool = False, scale: float = 1) -> float:
    """How long this agent may be silent before it is suspect."""
    by_rhythm = math.exp(_log_gaps(gaps).inv_cdf(1 - 10**-policy.phi))
    floor = policy.newcomer_floor if len(gaps) < _FEW_GAPS else policy.floor
    floors = [floor * scale, policy.building_floor if is_building else 0]
    return max(*floors, min(max(by_rhythm, policy.margin * max(gaps, default=0)), policy.ceiling))


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"
