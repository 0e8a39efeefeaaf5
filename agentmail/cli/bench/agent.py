"""One scripted agent of the rehearsal, as a process of its own, with the SDK's client and the real hooks."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import httpx2
from filelock import FileLock
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from agentmail import home
from agentmail.cli.bench.workload import Task, plan


class Agent:
    def __init__(self, client: Client, mode: str, tasks: dict[str, Task]) -> None:
        self._client, self._mode, self._tasks = client, mode, tasks
        self._name, self._root = os.environ["AGENT_NAME"], Path.cwd()

    def _count(self, **amounts: float) -> None:
        """To a file at once, since this process may be killed."""
        with (self._root / ".git" / "rehearsal.jsonl").open("a") as log:
            log.write(json.dumps(amounts) + "\n")

    async def _call(self, tool: str, **arguments: Any) -> Any:
        arguments["project_key"] = str(self._root)
        result = await self._client.call_tool(tool, arguments)
        text = "".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            raise RuntimeError(text)
        self._count(tool_bytes=len(tool) + len(json.dumps(arguments)) + len(text.encode()))
        return result.structured_content

    def _hook(self, event: str, **more: Any) -> str:
        if self._mode == "uncoordinated":
            return ""
        payload = {"hook_event_name": event, "session_id": self._name, "cwd": str(self._root)} | more
        command = [str(Path(sys.executable).with_name("am-hook")), "claude"]
        said = subprocess.run(
            command, input=json.dumps(payload), capture_output=True, text=True, check=True
        ).stdout
        self._count(tool_bytes=len(said))
        return said

    async def run(self) -> None:
        """Mail is acknowledged when its task is done, so an agent that restarts knows what is left."""
        self._hook("SessionStart", source="startup")
        left, cursor = {task.id for task in self._tasks.values() if task.agent == self._name}, 0
        while left:
            for mail in (await self._call("wait_for_mail", agent_name=self._name, after_cursor=cursor))[
                "result"
            ]:
                cursor, task_id = mail["cursor"], mail["subject"].removeprefix("Task ")
                if task_id in left and not mail["ack_ts"]:
                    await self._do(self._tasks[task_id], mail)
                left.discard(task_id)
        self._hook("SessionEnd")

    async def _do(self, task: Task, mail: dict[str, Any]) -> None:
        async def tell(text: str) -> None:
            await self._call(
                "reply_message",
                message_id=mail["id"],
                sender_name=self._name,
                body_md=text,
                idempotency_key=f"{task.id} {text}",
            )

        await tell("Taking it.")
        await self._reserve(task)
        before = {name: (self._root / name).read_text() for name in task.files}
        time.sleep(task.think_seconds)
        if task.is_fatal and not (marker := self._root / ".git" / f"died-{task.id}").exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        for name, text in before.items():
            if denial := self._hook(
                "PreToolUse", tool_name="Write", tool_input={"file_path": str(self._root / name)}
            ):
                raise RuntimeError(denial)
            (draft := self._root / ".git" / f"draft-{self._name}").write_text(text + task.line)
            draft.replace(self._root / name)
        with FileLock(self._root / ".git" / "am.git-serialize.lock"):
            subprocess.run(
                ["git", "commit", "-q", "--allow-empty", "-m", task.id, "--", *task.files], check=True
            )
        if self._mode != "uncoordinated":
            await self._call("release_file_reservations", agent_name=self._name)
        if following := self._tasks.get(task.next_id or ""):
            handover = {
                "subject": f"Task {following.id}",
                "body_md": f"Edit {', '.join(following.files)}.",
                "idempotency_key": following.id,
            }
            await self._call("send_message", sender_name=self._name, to=[following.agent], **handover)
        await tell("Done.")
        await self._call("acknowledge_message", agent_name=self._name, message_id=mail["id"])
        self._hook("PostToolUse", tool_name="Bash", tool_input={})

    async def _reserve(self, task: Task) -> None:
        if self._mode == "uncoordinated":
            return
        wanted = {
            "paths": task.files if self._mode == "coordinated" else ["**"],
            "all_or_nothing": True,
            "wait_seconds": 50,
        }
        began = time.monotonic()
        while (await self._call("file_reservation_paths", agent_name=self._name, **wanted))["conflicts"]:
            pass
        self._count(waiting_seconds=time.monotonic() - began)


async def main(mode: str, seed: int, steps: int, kills: int) -> None:
    http = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {home.bearer_token()}"}, timeout=120, trust_env=False
    )
    async with (
        http,
        Client(streamable_http_client(f"{home.server_url()}/mcp/core/", http_client=http)) as client,
    ):
        await Agent(client, mode, plan(seed, steps, kills)).run()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
