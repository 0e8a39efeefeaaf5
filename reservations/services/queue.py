"""Moving the queue on. `Project.wake_at` is set exactly while there is a queue, or a grant that may lapse."""

import math
from datetime import timedelta

from agentmail.mailbox.kernel import writes
from agentmail.mailbox.kernel.errors import Conflict
from agentmail.mailbox.models import Project
from agentmail.reservations import queries
from agentmail.reservations.line import Line, Link
from agentmail.reservations.models import Lease
from agentmail.reservations.patterns import Effort
from agentmail.reservations.scene import LINE_STEPS, current_line
from agentmail.reservations.services import ledger

LAPSE = timedelta(minutes=5)


def settle_if_queued(project: Project | int) -> None:
    if (locked := writes.lock(project)).wake_at:
        settle(locked)


def settle(project: Project) -> None:
    """Afterwards no place has a clear way, and no agents wait for each other in a ring."""
    _drop_overdue(project)
    while True:
        # With no bound on the effort: each place was admitted under one, and a release must not fail.
        line, leases = current_line(project.pk, writes.now(), Effort(math.inf))
        if clear := line.clear():
            _grant([leases[claim.id] for claim in clear])
        elif cycle := line.cycle():
            _break(cycle, leases)
        else:
            break
    blocking = {clash.claim.id for blockers in line.blockers.values() for clash in blockers.holders}
    _tell_holders(line, leases)
    moments = [leases[lease_id].expires_ts for lease_id in blocking]
    moments += [lease.lapses_ts or lease.expires_ts for lease in queries.queued(project.pk)]
    writes.wake_at(project, min(moments, default=None))


def refuse_a_cycle(project: Project) -> None:
    """After joining the queue. There was no cycle before, so one now is the newcomer's."""
    line, leases = current_line(project.pk, writes.now(), Effort(LINE_STEPS))
    if cycle := line.cycle():
        raise Conflict(
            "DEADLOCK",
            f"That wait could never end: {_in_words(cycle, leases)}. Release what the other needs first, "
            "or agree on an order by mail.",
            cycle=[leases[link.place.id].agent.name for link in cycle],
        )


def _in_words(cycle: list[Link], leases: dict[int, Lease]) -> str:
    steps = [(leases[place.id], leases[blocker.id]) for place, blocker in cycle]
    return "; ".join(f"{a.agent.name} waits for {b.agent.name} ({ledger.label(b)})" for a, b in steps)


def _drop_overdue(project: Project) -> None:
    now, queued = writes.now(), queries.queued(project.pk)
    expired = [place for place in queued if place.is_waiting and place.expires_ts <= now]
    due = [lease for lease in queued if lease.lapses_ts and lease.lapses_ts <= now]
    lapsed = [lease for lease in due if lease.has_lapsed(now)]
    ledger.end(expired, "expired")
    ledger.tell_owners(expired, "Your place in the queue expired", "Ask again if you still need it.")
    ledger.end(lapsed, "lapsed")
    ledger.tell_owners(
        lapsed,
        "Reservation lapsed",
        "You made no call within five minutes of getting it. Ask again before you edit.",
    )
    if taken_up := [lease for lease in due if lease not in lapsed]:
        Lease.objects.filter(pk__in=[lease.pk for lease in taken_up]).update(lapses_ts=None)
        ledger.record("confirmed", taken_up)


def _grant(places: list[Lease]) -> None:
    now = writes.now()
    for agent_id, own in ledger.by_agent(places).items():
        keys = {place.pattern.key for place in own}
        held = [
            lease for lease in queries.unended_of(agent_id) if not lease.is_waiting and lease.is_live(now)
        ]
        ledger.end([lease for lease in held if lease.pattern.key in keys], "replaced")
    for place in places:
        place.granted_ts, place.batch = now, None
        place.expires_ts = now + timedelta(seconds=place.ttl_seconds)
        place.lapses_ts = now + LAPSE if now + LAPSE < place.expires_ts else None
        place.save(update_fields=["granted_ts", "batch", "expires_ts", "lapses_ts"])
    ledger.record("granted", places, wake=True, from_queue=True)
    text = (
        "Your turn has come. Make any call within five minutes to keep it, and release it when you are done."
    )
    ledger.tell_owners(places, "Now yours", text, "high")


def _break(cycle: list[Link], leases: dict[int, Lease]) -> None:
    """A release changes who may pass whom, so it can close a ring. The newest place gives way."""
    newest = leases[max(link.place.id for link in cycle)]
    dropped = [
        lease
        for lease in leases.values()
        if lease is newest or (newest.batch and lease.batch == newest.batch)
    ]
    ledger.end(dropped, "deadlock")
    text = f"It could never have ended: {_in_words(cycle, leases)}. Release what the other needs first."
    ledger.tell_owners(dropped, "Your wait was cancelled", text, "high")


def _tell_holders(line: Line, leases: dict[int, Lease]) -> None:
    for place in line.places:
        in_the_way = [leases[clash.claim.id] for clash in line.blockers[place.id].holders]
        if untold := [lease for lease in in_the_way if not lease.told_of_waiter]:
            for lease in untold:
                lease.told_of_waiter = True
            Lease.objects.filter(pk__in=[lease.pk for lease in untold]).update(told_of_waiter=True)
            ledger.record("wanted", untold)
            waiter = leases[place.id].agent.name
            ledger.tell_owners(untold, f"{waiter} is waiting", "Release it as soon as you are done with it.")


writes.on_wake.append(settle)
