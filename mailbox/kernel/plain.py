"""What no door lets in: text that cannot be stored, and JSON that is nested too deep."""

import json
import re
from typing import Any

from agentmail.mailbox.kernel import limits
from agentmail.mailbox.kernel.errors import Invalid

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _too_deep() -> Invalid:
    return Invalid("INVALID_ARGUMENT", f"The JSON is nested more than {limits.JSON_DEPTH} deep. Flatten it.")


def check_plain(value: Any, name: str, depth: int = 1) -> None:
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
            raise Invalid(
                "INVALID_ARGUMENT",
                f"{name} holds {what} at position {found.start()}. Remove it; "
                "binary data goes in an attachment.",
                argument=name,
            )
    elif isinstance(value, list | dict):
        if depth > limits.JSON_DEPTH:
            raise _too_deep()
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            check_plain(item, name, depth + 1)


def parse_json(raw: bytes) -> Any:
    # Each container costs some sixty bytes of memory for two or three of input.
    if raw.count(b"[") + raw.count(b"{") + raw.count(b",") > limits.JSON_ITEMS:
        raise Invalid("INVALID_ARGUMENT", "The JSON has too many items. Send them in several calls.")
    try:
        return json.loads(raw)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Invalid("INVALID_JSON", f"The request is not JSON: {error}. Send one JSON object.") from None
