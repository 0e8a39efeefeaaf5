"""The full-text index of each database, behind one interface."""

from agentmail.mailbox.search.engines.base import Engine
from agentmail.mailbox.search.engines.postgres import TsVector
from agentmail.mailbox.search.engines.sqlite import Fts5

ENGINES: dict[str, Engine] = {"sqlite": Fts5(), "postgresql": TsVector()}
