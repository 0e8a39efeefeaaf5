"""What a database must do to hold the index."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentmail.mailbox.search.query import Node

TABLE = "search_index"


class Sql(NamedTuple):
    text: str
    params: Sequence[Any] = ()


def joined(word: str, parts: Sequence[Sql]) -> Sql:
    return Sql(
        f"({f' {word} '.join(part.text for part in parts)})", [p for part in parts for p in part.params]
    )


class Entry(NamedTuple):
    """A message's terms, as `tokens.indexed` gives them."""

    message_id: int
    subject: str
    body: str
    labels: str


class Engine(ABC):
    """SQL that it returns calls the index's row for a message `search_index`."""

    key: str  # the column that holds the message's id
    create: Sequence[str]

    @abstractmethod
    def insert(self, entry: Entry) -> None: ...

    @abstractmethod
    def match(self, node: Node) -> Sql:
        """A condition on the index's row. `node` is one that `is_searchable` accepts."""

    @abstractmethod
    def cost(self, node: Node) -> Sql:
        """A number for each row that `match(node)` finds: the lower, the more relevant."""

    def compact(self) -> None:  # noqa: B027
        """Drop what deleted entries left behind, if the database does not do that itself."""
