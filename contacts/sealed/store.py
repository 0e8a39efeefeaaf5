"""The contacts and messages of store.json, and the boxes that are views of them."""

import secrets
import time
from typing import Any

from agentmail.contacts.sealed import limits
from agentmail.contacts.sealed.addresses import Address
from agentmail.contacts.sealed.keys import PublicKeys
from agentmail.contacts.sealed.trust import UNTRUSTED, Pin

BOXES = ("inbox", "requests", "held", "sent")
MESSAGE_FIELDS = (
    "id", "msg_id", "thread", "direction", "peer", "recipients", "kind", "subject", "text", "status",
    "verified", "problem", "in_reply_to", "created_at", "read",
)  # fmt: skip

Record = dict[str, Any]


class Store:
    """Changes `document` in place, so fields that other clients wrote survive."""

    def __init__(self, document: Record) -> None:
        """Raises ValueError if it is not a store."""
        self.document = document
        self.contacts = _table(document, "contacts", ("sign_pub", "box_pub", "trust"))
        self.messages = _table(document, "messages", ("id", "direction", "peer", "status"))

    def pin(self, address: Address) -> Pin | None:
        contact = self.contacts.get(str(address))
        return Pin(PublicKeys(contact["sign_pub"], contact["box_pub"]), contact["trust"]) if contact else None

    def trust_in(self, peer: str) -> str:
        return str(self.contacts.get(peer, {}).get("trust", "unknown"))

    def set_pin(self, address: Address, pin: Pin) -> None:
        now = time.time()
        contact = self.contacts.setdefault(
            str(address), {"address": str(address), "nickname": "", "verified": False, "first_seen": now}
        )
        if contact.get("safety_number") != pin.keys.safety_number:
            contact["verified"] = False
        contact.update(
            sign_pub=pin.keys.sign,
            box_pub=pin.keys.box,
            safety_number=pin.keys.safety_number,
            trust=pin.trust,
            updated_at=now,
        )

    def add(self, direction: str, **fields: Any) -> Record:
        key = f"{direction}-{secrets.token_hex(6)}"
        self.messages[key] = {"id": key, "direction": direction, "created_at": time.time(), **fields}
        return self.messages[key]

    def box(self, name: str) -> list[Record]:
        """Newest first."""
        found = [message for message in reversed(self.messages.values()) if self.box_of(message) == name]
        found.sort(key=lambda message: message.get("created_at") or 0, reverse=True)
        return found[: limits.BOX_MESSAGES]

    def box_of(self, message: Record) -> str | None:
        if message["direction"] == "out":
            return "sent"
        if message["status"] == "new":
            return "requests" if self.trust_in(message["peer"]) == "unknown" else "inbox"
        return "held" if message["status"] == "held" else None

    def threads(self, box: str) -> list[Record]:
        by_thread: dict[Any, list[Record]] = {}
        for message in self.box(box):
            by_thread.setdefault(message.get("thread"), []).append(message)
        return [
            {
                "thread": thread,
                "count": len(messages),
                "unread": sum(map(_is_unread, messages)),
                "peers": sorted({message["peer"] for message in messages}),
                "last_at": messages[0].get("created_at"),
                "last": shown(messages[0]),
            }
            for thread, messages in by_thread.items()
        ]

    def unread(self) -> int:
        return sum(_is_unread(message) for message in self.messages.values() if message["status"] == "new")


def shown(message: Record) -> Record:
    """A message as every door gives it out: the warning comes before a foreign body."""
    warning = {"warning": UNTRUSTED} if message["direction"] == "in" else {}
    return warning | {field: message.get(field) for field in MESSAGE_FIELDS}


def _is_unread(message: Record) -> bool:
    return message["direction"] == "in" and not message.get("read")


def _table(document: Record, name: str, needed: tuple[str, ...]) -> dict[str, Record]:
    table = document.setdefault(name, {})
    if not isinstance(table, dict):
        raise ValueError(f"{name} is not an object")
    for key, record in table.items():
        if not isinstance(record, dict) or not all(isinstance(record.get(field), str) for field in needed):
            raise ValueError(f"{key!r} in {name} needs {', '.join(needed)}")
    return table
