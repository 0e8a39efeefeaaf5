import socket
import subprocess

import psutil
import pytest

from tests.support.programs import git, script
from tests.support.server import Server, eventually, is_gone
from tests.support.team import A, B, Team


def commits_with(server, team, text):
    folder = server.home / "archive" / "projects" / team.slug
    return folder.exists() and any(text in file.read_text() for file in folder.glob("messages/**/*.md"))


def whole_cluster(server):
    return eventually(
        lambda: len(found := psutil.Process(server.process.pid).children(recursive=True)) >= 5 and found
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"HTTP_PORT": "eighty"}, "Bad setting HTTP_PORT"),
        ({"HTTP_JWT_ENABLED": "1"}, "HTTP_JWT_SECRET"),
        ({"AM_HOME": "/dev/null/x"}, "AM_HOME"),
        ({}, "is taken"),
    ],
)
def test_a_bad_start_gets_one_line(tmp_path, settings, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        env = Server(tmp_path / "home").env | {"HTTP_PORT": str(taken.getsockname()[1])} | settings
        done = subprocess.run(
            [script("am"), "serve-http"], env=env, capture_output=True, text=True, timeout=120
        )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and words in done.stderr


@pytest.mark.sqlite_only
def test_a_second_start_finds_the_first(server):
    assert server.url in server.am("serve-http").stderr
    assert server.am("serve-http", "--reuse-running").returncode == 0


def test_the_worker_comes_back_and_nothing_outlives_the_server(tmp_path):
    with Server(tmp_path / "home") as server:
        team = Team(server.mcp)
        first = whole_cluster(server)
        first[0].kill()
        team.send(body_md="after the worker died")
        eventually(lambda: commits_with(server, team, "after the worker died"))
        assert all(map(is_gone, first))
        team.reserve(A, "a.py")
        team.reserve(B, "a.py", queue=True)
        second = whole_cluster(server)
        second[0].kill()
        server.process.kill()
        eventually(lambda: all(map(is_gone, second)))
    with server:
        team.door = server.mcp
        team.release(A)
        assert [lease["agent"] for lease in team.call("list_file_reservations")] == [
            B
        ]  # the queue outlived it
        third = whole_cluster(server)
        eventually(lambda: server.rest.call("health_check")["archive"]["pending_events"] == 0)
        team.send(body_md="last words")
    assert server.process.returncode == 0 and commits_with(server, team, "last words")
    eventually(lambda: all(map(is_gone, third)))
    assert git(server.home / "archive" / "projects" / team.slug, "status", "--porcelain") == ""
    assert "Traceback" not in server.log.read_text()
