"""Whether the server is alive, and whether it can store anything."""

import asyncio
import time
from functools import partial
from urllib.parse import urlsplit

from django.db import connection

from agentmail.config import Http, Storage
from agentmail.mailbox.kernel.access import Caller, Right
from agentmail.mailbox.kernel.errors import AgentMailError, Unavailable
from agentmail.mailbox.kernel.operations import operation, resource
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.kernel.threads import Lane, run_in
from agentmail.mailbox.selectors.health import background_health
from agentmail.mailbox.services import pulses
from agentmail.serve.wire import Receive, Scope, Send, reply_json

PROBE_SECONDS = 5
FRESH_SECONDS = 1


class Readiness:
    """Tries a real write. The door is open to all, so callers share one try a second."""

    def __init__(self) -> None:
        self._probe: asyncio.Task[str | None] | None = None
        self._began = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._probe is None or (self._probe.done() and time.monotonic() - self._began > FRESH_SECONDS):
            self._probe, self._began = asyncio.create_task(self._write()), time.monotonic()
        probe = self._probe
        await asyncio.wait([probe], timeout=PROBE_SECONDS)
        if cause := probe.result() if probe.done() else "WRITES_STALLED":
            error = Unavailable(cause, "Writes cannot succeed now. Run `am doctor check` on the server.")
            await reply_json(send, error.status, {"status": "not_ready"} | error.as_json())
        else:
            await reply_json(send, 200, {"status": "ready"})

    async def _write(self) -> str | None:
        try:
            await run_in(Lane.WRITE, partial(pulses.beat, pulses.READINESS))
        except AgentMailError as error:
            return error.code
        return None


async def liveness(scope: Scope, receive: Receive, send: Send) -> None:
    await reply_json(send, 200, {"status": "alive"})


def _database_url() -> str:
    """Without the user, the password or options, which may hold one."""
    if connection.vendor == "sqlite":
        return f"sqlite:///{connection.settings_dict['NAME']}"
    parts = urlsplit(Storage.get().am_database_url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@operation(Right.READ, "mail")
def health_check(caller: Caller) -> Json:
    """Check that the server works.

    `status` is `degraded`, with `problems`, while the worker is down or the archive cannot keep up. Mail and
    reservations still work then.
    """
    http, background = Http.get(), background_health(caller)
    return {
        "status": "degraded" if background["problems"] else "ok",
        "environment": "production",
        "http_host": http.http_host,
        "http_port": http.http_port,
        "database_url": _database_url(),
    } | background


@resource("config/environment")
def environment(caller: Caller) -> Json:
    """Where the server listens and stores."""
    http = Http.get()
    return {
        "environment": "production",
        "database_url": _database_url(),
        "http": {"host": http.http_host, "port": http.http_port, "path": http.http_path},
    }
