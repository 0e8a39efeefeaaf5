"""Faults under load. `AM_TEST_LONG=1 pytest -s` makes it 100 kills, and prints the figures of the docs."""

import copy
import json
import os
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.faults.history import Crowd, violations
from tests.support.postgres import Postgres
from tests.support.programs import git
from tests.support.server import Server, eventually, is_gone
from tests.support.team import A, B, Team

KILLS = 102 if os.environ.get("AM_TEST_LONG") else 6


@contextmanager
def on_a_fixed_port(folder, **settings):
    with Server(folder, **settings) as server:
        server.env["HTTP_PORT"] = server.url.rpartition(":")[2]
        yield server


def family(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def check(crowd):
    server = crowd.server
    assert violations(crowd.history, crowd.mailbox()) == []
    eventually(lambda: server.rest.call("health_check")["archive"]["pending_events"] == 0, 180)
    assert [
        each
        for each in json.loads(server.am("doctor", "check", "--json").stdout)["findings"]
        if each["level"] == "fail"
    ] == []
    assert git(server.home / "archive" / "projects" / crowd.team.slug, "status", "--porcelain") == ""
    print(
        f"{len(crowd.history.acknowledged)} sends, {len(crowd.history.holds)} holds, {crowd.history.retries} "
        "retries"
    )


@pytest.mark.timeout(3000)
def test_kill_9_loses_and_doubles_nothing(tmp_path):
    with on_a_fixed_port(tmp_path / "home") as server:
        with Crowd(server) as crowd:
            for number in range(KILLS):
                processes = eventually(lambda: len(found := family(server)) >= 5 and found)
                crowd.progress()
                time.sleep(number * 0.37 % 1)  # so that kills land all over the worker's round
                if number % 3:
                    processes[0].kill()
                if number % 3 != 1:
                    server.process.kill()
                    server.process.wait()
                    server.start()
                eventually(lambda dead=processes: all(map(is_gone, dead)))
        check(crowd)
        mailbox = crowd.mailbox()
    planted = {
        "lost": lambda history, box: box.subjects.popitem(),
        "doubled": lambda history, box: box.subjects.update({0: "agent0-0"}),
        "cursor": lambda history, box: max(history.read.values(), key=len).pop(0),
        "overlap": lambda history, box: history.holds.append(
            (*history.holds[0][:2], "another", history.holds[0][3])
        ),
    }
    for kind, plant in planted.items():
        history, box = copy.deepcopy((crowd.history, mailbox))
        plant(history, box)
        assert {found.partition(":")[0] for found in violations(history, box)} == {kind}


@contextmanager
def writes_failing(server):
    """A file size limit stands in for a full disk, which only root could mount."""

    def limit(size):
        for process in [psutil.Process(server.process.pid), *family(server)]:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(4096)
    yield
    limit(resource.RLIM_INFINITY)


def readiness(server):
    return server.rest.request("GET", "/health/readiness").status


def test_a_full_disk_and_a_broken_archive(tmp_path):
    with on_a_fixed_port(tmp_path / "home") as server:
        with Crowd(server) as crowd:
            archive = server.home / "archive"
            lock = archive / "projects" / crowd.team.slug / ".git" / "refs" / "heads" / "main.lock"
            eventually(lock.with_name("main").exists)
            with writes_failing(server):
                eventually(lambda: crowd.history.retries > 50 and readiness(server) == 503)
            crowd.progress()
            assert eventually(lambda: readiness(server) == 200)

            def shows_in_health(words):
                return eventually(lambda: words in str(server.rest.call("health_check")["problems"]))

            def stays_locked():
                with suppress(FileNotFoundError):
                    lock.touch()
                    os.utime(lock, (2**32, 2**32))
                return "is stopped" in str(server.rest.call("health_check")["problems"])

            eventually(stays_locked)
            crowd.progress()
            lock.unlink()
            shutil.rmtree(archive / "locks")
            (archive / "locks").touch()  # nothing can be written there now, even by root
            shows_in_health("locks")
            crowd.progress()
            (archive / "locks").unlink()
        check(crowd)


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


def test_moving_to_postgres_two_servers_and_an_outage(postgres, tmp_path):
    with Server(tmp_path / "home") as before:
        team = Team(before.rest)
        first = team.send(subject="数据 from SQLite")
        backup = json.loads(before.am("archive", "save", "--json").stdout)["path"]
    restored = before.am("archive", "restore", backup, "--yes", AM_DATABASE_URL=postgres.url)
    assert restored.returncode == 0, restored.stderr
    settings = {"AM_DATABASE_URL": postgres.url, "HTTP_BEARER_TOKEN": before.token}
    with (
        on_a_fixed_port(tmp_path / "home", **settings) as one,
        Server(tmp_path / "other", AM_WORKER="0", **settings) as two,
    ):
        teams = [Team(server.mcp, [f"racer{n}" for n in range(16)], team.key) for server in (one, two)]
        assert [hit["id"] for hit in teams[1].call("search_messages", query="数据")] == [first["id"]]
        with ThreadPoolExecutor(16) as pool:
            for path in "abc":
                answers = pool.map(
                    lambda n, path=path: teams[n % 2].reserve(f"racer{n}", path)["granted"], range(16)
                )
                assert sum(map(bool, answers)) == 1
            seen = teams[1].call("whois", agent_name=A)["last_active_ts"]
            waiter = pool.submit(teams[1].call, "wait_for_mail", agent_name=A, timeout_seconds=600)
            eventually(lambda: teams[1].call("whois", agent_name=A)["last_active_ts"] != seen)
            assert teams[0].send(B, [A])["id"] == waiter.result(60)[0]["id"] > first["id"]
        with Crowd(one) as crowd:
            crowd.progress()
            postgres.stop()
            eventually(lambda: crowd.history.retries > 50 and readiness(one) == 503)
            postgres.start()
            crowd.progress(60)
        check(crowd)
