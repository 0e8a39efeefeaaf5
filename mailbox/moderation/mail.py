"""Holding, releasing, rejecting and redacting a message."""

from collections.abc import Callable
from typing import Annotated, Literal

from agentmail.mailbox.kernel import writes
from agentmail.mailbox.kernel.access import Caller, Right
from agentmail.mailbox.kernel.errors import Conflict, NotFound
from agentmail.mailbox.kernel.inputs import Id, Note, any_case
from agentmail.mailbox.kernel.operations import operation
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.models import Message, Project
from agentmail.mailbox.moderation.audit import audit, because
from agentmail.mailbox.moderation.rules import raise_flag
from agentmail.mailbox.services import delivery

REDACTED_SUBJECT = "[redacted]"
REDACTED_BODY = "[A moderator removed this message.]"

Action = Annotated[Literal["hold", "release", "reject", "redact", "dismiss"], any_case()]


def _require(message: Message, deed: str, *statuses: str) -> None:
    if message.status not in statuses:
        raise Conflict("WRONG_STATE", f"Message {message.pk} is {message.status}, so it cannot be {deed}.")


def _seen_in(message: Message) -> list[Project]:
    return writes.lock_all(message.postings.values_list("project_id", flat=True))


def _set_status(message: Message, status: str) -> None:
    message.status = status
    message.save(update_fields=["status"])


def _hold(message: Message, reason: str) -> str:
    _require(message, "held", Message.Status.DELIVERED)
    for project in _seen_in(message):
        writes.emit(
            project, "message.held", message_id=message.pk, days=delivery.withdraw(project, [message.pk])
        )
    _set_status(message, Message.Status.HELD)
    raise_flag(message, reason or "Held by a moderator.")
    return "is held for review. Its recipients no longer see it"


def _release(message: Message, reason: str) -> str:
    _require(message, "released", Message.Status.HELD, Message.Status.REJECTED)
    delivery.release(message)
    return "has been delivered"


def _reject(message: Message, reason: str) -> str:
    _require(message, "rejected", Message.Status.HELD)
    _set_status(message, Message.Status.REJECTED)
    writes.emit(message.project_id, "message.rejected", message_id=message.pk)
    return "was rejected, and will not be delivered"


def _redact(message: Message, reason: str) -> str:
    if message.redacted_ts:
        raise Conflict("WRONG_STATE", f"Message {message.pk} is already redacted.")
    # Replies repeat a subject, so they lose it too.
    replies = Message.objects.filter(
        postings__thread_key=message.thread_key, postings__project=message.project_id
    )
    echoes = replies.filter(
        reply_to__isnull=False, pk__gt=message.pk, subject__endswith=message.subject, redacted_ts=None
    )
    for reply in list(echoes) if message.subject else []:
        reply.subject = reply.subject.removesuffix(message.subject) + REDACTED_SUBJECT
        delivery.rewrite(reply, "message.retitled")
    message.subject, message.body_md, message.attachments = REDACTED_SUBJECT, REDACTED_BODY, []
    message.redacted_ts = writes.now()
    message.files.all().delete()
    message.deliveries.update(result="")
    delivery.rewrite(message, "message.redacted")
    readers = [
        agent for agent, _ in delivery.recipients_of(message) if message.status == Message.Status.DELIVERED
    ]
    for reader in readers:
        if reader != message.sender and not reader.is_system:
            delivery.notify(
                [reader], f"Message {message.pk} was redacted", "Do not use or repeat what it said."
            )
    return "was redacted"


_ACTIONS: dict[str, Callable[[Message, str], str]] = {
    "hold": _hold,
    "release": _release,
    "reject": _reject,
    "redact": _redact,
    "dismiss": lambda message, reason: "",
}


@operation(Right.MODERATE, destructive=True)
@writes.transactional
def moderate_message(caller: Caller, *, message_id: Id, action: Action, reason: Note = "") -> Json:
    """Hold, release, reject or redact a message, or dismiss its flag.

    Redacting removes its subject, body and attachments for good. `am archive scrub` then takes them out of
    Git's history.
    """
    found = Message.objects.filter(pk=message_id)
    homes = {
        home
        for pair in found.values_list("project_id", "deliveries__agent__project_id")
        for home in pair
        if home
    }
    writes.lock_all(homes)
    message = found.select_related("sender", "project").first()
    if message is None or not any(map(caller.reaches, homes)):
        raise NotFound("NOT_FOUND", f"Message {message_id} not found. It may have been purged.")
    if action == "dismiss":
        _require(
            message, "let stand: release or reject it", Message.Status.DELIVERED, Message.Status.REJECTED
        )
    news = _ACTIONS[action](message, reason)
    if message.status != Message.Status.HELD and (flags := list(message.flags.filter(resolved_at=None))):
        message.flags.filter(resolved_at=None).update(resolved_at=writes.now())
        writes.emit(message.project_id, "message.cleared", rows=flags, message_id=message.pk)
    if news and not message.sender.is_system:
        delivery.notify(
            [message.sender], f"Your message {message.pk}: {action}", f"It {news}.{because(reason)}"
        )
    audit(caller, writes.lock(message.project_id), f"{action} message", f"message {message.pk}", reason)
    return {"message_id": message.pk, "status": message.status, "redacted": message.redacted_ts is not None}
