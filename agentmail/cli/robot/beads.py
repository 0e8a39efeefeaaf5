"""Reading a project's in-progress issues from Beads. It runs only the tracker's list command."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from agentmail.cli.robot.desk import Json
from agentmail.mailbox.kernel.errors import NotFound


def _from_program(tracker: str, root: Path) -> list[Any] | None:
    command = [tracker, "list", "--json", "--status", "in_progress", "--limit", "0"]
    try:
        done = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True
        )
        found = json.loads(done.stdout) or []
    except (OSError, subprocess.SubprocessError, ValueError):
        return None
    found = found.get("data", found.get("issues")) if isinstance(found, dict) else found
    return found if isinstance(found, list) else None


def _from_export(file: Path, alerts: list[str]) -> list[Any]:
    raw, found = file.read_bytes(), []
    text = raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            found += [json.loads(line)] if line.strip() else []
        except ValueError:
            alerts.append(f"Line {number} of {file.name} is not JSON, and was passed over.")
    return found


def issues_in_progress(root: Path, alerts: list[str]) -> tuple[str, list[Json]]:
    """The tracker's command, and its issues."""
    tracker, export = next(filter(shutil.which, ("bd", "br")), None), root / ".beads" / "issues.jsonl"
    found = _from_program(tracker, root) if tracker else None
    if found is None and not export.is_file():
        raise NotFound(
            "NOT_FOUND",
            f"Neither `bd list` nor {export} gives any issues. Run this in a checkout that uses Beads.",
        )
    if found is None:
        alerts.append("These issues are from .beads/issues.jsonl, which may be stale.")
        found = _from_export(export, alerts)
    latest = {
        str(each["id"]): each
        for each in found
        if isinstance(each, dict) and "id" in each and each.get("_type") != "memory"
    }
    return tracker or "bd", [
        {
            "id": key[:256],
            "title": str(issue.get("title") or "")[:200],
            "assignee": str(issue.get("assignee") or "")[:256],
        }
        for key, issue in latest.items()
        if issue.get("status") == "in_progress"
    ]
