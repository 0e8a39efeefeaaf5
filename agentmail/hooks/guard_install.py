"""Putting the guard into a repository's Git hooks, and taking it out again.

A shell hook gets a marked block and stays where it is, because hook managers find their work through its name
and folder. The block holds no path of this machine, so it is harmless in a hook that is committed or shared:
it runs `.git/agentmail-guard` if the repository has one. A hook in another language moves to a twin folder.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from agentmail.hooks import launcher
from agentmail.hooks.git import GitFailed, ask_git, common_git_dir
from agentmail.mailbox.kernel.errors import Conflict, Invalid

HOOKS = ("pre-commit", "pre-push")

_LAUNCHER = "agentmail-guard"
_TWIN_SUFFIX = ".before-agentmail"
_BEGIN, _END = b"# >>> agentmail guard >>>\n", b"# <<< agentmail guard <<<\n"
_FIND = f'am_guard="$(git rev-parse --git-common-dir)/{_LAUNCHER}"\n'.encode()
_CHECKS = {
    "pre-commit": b'if [ -f "$am_guard" ]; then sh "$am_guard" pre-commit || exit 1; fi\n',
    # The refs arrive on stdin, and the rest of the hook needs them too.
    "pre-push": b"""\
if [ -f "$am_guard" ]; then
  am_refs=$(cat)
  printf '%s\\n' "$am_refs" | sh "$am_guard" pre-push || exit 1
  if [ -n "$am_refs" ]; then exec <<AM_REFS
$am_refs
AM_REFS
  fi
fi
""",
}
_OWN_HEADER = b"#!/bin/sh\n# AgentMail made this hook. `am guard uninstall` removes it.\n"
_BLOCK = re.compile(rb"(?ms)^%s\r?\n.*?^%s(\r?\n|\Z)" % (_BEGIN.strip(), _END.strip()))
_SHELL_LINE = re.compile(rb"#![^\n]*[/ ](sh|bash|dash|ash|ksh|zsh)\b[^\n]*\n")


class Repository:
    def __init__(self, folder: str | Path) -> None:
        try:
            self.root = Path(ask_git(folder, "rev-parse", "--show-toplevel"))
            self.git_dir = Path(common_git_dir(folder))
        except GitFailed as error:
            message = f"{folder} is not a Git checkout ({error}). Give the path of one."
            raise Invalid("NOT_A_REPOSITORY", message) from None
        self.launcher = self.git_dir / _LAUNCHER

    def worktrees(self) -> list[Path]:
        lines = ask_git(self.root, "worktree", "list", "--porcelain").split("\n")
        listed = [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]
        return [self.root, *(path for path in listed if path != self.root and (path / ".git").exists())]

    def hook_folders(self) -> list[Path]:
        """This checkout's first. A relative `core.hooksPath` gives each worktree a folder of its own."""
        own, *others = map(_hook_folder, self.worktrees())
        return list(dict.fromkeys([own, *(folder for folder in others if folder.is_dir())]))

    def install(self) -> Path:
        """Guard commits and pushes. Gives this checkout's pre-commit hook."""
        folders = self.hook_folders()
        try:
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
                for name in HOOKS:
                    _add_block(folder / name)
            _write(self.launcher, os.fsencode(launcher.guard_script()), 0o755)
        except OSError as error:
            message = f"Cannot write {error.filename}: {error.strerror}. Check it, and core.hooksPath."
            raise Conflict("GUARD_NOT_WRITTEN", message) from None
        return folders[0] / HOOKS[0]

    def uninstall(self) -> bool:
        """Whether there was anything to remove."""
        # The default folder too: core.hooksPath may have been set since.
        folders = dict.fromkeys([*self.hook_folders(), self.git_dir / "hooks"])
        try:
            removed = [_remove_block(folder / name) for folder in folders for name in HOOKS]
            removed.append(self.launcher.exists())
            self.launcher.unlink(missing_ok=True)
        except OSError as error:
            raise Conflict(
                "GUARD_NOT_WRITTEN", f"Cannot change {error.filename}: {error.strerror}."
            ) from None
        return any(removed)

    def active_hooks(self) -> dict[str, bool]:
        """For each hook, whether Git would run the guard in this checkout."""
        folder, run_from = _hook_folder(self.root), _configured_folder(self.root)
        return {
            name: self.launcher.exists() and _has_block(folder / name) and os.access(run_from / name, os.X_OK)
            for name in HOOKS
        }


