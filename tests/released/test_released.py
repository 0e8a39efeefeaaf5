"""What a release stored opens whole. The tokens in these folders open nothing else."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.doors import Rest
from tests.support.server import Server
from tests.support.team import A, B, Team

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/kept.json"))


def as_released(now, then):
    """Without the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


@pytest.mark.parametrize("source", [pytest.param("folder", marks=pytest.mark.sqlite_only), "backup", "git"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_it_opens_whole(release, source, tmp_path):
    kept, server = json.loads((release / "kept.json").read_text()), Server(tmp_path / "home")
    if source == "backup":
        assert server.am("archive", "restore", release / "backup.zip", "--yes").returncode == 0
    else:
        with tarfile.open(release / "home.tar.xz") as packed:
            packed.extractall(tmp_path, filter="data")
        server.home.chmod(0o700)
        status = server.am("sealed", "status", "--home", server.home / "sealed")
        assert json.loads(status.stdout)["safety_number"] == kept["safety_number"]
    if source == "git":
        for file in server.home.glob("agentmail.sqlite3*"):
            file.unlink()
        assert server.am("doctor", "reconstruct", "--yes").returncode == 0
    assert "ACK_TTL_SECONDS=600" in (server.home / "config.env").read_text()

    with server:
        reader = server.rest if source == "git" else Rest(server.url, kept["api_key"])
        events = reader.checked("GET", f"/api/v1/projects/projects-shop/events?limit={len(kept['events'])}")
        assert as_released(events["result"], kept["events"]) == kept["events"]
        for tool, asked, answer in kept["answers"]:
            assert as_released(server.overseer.call(tool, **asked), answer) == answer, tool
        leases = server.mcp.read("resource://file_reservations/projects-shop")
        assert {(A, "src/**", "T-1")} <= {
            (each["agent"], each["path_pattern"], each["reason"]) for each in leases
        }
        team = Team(server.rest, [], "/projects/shop")
        assert [link["to"] for link in team.call("list_contacts", agent_name=B)] == [A]
        assert "Money is in cents." in server.rest.call("get_board", project=team.key)
        token = {} if source == "git" else {"sender_token": kept["agent_token"]}
        assert team.send(A, [A], **token)["id"] > kept["answers"][0][2][0]["id"]
        findings = json.loads(server.am("doctor", "check", "--json").stdout)["findings"]
        assert [each for each in findings if each["level"] == "fail"] == []
