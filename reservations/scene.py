"""The leases that matter to some patterns at one moment, and what the rules say about them."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from agentmail.reservations import queries
from agentmail.reservations.line import Blockers, Claim, Claims, Clash, Line
from agentmail.reservations.models import Lease
from agentmail.reservations.patterns import Effort, Pattern
from agentmail.reservations.schemas import Obstacle, Rival

LINE_STEPS = 3_000_000  # a full queue on one path takes half a million


def current_line(project_id: int, now: datetime, effort: Effort) -> tuple[Line, dict[int, Lease]]:
    """The whole queue with the holders in its way, and those leases by id."""
    places = [lease for lease in queries.queued(project_id) if lease.is_waiting and lease.is_live(now)]
    near = queries.live_near(project_id, [place.pattern for place in places], now)
    holders = [lease for lease in near if not lease.is_waiting]
    line = Line([lease.claim for lease in holders], [place.claim for place in places], effort)
    return line, {lease.pk: lease for lease in holders + places}


class Scene:
    def __init__(self, project_id: int, patterns: Sequence[Pattern], now: datetime, effort: Effort) -> None:
        self._project_id, self._now = project_id, now
        near = queries.live_near(project_id, patterns, now)
        self._leases = {lease.pk: lease for lease in near}
        self._holders = Claims((lease.claim for lease in near if not lease.is_waiting), effort)
        self._places = Claims((lease.claim for lease in near if lease.is_waiting), effort)

    @cached_property
    def _line(self) -> Line:
        line, leases = current_line(self._project_id, self._now, Effort(LINE_STEPS))
        self._leases = leases | self._leases
        return line

    def own_lease(self, asked: Claim) -> Lease | None:
        return self._leases[claim.id] if (claim := self._holders.own(asked)) else None

    def own_place(self, asked: Claim) -> Lease | None:
        return self._leases[claim.id] if (claim := self._places.own(asked)) else None

    def holders_against(self, asked: Claim) -> list[Rival]:
        return self._rivals(list(self._holders.clashes(asked)))

    def obstacle(self, asked: Claim) -> Obstacle | None:
        blockers = Blockers(list(self._holders.clashes(asked)))
        # Only a request that meets a waiter pays for working out the whole queue.
        if any(self._places.clashes(asked)):
            place = self.own_place(asked)
            keeps_place = place and place.exclusive == asked.exclusive and place.pk in self._line.blockers
            turn = self._line.blockers[place.pk] if place and keeps_place else self._line.blockers_of(asked)
            blockers.waiters = turn.waiters
        if not blockers:
            return None
        return Obstacle(asked.pattern, self._rivals(blockers.holders), self._rivals(blockers.waiters))

    def _rivals(self, clashes: list[Clash]) -> list[Rival]:
        return [
            Rival(self._leases[claim.id], example)
            for claim, example in sorted(clashes, key=lambda c: c.claim.id)
        ]