def _configured_folder(worktree: Path) -> Path:
    return Path(ask_git(worktree, "rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def _hook_folder(worktree: Path) -> Path:
    folder = _configured_folder(worktree)
    # Husky 9 writes .husky/_ afresh at each install; the hooks that last are one folder up.
    return folder.parent if folder.parts[-2:] == (".husky", "_") else folder


def _twin(hook: Path) -> Path:
    """Same name and same depth, so that a hook's relative paths and links still hold."""
    return hook.parent.with_name(hook.parent.name + _TWIN_SUFFIX) / hook.name


def _has_block(hook: Path) -> bool:
    return hook.is_file() and bool(_BLOCK.search(hook.read_bytes()))


def _own_hook(hook: Path, block: bytes) -> bytes:
    if not os.path.lexists(_twin(hook)):
        return _OWN_HEADER + block
    earlier = f'am_earlier="$(dirname "$0"){_TWIN_SUFFIX}/{hook.name}"\n'.encode()
    return _OWN_HEADER + block + earlier + b'if [ -x "$am_earlier" ]; then exec "$am_earlier" "$@"; fi\n'


def _add_block(hook: Path) -> None:
    block = _BEGIN + _FIND + _CHECKS[hook.name] + _END
    content = hook.read_bytes() if hook.is_file() else b""
    if _BLOCK.search(content):
        if not hook.is_symlink():
            _write(hook, _BLOCK.sub(lambda _: block, content))
        return
    shell_line = _SHELL_LINE.match(content)
    is_shell = shell_line or not (content.startswith(b"#!") or b"\0" in content)
    runs = os.access(hook, os.X_OK) or hook.parent.name == ".husky"
    if hook.is_file() and not hook.is_symlink() and is_shell and runs:
        place = shell_line.end() if shell_line else 0
        _write(hook, content[:place] + block + content[place:])
        return
    if os.path.lexists(hook):
        _move_aside(hook)
    _write(hook, _own_hook(hook, block), 0o755)


def _move_aside(hook: Path) -> None:
    twin = _twin(hook)
    if os.path.lexists(twin):
        raise Conflict(
            "GUARD_NOT_WRITTEN", f"Both {hook} and {twin} exist. Delete the one that you do not need."
        )
    twin.parent.mkdir(exist_ok=True)
    hook.rename(twin)
    for neighbour in hook.parent.iterdir():
        if neighbour.name not in HOOKS and neighbour.suffix != ".sample":
            with suppress(OSError):  # it is there already, or this system has no links
                twin.with_name(neighbour.name).symlink_to(Path("..", hook.parent.name, neighbour.name))


def _remove_block(hook: Path) -> bool:
    if hook.is_symlink() or not _has_block(hook):
        return False
    rest, twin = _BLOCK.sub(b"", hook.read_bytes()), _twin(hook)
    if rest.replace(b"\r\n", b"\n") != _own_hook(hook, b""):
        _write(hook, rest)
    elif not os.path.lexists(twin):
        hook.unlink()
    else:
        twin.replace(hook)
        left = list(twin.parent.iterdir())
        if all(path.is_symlink() and path.name not in HOOKS for path in left):
            for path in left:
                path.unlink()
            twin.parent.rmdir()
    return True


def _write(path: Path, content: bytes, mode: int | None = None) -> None:
    """Whole or not at all: another agent may be committing at this moment."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    draft.write_bytes(content)
    draft.chmod(stat.S_IMODE(path.stat().st_mode) if mode is None else mode)
    draft.replace(path)
