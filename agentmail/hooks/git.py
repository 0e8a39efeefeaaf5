"""Asking Git a question. Names come back as Git has them, in any encoding."""

import os
import subprocess


class GitFailed(Exception):
    pass


def ask_git(folder: str | os.PathLike[str], *arguments: str, feed: str = "", program: str = "git") -> str:
    try:
        done = subprocess.run([program, *arguments], cwd=folder, input=os.fsencode(feed), capture_output=True)
    except OSError as error:
        raise GitFailed(f"{error.filename}: {error.strerror}") from None
    if done.returncode:
        raise GitFailed(os.fsdecode(done.stderr).strip() or f"git {arguments[0]} failed")
    return os.fsdecode(done.stdout).removesuffix("\n")


def common_git_dir(folder: str | os.PathLike[str], *options: str, program: str = "git") -> str:
    """The `.git` folder that all of a repository's worktrees share."""
    return ask_git(
        folder, *options, "rev-parse", "--path-format=absolute", "--git-common-dir", program=program
    )
