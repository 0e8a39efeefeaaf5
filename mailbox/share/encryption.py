"""Encrypting a bundle with age."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyrage

from agentmail.mailbox.kernel.errors import Invalid, quoted


def recipients_of(texts: Sequence[str]) -> list[Any]:
    found = []
    for text in map(str.strip, texts):
        try:
            found.append((pyrage.ssh if text.startswith("ssh-") else pyrage.x25519).Recipient.from_str(text))
        except pyrage.RecipientError:
            raise Invalid(
                "INVALID_ARGUMENT",
                f"{quoted(text[:12])}... is no age recipient. Give an age1... or SSH public key.",
            ) from None
    return found


def encrypt(source: Path, target: Path, recipients: list[Any]) -> None:
    target.write_bytes(pyrage.encrypt(source.read_bytes(), recipients))


def decrypt(source: Path, identity_file: Path) -> bytes:
    raw = identity_file.read_bytes()
    text = raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")
    try:
        keys = [
            pyrage.x25519.Identity.from_str(word)
            for word in text.split()
            if word.startswith("AGE-SECRET-KEY-")
        ]
        return bytes(pyrage.decrypt(source.read_bytes(), keys or [pyrage.ssh.Identity.from_buffer(raw)]))
    except (pyrage.IdentityError, pyrage.DecryptError, OSError) as error:
        raise Invalid(
            "CANNOT_DECRYPT", f"{identity_file} does not open {source} ({error}). Use a recipient's key."
        ) from None
