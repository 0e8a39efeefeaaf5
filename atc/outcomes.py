"""Finding out whether a decision was right."""

from agentmail.atc.learning import HORIZON
from agentmail.atc.models import Decision, Rollup
from agentmail.atc.situation import Situation
from agentmail.mailbox.kernel import activity, writes
from agentmail.mailbox.models import Delivery
from agentmail.reservations.models import Lease

Kind = Decision.Kind


def outcome_of(decision: Decision, seen: Situation) -> tuple[str, bool] | None:
    """What happened and whether that bears it out; or None, while it is too soon to say."""
    topic, *ids = decision.about.split(":")
    # Each: whether it has happened, and the verdicts if it has and if it never does.
    if topic == "silence":
        happened = activity.last_active(decision.agent) > decision.created_ts
        verdicts = ("The agent came back.", False), ("The agent stayed away.", True)
    elif topic == "ack":
        happened = not Delivery.objects.filter(pk=int(ids[0]), ack_ts=None).exists()
        verdicts = ("The acknowledgement came.", True), ("No acknowledgement came.", False)
    elif topic == "unseen":
        happened = not Delivery.objects.filter(pk=int(ids[0]), read_ts=None).exists()
        verdicts = ("It was read after all.", False), ("It stayed unread.", True)
    elif topic == "place":
        happened = not Lease.objects.filter(pk=int(ids[0]), granted_ts=None, released_ts=None).exists()
        verdicts = ("The conflict cleared.", True), ("The conflict went on.", False)
    else:
        happened = [int(each) for each in ids[:2]] not in [
            [loop.first.pk, loop.second.pk] for loop in seen.loops
        ]
        verdicts = ("The loop ended.", True), ("The loop went on.", False)
    return verdicts[0] if happened else verdicts[1] if seen.now - decision.created_ts >= HORIZON else None


def resolve(decision: Decision, outcome: str, was_right: bool) -> None:
    """Inside a write that holds its project. It counts once, whoever else tries."""
    unresolved = Decision.objects.filter(pk=decision.pk, resolved_ts=None)
    if not unresolved.update(outcome=outcome, was_right=was_right, resolved_ts=writes.now()):
        return
    stratum = {name: getattr(decision, name) for name in ("project_id", "program", "kind", "mode")}
    rollup, _ = Rollup.objects.get_or_create(**stratum)
    rollup.right += was_right
    rollup.wrong += not was_right
    rollup.squared_error += (decision.confidence - was_right) ** 2
    rollup.save()
