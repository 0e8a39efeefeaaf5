import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from tests.support.server import eventually
from tests.support.team import A, B, C, Team, ids


def last_active(team, name):
    return team.call("whois", agent_name=name)["last_active_ts"]


def parked(pool, team, name, action, *args, **kwargs):
    """Start a call, and return once the server has it."""
    before = last_active(team, name)
    future = pool.submit(action, *args, **kwargs)
    eventually(lambda: last_active(team, name) != before)
    return future


def test_a_send_ends_a_wait_and_is_read_once(live):
    with ThreadPoolExecutor() as pool:
        wait = parked(pool, live, B, live.call, "wait_for_mail", agent_name=B, thread_id="T")
        live.send(thread_id="other")
        sent = live.send(thread_id="T")
        assert [(m["id"], m["body_md"]) for m in wait.result(30)] == [(sent["id"], "text")]
    assert live.call("wait_for_mail", agent_name=B, thread_id="T", timeout_seconds=0.05) == []
    assert len(live.call("wait_for_mail", agent_name=B, after_cursor=0)) == 2


def test_mail_stays_unread_when_the_waiter_has_gone(server, live):
    arguments = {"project_key": live.key, "agent_name": B}
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "wait_for_mail", "arguments": arguments},
    }
    path, body = ("/mcp/", call) if live.door is server.mcp else ("/api/v1/tools/wait_for_mail", arguments)

    def calls():
        return server.mcp.read(f"resource://tooling/recent/600?project={live.slug}&agent={B}")["entries"]

    link, before = http.client.HTTPConnection(urlsplit(server.url).netloc), last_active(live, B)
    link.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {server.token}"})
    eventually(lambda: last_active(live, B) != before)
    link.close()
    eventually(lambda: any(entry["error"] == "CALLER_GONE" for entry in calls()))
    sent = live.send()
    assert ids(live.inbox(unread_only=True)) == [sent["id"]]


def test_a_release_hands_over_to_a_waiting_call(live):
    live.reserve(A, "a.py")
    with ThreadPoolExecutor() as pool:
        wait = parked(pool, live, B, live.reserve, B, "a.py", wait_seconds=60)
        live.release(A)
        assert [lease["path_pattern"] for lease in wait.result(30)["granted"]] == ["a.py"]
    timed_out = live.reserve(C, "a.py", wait_seconds=0.05)
    assert (
        timed_out["granted"],
        len(timed_out["queued"]),
        timed_out["conflicts"][0]["holders"][0]["agent"],
    ) == ([], 1, B)


def test_an_expiry_hands_over_with_no_other_call(server):
    team = Team(server.rest)
    team.call("acquire_build_slot", agent_name=A, slot="build", ttl_seconds=1)
    assert (
        team.call("acquire_build_slot", agent_name=B, slot="Build", wait_seconds=60)["granted"]["agent"] == B
    )
