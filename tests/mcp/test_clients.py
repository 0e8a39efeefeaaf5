import asyncio
import json
import os
import signal
import subprocess

import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.support.programs import git, make_checkout, script
from tests.support.server import Server
from tests.support.team import B, C, Team
from tests.support.walkthrough import over_http, walk_through


def over_stdio(env, *arguments, cwd=None, **options):
    return Client(
        StdioServerParameters(command=script("mcp-agent-mail"), args=list(arguments), env=env, cwd=cwd),
        **options,
    )


def connect(server, transport, **options):
    return (
        over_http(f"{server.url}/mcp/", server.token, **options)
        if transport == "http"
        else over_stdio(server.env, **options)
    )


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_walkthrough(server, transport, mode, version):
    async def run():
        async with connect(server, transport, mode=mode) as client:
            await walk_through(client)
            return client.protocol_version

    assert asyncio.run(run()) == version


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_an_inbox_can_be_subscribed_to(server, transport):
    team = Team(server.rest)
    mine, other = (f"resource://inbox/{name}?project={team.slug}" for name in (B, C))

    async def run():
        async with (
            connect(server, transport) as client,
            client.listen(resource_subscriptions=[other, mine]) as events,
        ):
            team.send()
            return (await asyncio.wait_for(anext(events), 60)).uri

    assert asyncio.run(run()) == mine


def test_stdio_starts_the_server_that_it_needs(tmp_path):
    env = Server(tmp_path / "home", AM_WORKER="0").env
    call = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "health_check"}}
    try:
        done = subprocess.run(
            [script("mcp-agent-mail")],
            input=f"oops\n{json.dumps(call)}\n",
            env=env,
            capture_output=True,
            text=True,
            timeout=120,
        )
    finally:
        started = psutil.Process(json.loads((tmp_path / "home" / "server.json").read_text())["pid"])
        os.kill(started.pid, signal.SIGTERM)
    bad, good = map(json.loads, done.stdout.splitlines())
    assert (bad["error"]["code"], good["id"], good["result"]["structuredContent"]["status"]) == (
        -32700,
        7,
        "ok",
    )


def test_other_commands_are_sent_to_am():
    done = subprocess.run([script("mcp-agent-mail"), "doctor", "check"], capture_output=True, text=True)
    assert done.returncode == 2 and "`am doctor`" in done.stderr


def test_the_stdio_board_finds_its_project(server, tmp_path):
    clones = [make_checkout(tmp_path / name) for name in ("one", "two")]
    for clone in clones:
        git(clone, "remote", "add", "origin", f"git@example.com:team/{tmp_path.name}.git")
    plain = tmp_path / "plain"
    (plain / "deep").mkdir(parents=True)

    async def say(folder, tool, env=None, **arguments):
        async with over_stdio(server.env | (env or {}), "--toolset", "board", cwd=folder) as client:
            assert all(
                "project" not in tool.input_schema["required"] for tool in (await client.list_tools()).tools
            )
            return (await client.call_tool(tool, arguments)).content[0].text

    def claim(folder, name, env=None):
        return asyncio.run(say(folder, "claim_files", env, agent=name, task="t", files="a.py"))

    assert claim(clones[0], "one").startswith("Claimed") and claim(clones[1], "two").startswith(
        "Claim refused"
    )
    assert "Wrote .board-project" in asyncio.run(say(plain, "init_bulletin"))
    assert claim(plain, "one").startswith("Claimed") and claim(plain / "deep", "two").startswith(
        "Claim refused"
    )
    assert (
        claim(clones[0], "one", {"BOARD_MCP_PROJECT": f"named-{tmp_path.name}"}).count("registration_token")
        == 1
    )
