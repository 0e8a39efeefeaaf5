"""What an operation may return, besides a JSON object, a list or a text."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


class Page(list[Json]):
    """A list that may have stopped early. `next_step` then says how to go on."""

    def __init__(self, items: Iterable[Json] = (), next_step: str | None = None) -> None:
        super().__init__(items)
        self.next_step = next_step
        self.notes: Json = {}
        """Keys that stand beside `result`."""


class Hits(Page):
    """A list that shows as `{"result": [...]}` in text too, as classic searches do."""


class Illustrated(Json):
    """An object with a picture, which MCP can show to a model."""

    image: tuple[str, bytes] | None = None


@dataclass(frozen=True)
class Wait:
    """No answer yet. The door parks the call, which then holds no thread and no connection."""

    project_id: int
    agent_id: int
    seconds: float
    attempt: Callable[[], Any]
    """Run on a reader thread after each event that wakes the agent. None means: go on waiting."""
    give_up: Callable[[], Any]
    """The answer when time is up."""
    is_activity: bool = True


def structured(result: Any) -> Json:
    """A result as one JSON object."""
    if isinstance(result, dict):
        return result
    if isinstance(result, Page):
        return {"result": result} | result.notes | ({"has_more": True} if result.next_step else {})
    return {"result": result}


def as_toon(result: Any) -> Json:
    """The same data in TOON, which spells a list of like objects as a table."""
    import toon_format

    data = structured(result)
    return {"format": "toon", "data": toon_format.encode(json.loads(json.dumps(data)))}


def paged(found: list[Json], limit: int, key: str) -> Json:
    """One page, from a query that asked for one item more. `key` names the item's cursor."""
    return {"result": found[:limit], "next_cursor": found[limit - 1][key] if len(found) > limit else None}
