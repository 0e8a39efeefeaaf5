import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from agentmail.doctor.checks import has_wal_race
from tests.support.programs import git
from tests.support.server import Server, eventually
from tests.support.team import A, B, Team

pytestmark = pytest.mark.sqlite_only
SECRET = "hunter2hunter2"


def report(server, *arguments, code=0):
    done = server.am(*arguments, "--json")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def failing(server):
    return sorted(
        {
            each["name"]
            for each in json.loads(server.am("doctor", "check", "--json").stdout)["findings"]
            if each["level"] == "fail"
        }
    )


def settle(server):
    eventually(lambda: server.rest.call("health_check")["archive"]["pending_events"] == 0)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A mailbox with a backup that was taken while serving, and a redaction after that."""
    with Server(tmp_path_factory.mktemp("made") / "home") as server:
        team = Team(server.rest)
        team.call(
            "acknowledge_message",
            agent_name=B,
            message_id=team.send(attachments=[{"name": "a", "data_base64": "AAAA"}])["id"],
        )
        leak = team.send(subject=SECRET, body_md=SECRET)
        team.reserve(A, "a.py")
        settle(server)
        backup, saved = report(server, "archive", "save")["path"], team.inbox()
        assert "SERVER_RUNNING" in server.am("archive", "restore", backup, "--yes", "--json").stdout
        server.overseer.call("moderate_message", message_id=leak["id"], action="redact")
        return {"home": server.home, "team": team, "saved": saved, "inbox": team.inbox()}


@pytest.fixture
def copy(made, tmp_path):
    server = Server(shutil.copytree(made["home"], tmp_path / "home"))
    server.repository = server.home / "archive" / "projects" / made["team"].slug
    return server


def inbox(server, made):
    return server.rest.call("fetch_inbox", project_key=made["team"].slug, agent_name=B)


def test_repair_mends_what_check_finds(copy):
    assert failing(copy) == []
    with closing(sqlite3.connect(copy.home / "agentmail.sqlite3")) as database, database:
        database.execute("DELETE FROM search_index")
    shutil.rmtree(copy.home / "attachments")
    git(copy.repository, "reset", "-q", "--hard", "HEAD~1")
    (copy.home / "token").chmod(0o644)
    assert failing(copy) == ["archive", "attachments", "search index"]
    assert copy.am("doctor", "repair").returncode == 2
    assert len(report(copy, "doctor", "repair", "--yes")["mended"]) == 4
    assert failing(copy) == [] and len(report(copy, "archive", "list")["backups"]) == 2


def test_a_ruined_database_is_rebuilt_and_kept(copy, made):
    (copy.home / "agentmail.sqlite3").write_bytes(b"ruined" * 9000)
    (copy.repository / "messages" / "broken.md").write_text("---json\n{")
    git(copy.repository, "add", ".")
    git(copy.repository, "commit", "-qm", "Damage")
    assert failing(copy) == ["database"] and "am doctor check" in copy.am("serve-http").stderr
    rebuilt = report(copy, "doctor", "reconstruct", "--yes")
    assert ["broken.md" in line for line in rebuilt["damaged"]] == [True] and rebuilt["not_in_git"]
    assert next((copy.home / "set-aside").glob("*/agentmail.sqlite3")).read_bytes().startswith(b"ruined")
    with copy:
        assert inbox(copy, made) == made["inbox"]
        team = Team(copy.rest, key=made["team"].key)
        assert team.reserve(B, "a.py")["conflicts"] and team.send()["id"] > made["inbox"][0]["id"]
        settle(copy)


def test_a_restore_keeps_the_present_state_and_refuses_a_damaged_backup(copy, made):
    (backup,) = (copy.home / "backups").glob("*.zip")
    with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(bad := copy.home / "bad.zip", "w") as changed:
        for name in whole.namelist():
            changed.writestr(name, whole.read(name).replace(b"hello", b"jello"))
    assert report(copy, "archive", "restore", bad, "--yes", code=1)["error"]["type"] == "BACKUP_DAMAGED"
    report(copy, "archive", "restore", backup.name, "--yes")
    assert failing(copy) == [] and git(copy.repository, "status", "--porcelain") == ""
    side_files = ("agentmail.sqlite3-wal", "agentmail.sqlite3-shm")  # there unless SQLite closed cleanly
    kept = [path.name for path in (copy.home / "set-aside").glob("*/*") if path.name not in side_files]
    assert sorted(kept) == ["agentmail.sqlite3", "projects"]
    with copy:
        assert inbox(copy, made) == made["saved"]
        assert copy.rest.call("search_messages", project_key=made["team"].slug, query=SECRET)


def test_scrubbing_takes_redacted_text_out_of_history(copy):
    def everything():
        return git(copy.repository, "log", "--all", "--reflog", "-p", "--name-status") + git(
            copy.repository, "log", "--all", "-p"
        )

    commits = git(copy.repository, "log", "--format=%B")
    assert report(copy, "archive", "scrub", "--dry-run")["projects"] and SECRET in everything()
    assert [
        path.endswith(".zip") for path in report(copy, "archive", "scrub", "--yes")["may_still_hold_it"]
    ] == [True]
    assert SECRET not in everything() and git(copy.repository, "fsck", "--unreachable") == ""
    assert not [file for file in copy.home.glob("agentmail.sqlite3*") if SECRET.encode() in file.read_bytes()]
    assert git(copy.repository, "log", "--format=%B") == commits and failing(copy) == []


@pytest.mark.parametrize(
    ("version", "affected"),
    [((3, 40, 1), True), ((3, 44, 6), False), ((3, 50, 6), True), ((3, 51, 2), True), ((3, 51, 3), False)],
)
def test_which_sqlite_has_the_race(version, affected):
    assert has_wal_race(version) is affected
