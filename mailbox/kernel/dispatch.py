"""Runs an operation for a door: on the right thread, parked if it waits, counted, and with one error type."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from agentmail.mailbox.kernel import activity, usage, wakeups
from agentmail.mailbox.kernel.access import Caller, Right
from agentmail.mailbox.kernel.errors import AgentMailError, Internal, Unavailable
from agentmail.mailbox.kernel.operations import Operation
from agentmail.mailbox.kernel.results import Wait
from agentmail.mailbox.kernel.threads import Lane, run_in

log = logging.getLogger(__name__)

Gone = Callable[[], Awaitable[object]]
"""Returns once the caller has hung up. A door that cancels the call in that case needs none."""


class Answer(NamedTuple):
    result: Any
    format: str


async def dispatch(
    operation: Operation, caller: Caller, arguments: Mapping[str, Any], gone: Gone | None = None
) -> Answer:
    began, failure = time.perf_counter(), None
    try:
        call = operation.prepare(caller, arguments)
        result = await run_in(call.lane, call.run)
        if isinstance(result, Wait):
            result = await _unless_gone(_park(result, caller), gone)
        return Answer(result, call.format)
    except AgentMailError as error:
        failure = error.code
        raise
    except Exception as error:
        failure = "INTERNAL_ERROR"
        log.exception("%s failed", operation.name)
        raise Internal(
            failure,
            f"{operation.name} failed inside the server, whose log has the details. Please report it.",
        ) from error
    finally:
        usage.record(operation.name, arguments, time.perf_counter() - began, failure)


async def _park(wait: Wait, caller: Caller) -> Any:
    deadline = time.monotonic() + wait.seconds
    with wakeups.watch((wait.project_id, wait.agent_id)) as watch:
        news = True
        while not news or (result := await run_in(Lane.READ, wait.attempt)) is None:
            if wait.is_activity and not caller.human and caller.right >= Right.ACT:
                activity.note(wait.agent_id)  # an agent that waits is alive
            if (left := deadline - time.monotonic()) <= 0:
                return await run_in(Lane.READ, wait.give_up)
            news = await watch.news(min(left, activity.INTERVAL.total_seconds()))
        return result


async def _unless_gone(parked: Awaitable[Any], gone: Gone | None) -> Any:
    if gone is None:
        return await parked
    answer, hang_up = asyncio.ensure_future(parked), asyncio.ensure_future(gone())
    try:
        await asyncio.wait([answer, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise Unavailable("CALLER_GONE", "The caller hung up while waiting. Call again.")
        return answer.result()
    finally:
        answer.cancel()
        hang_up.cancel()
