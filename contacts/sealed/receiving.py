"""Filing opened mail in a home's store."""

import time
from collections.abc import Collection

from agentmail.contacts.sealed import trust
from agentmail.contacts.sealed.addresses import Address, parse_address
from agentmail.contacts.sealed.envelopes import Letter
from agentmail.contacts.sealed.home import Home
from agentmail.contacts.sealed.keys import PublicKeys
from agentmail.contacts.sealed.network import Network
from agentmail.contacts.sealed.store import Record, Store


def file_letters(
    home: Home, letters: list[Letter], network: Network, allowed: Collection[str]
) -> list[Record]:
    """Store what is new and try held mail again. Returns a line on each that arrived or was let in."""
    before = home.store()
    due = _due_for_retry(before)
    if not letters and not due:
        return []
    claims = [(letter.sender, letter.keys) for letter in letters] + [_claim_of(message) for message in due]
    senders = [sender for sender, keys in claims if trust.needs_lookup(keys, before.pin(sender))]
    lookups = trust.look_up_senders(senders, network, allowed)

    # Read again under the lock: another process may have filed the same page meanwhile.
    with home.changing_store() as store:
        filed = []
        for key in (message["id"] for message in due):
            if "retry" in (message := store.messages.get(key, {})) and _retry(store, message, lookups):
                filed.append(message)
        for letter in letters:
            if not _is_repeat(store, letter):
                filed.append(_file(store, letter, lookups))
        return [_line(store, message) for message in filed]


def retry_soon(store: Store, domain: str) -> None:
    for message in store.messages.values():
        if "retry" in message and message["peer"].endswith(f"@{domain}"):
            message["retry"].update(failures=0, at=0)


def _due_for_retry(store: Store) -> list[Record]:
    now = time.time()
    due = [
        message
        for message in store.messages.values()
        if "retry" in message
        and message["retry"]["at"] <= now < message["created_at"] + trust.RETRY_FOR_SECONDS
    ]
    return sorted(due, key=lambda message: message["retry"]["at"])[: trust.RETRIES_PER_CHECK]


def _claim_of(message: Record) -> tuple[Address, PublicKeys]:
    return parse_address(message["peer"]), PublicKeys(message["retry"]["sign"], message["retry"]["box"])


def _copies(store: Store, peer: str, message_id: str) -> list[Record]:
    return [
        message
        for message in store.messages.values()
        if message.get("msg_id") == message_id and message["peer"] == peer and message["direction"] == "in"
    ]


def _is_repeat(store: Store, letter: Letter) -> bool:
    # Anyone can claim a sender and an id, so a held message stands only for itself.
    return any(
        copy["status"] != "held" or copy.get("digest") == letter.digest
        for copy in _copies(store, str(letter.sender), letter.id)
    )


def _file(store: Store, letter: Letter, lookups: trust.Lookups) -> Record:
    message = store.add(
        "in",
        msg_id=letter.id,
        thread=letter.thread,
        peer=str(letter.sender),
        recipients=letter.recipients,
        kind=letter.kind,
        subject=letter.subject,
        text=letter.text,
        in_reply_to=letter.in_reply_to,
        read=False,
        digest=letter.digest,
    )
    _settle(store, message, letter.sender, letter.keys, letter.flaw, lookups)
    return message


def _retry(store: Store, message: Record, lookups: trust.Lookups) -> bool:
    if any(copy["status"] == "new" for copy in _copies(store, message["peer"], message["msg_id"])):
        del message["retry"]
        return False
    _settle(store, message, *_claim_of(message), None, lookups)
    return bool(message["status"] == "new")


def _settle(
    store: Store,
    message: Record,
    sender: Address,
    keys: PublicKeys | None,
    flaw: str | None,
    lookups: trust.Lookups,
) -> None:
    pin = store.pin(sender)
    verdict = trust.judge(sender, keys, flaw, pin, lookups)
    message.update(status=verdict.status, problem=verdict.problem, verified=verdict.status == "new")
    failures = message.pop("retry", {}).get("failures", 0) + 1
    if keys and verdict.retry:
        at = time.time() + trust.retry_delay(failures)
        message["retry"] = {"sign": keys.sign, "box": keys.box, "failures": failures, "at": at}
    elif keys and verdict.status == "new" and pin is None:
        store.set_pin(sender, trust.Pin(keys, "unknown"))


def _line(store: Store, message: Record) -> Record:
    line = {field: message[field] for field in ("id", "peer", "subject", "status", "kind")}
    line["trust"] = store.trust_in(message["peer"])
    return line | ({"problem": message["problem"]} if message["problem"] else {})
