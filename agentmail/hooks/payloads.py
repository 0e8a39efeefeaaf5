"""Each client's hook JSON, read into one shape; and one answer, written in each client's shape."""

import json
import os
import re

CLIENTS = ("claude", "codex", "gemini", "cursor", "opencode")

START, PROMPT, BEFORE_TOOL, AFTER_TOOL, STOP, END = "start", "prompt", "before", "after", "stop", "end"

_KINDS = {
    "sessionstart": START,
    "userpromptsubmit": PROMPT,
    "beforeagent": PROMPT,
    "pretooluse": BEFORE_TOOL,
    "beforetool": BEFORE_TOOL,
    "posttooluse": AFTER_TOOL,
    "aftertool": AFTER_TOOL,
    "stop": STOP,
    "afteragent": STOP,
    "sessionend": END,
}
# Lower case, without underscores. VS Code ignores matchers, so every tool call is checked against this.
_EDIT_TOOLS = {
    *("edit", "multiedit", "notebookedit", "write", "writefile", "replace", "strreplace", "delete"),
    *("applypatch", "patch", "createfile", "deletefile", "editfiles", "editnotebookfile"),
    *("inserteditintofile", "replacestringinfile", "multireplacestringinfile"),
}
_SHELL_TOOLS = {"bash", "shell", "execcommand"}
_PATH_KEYS = ("file_path", "filePath", "notebook_path", "path", "target_file")
_PATCH_KEYS = ("command", "cmd", "input", "patch", "patchText")
# The AgentMail tools whose success shows who an agent takes itself to be, and the argument that names it.
_NAMING_TOOLS = {
    "register_agent": "name",
    "create_agent_identity": "name_hint",
    "macro_start_session": "agent_name",
    "macro_prepare_thread": "agent_name",
    "file_reservation_paths": "agent_name",
    "macro_file_reservation_cycle": "agent_name",
    "claim_files": "agent",
}


class Event:
    def __init__(self, client: str, payload: dict[str, object]) -> None:
        self.client, self._payload = client, payload
        self.name = self._text("hook_event_name", "hookEventName")
        self.kind = _KINDS.get(self.name.lower())
        self.session = self._text("conversation_id", "session_id", "sessionId")
        self.subagent = self._text("agent_id")
        self.source = self._text("source")
        self.model = self._text("model")
        self.tool = self._text("tool_name", "toolName")
        roots = payload.get("workspace_roots")
        workspace = str(roots[0]) if isinstance(roots, list) and roots else ""
        self.cwd = os.path.abspath(self._text("cwd") or workspace)
        self.workspace = workspace or self.cwd
        # Cursor also loads Claude Code's hooks. Its own call of `am-hook cursor` is the one that counts.
        if client != "cursor" and "cursor_version" in payload:
            self.kind = None

    def _text(self, *keys: str) -> str:
        return next((value for key in keys if isinstance(value := self._payload.get(key), str) and value), "")

    @property
    def may_send_back(self) -> bool:
        """Not when a hook has already sent the agent back in this turn, nor when the user stopped it."""
        again = self._payload.get("stop_hook_active") or self._payload.get("loop_count")
        return not again and self._text("status") in ("", "completed")

    @property
    def tool_input(self) -> dict[str, object]:
        given = self._payload.get("tool_input")
        if isinstance(given, str):
            return _leading_object(given) if given.startswith("{") else {"input": given}
        return given if isinstance(given, dict) else {}

    def edited_files(self) -> list[str]:
        """The absolute paths that this tool call would write, move or delete."""
        tool, given = self.tool.lower().removeprefix("copilot_").replace("_", ""), self.tool_input
        if tool not in _EDIT_TOOLS and tool not in _SHELL_TOOLS:
            return []
        folder, paths = self.cwd, [] if tool in _SHELL_TOOLS else _named_paths(given)
        for value in map(given.get, _PATCH_KEYS):
            patch = "\n".join(map(str, value)) if isinstance(value, list) else value
            if isinstance(patch, str) and (tool in _EDIT_TOOLS or "apply_patch" in patch):
                paths += re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)", patch)
                if moved := re.match(r"""\s*cd +(["']?)(.+?)\1 *&& *apply_patch""", patch):
                    folder = os.path.join(folder, moved[2])
        return [os.path.join(folder, os.path.expanduser(path)) for path in paths if "\0" not in path]

    def claimed_identity(self) -> tuple[str, str, str] | None:
        """The name, project and token that this finished tool call registered or reserved under."""
        argument = next((key for tool, key in _NAMING_TOOLS.items() if self.tool.endswith(tool)), None)
        if argument is None:
            return None
        answers = _objects_in([self._payload.get("tool_response"), self._payload.get("tool_output")])
        if any(answer.get("isError") or answer.get("error") for answer in answers):
            return None
        given = self.tool_input
        name = next((a["name"] for a in answers if "name" in a and "program" in a), given.get(argument))
        project = given.get("project_key") or given.get("human_key") or given.get("project") or ""
        tokens = (
            found.get(key) for found in (*answers, given) for key in ("registration_token", "sender_token")
        )
        return (str(name).strip(), str(project), str(next(filter(None, tokens), ""))) if name else None

    def answer(self, text: str) -> dict[str, object]:
        """Before a tool `text` denies it, at a stop it sends the agent back, and otherwise it is context."""
        if self.client == "cursor":
            if self.kind == BEFORE_TOOL:
                return {"permission": "deny", "agent_message": text, "user_message": text}
            return {"followup_message" if self.kind == STOP else "additional_context": text}
        if self.client == "gemini" and self.kind in (BEFORE_TOOL, STOP):
            return {"decision": "deny", "reason": text}
        if self.kind == STOP:
            return {"decision": "block", "reason": text}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": text}
        fields = denial if self.kind == BEFORE_TOOL else {"additionalContext": text}
        return {"hookSpecificOutput": {"hookEventName": self.name, **fields}}


def _named_paths(given: dict[str, object]) -> list[str]:
    paths = [path for key in _PATH_KEYS if isinstance(path := given.get(key), str) and path]
    for items in map(given.get, ("files", "replacements")):
        for item in items if isinstance(items, list) else []:
            paths += _named_paths(item) if isinstance(item, dict) else [str(item)]
    return paths


def _leading_object(text: str) -> dict[str, object]:
    try:
        found: dict[str, object] = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except ValueError:
        return {}
    return found


def _objects_in(value: object) -> list[dict[str, object]]:
    """Every object in a tool's result, however the client wrapped it. Mail inside it is not looked into."""
    if isinstance(value, str):
        value = _leading_object(value) or None
    if isinstance(value, list):
        return [found for item in value for found in _objects_in(item)]
    if not isinstance(value, dict):
        return []
    wrappers = ("content", "llmContent", "text", "structuredContent", "result", "agent")
    return [value, *_objects_in([value.get(key) for key in wrappers])]
