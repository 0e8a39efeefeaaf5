"""The check that runs before a commit or a push: does it touch a file that another agent holds?"""

import os
import sys

from agentmail import home
from agentmail.hooks import checkouts, words
from agentmail.hooks.git import GitFailed, ask_git
from agentmail.hooks.session import link_as
from agentmail.hooks.terminal import calling_agent
from agentmail.link import Refused, Unreachable

MODES = ("block", "warn", "strict")

_TIMEOUT_SECONDS = 10
_PATHS_PER_CALL = 5000
# Without rename detection, a rename is its old name deleted and its new name added.
_NAMES = ("--name-only", "--no-renames", "-z")


def mode() -> str:
    chosen = home.setting("AGENT_MAIL_GUARD_MODE", "block").lower()
    if chosen not in MODES:
        _tell(f"AGENT_MAIL_GUARD_MODE is {words.quoted(chosen)}, not one of {', '.join(MODES)}; using block.")
    return chosen if chosen in MODES else "block"


def is_bypassed() -> bool:
    return os.environ.get("AGENT_MAIL_BYPASS", "").strip().lower() in ("1", "true", "t", "yes", "y", "on")


def staged_paths(root: str) -> list[str]:
    paths = _split(ask_git(root, "diff", "--cached", "--no-relative", *_NAMES))
    try:
        merged = ask_git(root, "rev-parse", "--quiet", "--verify", "MERGE_HEAD")
    except GitFailed:
        return paths
    # What a merge takes unchanged from the other side is not this agent's edit.
    own = set(_split(ask_git(root, "diff", "--cached", "--no-relative", *_NAMES, merged, "--")))
    return [path for path in paths if path in own]


def pushed_paths(root: str, refs: str) -> list[str]:
    """The files changed by the commits that no remote is known to have. `refs` is what Git gives pre-push."""
    updates = [line.split()[-3:] for line in refs.splitlines() if line.strip()]
    tips = [f"{local}\n^{remote}\n" for local, _, remote in updates if local.strip("0")]
    if not tips:
        return []
    # The remote's tip is missing here if the branch is new, or if it has moved on.
    commits = ask_git(
        root, "rev-list", "--ignore-missing", "--stdin", "--not", "--remotes", feed="".join(tips)
    )
    listing = ("diff-tree", "--stdin", "--no-commit-id", "-r", "--root", "-c", *_NAMES)
    return _split(ask_git(root, *listing, feed=commits + "\n")) if commits else []


def held_by_others(root: str, paths: list[str], agent: tuple[str, str]) -> "list[words.Json]":
    """`agent` is a name and its token. In a repository that is no project, nothing is held."""
    link, key = link_as(agent[1], _TIMEOUT_SECONDS), checkouts.project_key(root)
    held = []
    for start in range(0, len(paths), _PATHS_PER_CALL):
        batch = [checkouts.sendable(path) for path in paths[start : start + _PATHS_PER_CALL]]
        held += link.call("find_held_files", files={key: batch}, agent_name=agent[0])["held"]
    return held


def run_as_git_hook(arguments: list[str]) -> int:
    if is_bypassed():
        _tell("skipped, because AGENT_MAIL_BYPASS is set.")
        return 0
    strictness, pushing = mode(), arguments[:1] == ["pre-push"]
    deed = "push" if pushing else "commit"
    try:
        root = ask_git(".", "rev-parse", "--show-toplevel")
        paths = pushed_paths(root, os.fsdecode(sys.stdin.buffer.read())) if pushing else staged_paths(root)
        agent = calling_agent()
        held = held_by_others(root, paths, agent)
    except (Unreachable, Refused, GitFailed, OSError) as error:
        outcome = (
            "is refused, since AGENT_MAIL_GUARD_MODE is strict" if strictness == "strict" else "goes ahead"
        )
        _tell(f"could not check, so the {deed} {outcome}. {error}")
        return int(strictness == "strict")
    if not held:
        return 0
    lines = [f"this {deed} touches files that another agent has reserved.", *words.held_lines(held)]
    if strictness == "warn":
        lines.append("It goes ahead, since AGENT_MAIL_GUARD_MODE is warn.")
    else:
        lines.append("Leave them out, ask the holder, or queue: file_reservation_paths(..., queue=true).")
        lines.append(
            f"You are {agent[0]}." if agent[0] else "If you are the holder, set AGENT_NAME to your name."
        )
        lines[-1] += " In an emergency, AGENT_MAIL_BYPASS=1 skips this check."
    _tell("\n".join(lines))
    return int(strictness != "warn")


def _split(listing: str) -> list[str]:
    return list(dict.fromkeys(filter(None, listing.split("\0"))))


def _tell(text: str) -> None:
    print(f"AgentMail guard: {text}", file=sys.stderr)
