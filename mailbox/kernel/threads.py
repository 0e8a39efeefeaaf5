"""The server's long-lived threads, each with its own database connection.

SQLite takes one writer at a time, and a queue is fairer than its busy handler. Outside the server
(commands, the worker, tests) there are no such threads, and everything runs where it is called.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import Enum
from typing import TypeVar

from django.db import DatabaseError, Error, IntegrityError, InterfaceError, ProgrammingError, connection

from agentmail.mailbox.kernel import sql
from agentmail.mailbox.kernel.errors import Unavailable

T = TypeVar("T")


class Lane(Enum):
    WRITE = "write"
    READ = "read"
    SLOW = "slow"
    """For work that waits on the disk, Git or the network, and must not hold up the others."""


_pools: dict[Lane, ThreadPoolExecutor] = {}
_here = threading.local()
_TURN_SECONDS = 0.005
_usual_seconds = dict.fromkeys(Lane, 0.0)


def _begin(lane: Lane) -> None:
    _here.lane = lane
    sql.keep_connection()


def start() -> None:
    sizes = {Lane.WRITE: 1 if connection.vendor == "sqlite" else 6, Lane.READ: 2, Lane.SLOW: 6}
    for lane, size in sizes.items():
        _pools[lane] = ThreadPoolExecutor(size, lane.value, initializer=_begin, initargs=(lane,))


def stop() -> None:
    """Finish what was accepted. Writers go last, since the others hand work to them."""
    for lane in (Lane.SLOW, Lane.READ, Lane.WRITE):
        if lane in _pools:
            _pools[lane].shutdown()
            del _pools[lane]


async def run_in(lane: Lane, work: Callable[[], T]) -> T:
    if lane is Lane.SLOW or lane not in _pools or not sql.is_sqlite():
        return await asyncio.get_running_loop().run_in_executor(_pools.get(lane), guarded, work)
    turn = threading.Lock()
    turn.acquire()
    future = _pools[lane].submit(_take_turn, lane, turn, work)
    # SQLite lets go of the GIL at every step, and two threads that trade it so often both crawl.
    # So while work is quick, the event loop stands still for it.
    if _usual_seconds[lane] < _TURN_SECONDS and turn.acquire(timeout=_TURN_SECONDS) and future.done():
        return future.result()
    return await asyncio.wrap_future(future)


def _take_turn(lane: Lane, turn: threading.Lock, work: Callable[[], T]) -> T:
    _here.turn, began = turn, time.perf_counter()
    try:
        return guarded(work)
    finally:
        _usual_seconds[lane] += (time.perf_counter() - began - _usual_seconds[lane]) / 50
        end_turn()


def end_turn() -> None:
    """Let the event loop go on, since this thread now waits for the disk."""
    if turn := getattr(_here, "turn", None):
        _here.turn = None
        turn.release()


def run_in_writer(work: Callable[[], T]) -> T:
    pool = _pools.get(Lane.WRITE)
    # Inside someone else's transaction (the admin's, say) the writer would wait for this very thread.
    if pool is None or getattr(_here, "lane", None) is Lane.WRITE or connection.in_atomic_block:
        return work()
    return pool.submit(guarded, work).result()


def guarded(work: Callable[[], T]) -> T:
    """Run `work`, and turn a database that is down, full or locked into an error that says so."""
    try:
        return work()
    except (IntegrityError, ProgrammingError):
        raise
    except (DatabaseError, InterfaceError) as error:
        if not connection.in_atomic_block:
            with suppress(Error):
                connection.close()
        cause = str(error).strip().partition("\n")[0]
        raise Unavailable(
            "STORAGE_UNAVAILABLE",
            f"The database cannot be used: {cause}. Try again shortly (a send with the same "
            "idempotency_key is never doubled); if it goes on, run `am doctor check`.",
        ) from error
