"""Finding leases, in SQL: these run on every reservation."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from agentmail.mailbox.kernel import sql
from agentmail.reservations.models import Lease
from agentmail.reservations.patterns import Pattern, prefix_ranges

MOST_RANGES = 1000


def _open(condition: str, *values: Any, sources: str = "", before: str = "") -> list[Lease]:
    found = sql.instances(
        Lease,
        f"{before} SELECT {sql.columns(Lease, 'l')} FROM {sources} reservations_lease l "
        f"WHERE l.released_ts IS NULL AND {condition}",
        *values,
    )
    return sorted(found, key=lambda lease: lease.pk)


def live_near(project_id: int, patterns: Sequence[Pattern], now: datetime) -> list[Lease]:
    """Holders and places that could overlap these patterns, and few others."""
    ranges = prefix_ranges(patterns)
    if not ranges:
        return []
    if len(ranges) > MOST_RANGES:
        found = _open("l.project_id = %s", project_id)
    else:
        found = _open(
            "l.project_id = %s AND l.prefix_key BETWEEN r.low AND r.high",
            *(*(end for pair in ranges for end in pair), project_id),
            before=f"WITH r (low, high) AS (VALUES {', '.join(['(%s, %s)'] * len(ranges))})",
            sources="r CROSS JOIN",
        )
    return [lease for lease in found if lease.is_live(now)]


def unended_of(agent_id: int) -> list[Lease]:
    """With those that have expired and are not yet swept."""
    return _open("l.agent_id = %s", agent_id)


def queued(project_id: int) -> list[Lease]:
    """Places, and grants that may yet lapse."""
    return _open("l.project_id = %s AND (l.granted_ts IS NULL OR l.lapses_ts IS NOT NULL)", project_id)


def mark_ended(leases: Sequence[Lease], now: datetime, how: str) -> None:
    ids = [lease.pk for lease in leases]
    statement = (
        f"UPDATE reservations_lease SET released_ts = %s, ended_by = %s WHERE id IN ({sql.marks(ids)})"
    )
    sql.run(statement, now, how, *ids)
    for lease in leases:
        lease.released_ts, lease.ended_by = now, how
