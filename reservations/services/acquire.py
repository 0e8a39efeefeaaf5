"""Asking for leases. Paths, build slots, board claims and automatic leases all come through here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from agentmail.mailbox.kernel import activity, clock, limits, sql, writes
from agentmail.mailbox.kernel.errors import Conflict
from agentmail.mailbox.kernel.results import Json, Wait
from agentmail.mailbox.models import Agent, Project
from agentmail.reservations import queries
from agentmail.reservations.line import Claim
from agentmail.reservations.models import Lease
from agentmail.reservations.patterns import Effort, Pattern, prefix_key
from agentmail.reservations.scene import Scene
from agentmail.reservations.schemas import Obstacle
from agentmail.reservations.services import ledger, queue

SHORTEST_PLACE_SECONDS = 3600


@dataclass(frozen=True)
class Request:
    agent: Agent
    patterns: list[Pattern]
    ttl_seconds: int
    exclusive: bool = True
    reason: str = ""
    all_or_nothing: bool = False
    queue: bool = False
    source: str = Lease.Source.ASKED
    slot: str | None = None
    branch: str | None = None
    effort: Effort = field(default_factory=Effort)
    is_passing: bool = False
    """What it takes is released in the same write, so what the agent has already stays as it is."""

    def claim(self, pattern: Pattern) -> Claim:
        return Claim(0, self.agent.pk, pattern, self.exclusive)


@dataclass
class Outcome:
    taken: list[Lease] = field(default_factory=list)
    renewed: list[Lease] = field(default_factory=list)
    places: list[Lease] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)

    @property
    def granted(self) -> list[Lease]:
        return self.renewed + self.taken


def acquire(project: Project, request: Request) -> Outcome:
    """Inside a write that holds the project's lock."""
    scene, outcome = Scene(project.pk, request.patterns, writes.now(), request.effort), Outcome()
    free: list[Claim] = []
    for claim in map(request.claim, request.patterns):
        own = scene.own_lease(claim)
        if own and (own.exclusive or not claim.exclusive):
            outcome.renewed.append(own)
        elif obstacle := scene.obstacle(claim):
            outcome.obstacles.append(obstacle)
        else:
            free.append(claim)
    waiting = [request.claim(obstacle.pattern) for obstacle in outcome.obstacles]
    if waiting and request.all_or_nothing:
        waiting, free, outcome.renewed = waiting + free, [], []
    _renew([] if request.is_passing else outcome.renewed, request)
    outcome.taken = _take(free, request, scene)
    if waiting and request.queue:
        outcome.places = _join_queue(project, waiting, request, scene)
        queue.refuse_a_cycle(project)
        queue.settle(project)
    elif outcome.granted:
        queue.settle_if_queued(project)
    return outcome


def _new(claim: Claim, request: Request, *, granted: bool, batch: int | None = None) -> Lease:
    now = writes.now()
    seconds = request.ttl_seconds if granted else max(request.ttl_seconds, SHORTEST_PLACE_SECONDS)
    lease = Lease(
        project_id=request.agent.project_id,
        agent_id=request.agent.pk,
        kind=Lease.Kind.SLOT if request.slot else Lease.Kind.PATH,
        source=request.source,
        path_pattern=request.slot or claim.pattern.text,
        prefix_key=prefix_key(claim.pattern),
        exclusive=request.exclusive,
        reason=request.reason,
        branch=request.branch,
        ttl_seconds=request.ttl_seconds,
        batch=batch,
        created_ts=now,
        granted_ts=now if granted else None,
        expires_ts=now + timedelta(seconds=seconds),
    )
    return sql.insert(lease)


def _renew(leases: list[Lease], request: Request) -> None:
    for lease in leases:
        lease.expires_ts = max(lease.expires_ts, writes.now() + timedelta(seconds=request.ttl_seconds))
        lease.exclusive, lease.lapses_ts = request.exclusive, None
        if request.source != Lease.Source.AUTOMATIC:
            lease.source, lease.reason = request.source, request.reason or lease.reason
        lease.save(update_fields=["expires_ts", "exclusive", "lapses_ts", "source", "reason"])
    ledger.record("renewed", leases)


def _take(free: list[Claim], request: Request, scene: Scene) -> list[Lease]:
    earlier = [own for claim in free for own in (scene.own_lease(claim), scene.own_place(claim)) if own]
    ledger.end([] if request.is_passing else earlier, "replaced")
    taken = [_new(claim, request, granted=True) for claim in free]
    ledger.record("granted", taken)
    return taken


def _join_queue(project: Project, claims: list[Claim], request: Request, scene: Scene) -> list[Lease]:
    """Asking again for the same thing keeps one's place."""
    earlier = [place for place in map(scene.own_place, claims) if place]
    kept = [place for place in earlier if place.exclusive == request.exclusive]
    together = request.all_or_nothing and len(claims) > 1
    if together and (len(kept) < len(claims) or len({place.batch or -place.pk for place in kept}) > 1):
        kept = []
    elif not together:
        kept = [place for place in kept if place.batch is None]
    ledger.end([place for place in earlier if place not in kept], "replaced")
    keys = {place.pattern.key for place in kept}
    new = [claim for claim in claims if claim.pattern.key not in keys]
    if len(queries.queued(project.pk)) + len(new) > limits.QUEUE_PLACES:
        raise Conflict(
            "QUEUE_FULL", f"The project's queue is limited to {limits.QUEUE_PLACES} places. Try again later."
        )
    batch = project.last_event + 1 if together else None
    joined = [_new(claim, request, granted=False, batch=batch) for claim in new]
    ledger.record("queued", joined)
    return kept + joined


def answer(
    request: Request, outcome: Outcome, seconds: float, show: Callable[[Outcome], Json]
) -> Json | Wait:
    """The result now; or, for a caller that waits, once none of its places is still in the queue."""
    if not outcome.places:
        return show(outcome)

    def as_it_stands() -> Outcome:
        now = clock.now()
        asked = Lease.objects.filter(pk__in=[place.pk for place in outcome.places]).order_by("pk")
        live = [lease for lease in asked if lease.is_live(now)]
        won = [lease for lease in live if not lease.is_waiting]
        left = [lease.pattern for lease in asked if lease not in won]
        scene = Scene(request.agent.project_id, left, now, Effort())
        obstacles = [found for pattern in left if (found := scene.obstacle(request.claim(pattern)))]
        places = [lease for lease in live if lease.is_waiting]
        return Outcome(outcome.taken + won, outcome.renewed, places, obstacles)

    def attempt() -> Json | None:
        if (latest := as_it_stands()).places:
            return None
        activity.note(request.agent.pk)  # it has taken up its grant
        return show(latest)

    if not seconds:
        return show(as_it_stands())
    return Wait(request.agent.project_id, request.agent.pk, seconds, attempt, lambda: show(as_it_stands()))
