"""Which Git checkout a path lies in, found without starting Git."""

import os


def checkout_root(folder: str) -> str | None:
    """The nearest folder at or above this one that has a `.git`."""
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def main_checkout(root: str) -> str:
    """For a linked worktree, the checkout that it was made from; otherwise `root` itself."""
    try:
        with open(os.path.join(root, ".git"), encoding="utf-8") as pointer:
            git_dir = os.path.join(root, pointer.read().removeprefix("gitdir:").strip())
        with open(os.path.join(git_dir, "commondir"), encoding="utf-8") as pointer:
            common = os.path.realpath(os.path.join(git_dir, pointer.read().strip()))
    except (OSError, ValueError):
        return root
    return os.path.dirname(common) if os.path.basename(common) == ".git" else root


def project_key(root: str) -> str:
    """How to name a checkout to the server. One on another machine cannot see where a worktree leads."""
    return sendable(main_checkout(root))


def sendable(path: str) -> str:
    """Bytes that are not UTF-8 become U+FFFD, so a pattern for the folder still matches."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def by_project(files: list[str], workspace: str) -> dict[str, list[str]]:
    """Absolute paths as relative ones, under the key of their checkout. Files in none are left out."""
    grouped: dict[str, list[str]] = {}
    for file in files:
        folder, name = os.path.split(file)
        # Either a link or its target may be what is reserved.
        for path in dict.fromkeys([os.path.join(os.path.realpath(folder), name), os.path.realpath(file)]):
            nearest = checkout_root(os.path.dirname(path))
            roots = [nearest] if nearest else []
            # A submodule's file belongs to the workspace as well; a nested worktree's does not.
            if path.startswith(workspace + os.sep) and (not nearest or main_checkout(nearest) == nearest):
                roots.append(workspace)
            for root in dict.fromkeys(roots):
                relative = os.path.relpath(path, root).replace(os.sep, "/")
                grouped.setdefault(project_key(root), []).append(sendable(relative))
    return grouped
