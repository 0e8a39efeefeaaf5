"""The processes above this one. They tell which agent's shell a `git commit` or an `am` command runs in."""

import os
import sys

_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "env"}
_DEEPEST = 40


def _describe(pid: int) -> tuple[str, str, int] | None:
    """A live process's key, program and parent. The key has its start time, because ids are reused."""
    if sys.platform == "win32":
        return None
    if sys.platform == "linux":
        try:
            with open(f"/proc/{pid}/stat", errors="replace") as status:
                head, _, tail = status.read().rpartition(")")
        except OSError:
            return None
        fields = tail.split()
        return None if fields[0] == "Z" else (f"{pid}-{fields[19]}", head.partition("(")[2], int(fields[1]))
    import subprocess

    command = ["/bin/ps", "-o", "ppid=,lstart=,comm=", "-p", str(pid)]
    fields = subprocess.run(command, capture_output=True, text=True, env={"LC_ALL": "C"}).stdout.split(
        None, 6
    )
    if len(fields) < 7:
        return None
    return f"{pid}-{fields[4].replace(':', '')}", os.path.basename(fields[6].strip()), int(fields[0])


def ancestors() -> list[tuple[str, str]]:
    """The key and program of each, nearest first."""
    found: list[tuple[str, str]] = []
    pid = os.getppid()
    while pid and len(found) < _DEEPEST and (process := _describe(pid)):
        found.append(process[:2])
        pid = process[2]
    return found


def client_process() -> str:
    """The key of the program that started this hook, or nothing."""
    return next((key for key, program in ancestors() if program.lstrip("-") not in _SHELLS), "")


def is_alive(key: str) -> bool:
    pid = key.partition("-")[0]
    process = _describe(int(pid)) if pid.isdigit() else None
    return process is not None and process[0] == key
