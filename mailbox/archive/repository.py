"""One project's Git repository. Whoever changes it holds `state.archive_lock`."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from agentmail.mailbox.kernel.errors import Unavailable

BRANCH = "refs/heads/main"
STALE_LOCK_SECONDS = 5

_TRAILER = re.compile(r"^Event: (\d+) ([0-9a-f]{32})$", re.MULTILINE)
_SIZE = re.compile(r"^Written: (\d+) files, (\d+) lines$", re.MULTILINE)
# The user's own Git settings must not run programs here, change bytes, or skip a sync to disk.
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.autocrlf": "false",
    "core.attributesFile": os.devnull,
    "core.fsync": "committed,reference",
    "core.quotePath": "false",
    "core.longpaths": "true",
    "fastimport.unpackLimit": "0",
    "gc.auto": "0",
    "log.showSignature": "false",
}


class GitTrouble(Unavailable):
    def __init__(self, message: str) -> None:
        super().__init__("ARCHIVE_UNAVAILABLE", message)


@dataclass(frozen=True)
class Commit:
    sha: str
    created_at: datetime
    summary: str
    last_event: int
    uuid: str
    files: int
    insertions: int


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder, self.git_dir = folder, folder / ".git"

    def exists(self) -> bool:
        return (self.git_dir / "HEAD").exists()

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def _execute(self, arguments: Iterable[str], **options: Any) -> Any:
        try:
            import git
        except ImportError:
            raise GitTrouble("Git is not installed. Install it, and restart the server.") from None
        arguments = list(arguments)
        command = [
            "git",
            *(word for pair in _SETTINGS.items() for word in ("-c", "=".join(pair))),
            *arguments,
        ]
        # Named outright, since a server started from a Git hook inherits the user's repository in these.
        places = {
            "GIT_DIR": self.git_dir,
            "GIT_WORK_TREE": self.folder,
            "GIT_INDEX_FILE": self.git_dir / "index",
            "GIT_OBJECT_DIRECTORY": self.git_dir / "objects",
        }
        env = {name: str(place) for name, place in places.items()} | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            return git.Git(self.folder).execute(command, env=env, **options)
        except git.CommandError as error:
            said = (
                re.sub(r"//[^/@\s]+@", "//", str(error.stderr))
                .strip()
                .removeprefix("stderr: '")
                .removesuffix("'")
            )
            cause = said.partition("\n")[0][:300] or f"exit status {error.status}"
            raise GitTrouble(f"git {arguments[0]} failed: {cause}") from None

    def git(self, *arguments: str, feed: IO[bytes] | None = None, seconds: float | None = None) -> bytes:
        options = {"istream": feed, "kill_after_timeout": seconds if os.name != "nt" else None}
        output: bytes = self._execute(
            arguments, stdout_as_string=False, strip_newline_in_stdout=False, **options
        )
        return output

    @contextmanager
    def reading(self, *arguments: str, feed: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
        """For output that may not fit in memory."""
        running = self._execute(arguments, istream=feed, as_process=True)
        with running.proc as process:
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
            process.stdout.close()
            if process.wait() > 0:
                cause = process.stderr.read().decode(errors="replace").strip().partition("\n")[0]
                raise GitTrouble(f"git {arguments[0]} failed: {cause}")

    @contextmanager
    def scratch(self) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            yield file

    def tip(self) -> str | None:
        loose = self.git_dir / BRANCH
        if loose.exists():
            if not re.fullmatch("[0-9a-f]{40,64}", sha := loose.read_text(errors="replace").strip()):
                raise GitTrouble("Its branch file is damaged. Run `am doctor repair`.")
            return sha
        return self.git("for-each-ref", "--format=%(objectname)", BRANCH).decode().strip() or None

    def commits(self, tip: str, *options: str) -> Iterator[Commit]:
        """Ours, newest first. A commit that a person made by hand is passed over."""
        shown = ("log", "--first-parent", "--grep=^Event: ", "--format=%H %ct %B%x00", *options, tip, "--")
        for entry in self.git(*shown).decode(errors="replace").split("\0"):
            if found := _TRAILER.search(entry):
                sha, moment, text = entry.strip().split(" ", 2)
                size = _SIZE.search(text) or ("", 0, 0)
                created = datetime.fromtimestamp(int(moment), UTC)
                yield Commit(
                    sha,
                    created,
                    text.partition("\n")[0][:200],
                    int(found[1]),
                    found[2],
                    int(size[1]),
                    int(size[2]),
                )

    def files(self, tip: str, *folders: str) -> Iterator[tuple[str, str]]:
        """The path and blob of each file in these folders, or in all."""
        with self.reading("ls-tree", "-r", "-z", tip, "--", *folders) as listing:
            rest = b""
            while chunk := listing.read(1 << 16):
                *entries, rest = (rest + chunk).split(b"\0")
                for entry in entries:
                    facts, _, path = entry.decode(errors="replace").partition("\t")
                    yield path, facts.split()[2]

    def contents(self, files: Iterable[tuple[str, str]]) -> Iterator[tuple[str, bytes | None]]:
        """Each file's path and bytes; None for one that Git cannot read."""
        with self.scratch() as names:
            names.writelines(f"{blob} {path}\n".encode() for path, blob in files)
            names.seek(0)
            while start := names.readline():
                names.seek(-len(start), os.SEEK_CUR)
                yield from self._some_contents([line for _ in range(2000) if (line := names.readline())])

    def _some_contents(self, lines: list[bytes]) -> Iterator[tuple[str, bytes | None]]:
        """Git dies at a damaged object, so it is started again past that one."""
        while lines:
            done = 0
            with self.scratch() as feed, suppress(GitTrouble):
                feed.writelines(line.partition(b" ")[0] + b"\n" for line in lines)
                feed.seek(0)
                with self.reading("cat-file", "--batch", feed=feed) as output:
                    while done < len(lines) and (head := output.readline().split()):
                        data = output.read(int(head[2]) + 1) if len(head) == 3 else None
                        if data is not None and len(data) <= int(head[2]):
                            break
                        yield lines[done].partition(b" ")[2].decode()[:-1], data and data[:-1]
                        done += 1
            if done < len(lines):
                yield lines[done].partition(b" ")[2].decode()[:-1], None
            lines = lines[done + 1 :]

    def stale_locks(self) -> list[Path]:
        """What a killed Git leaves. One that is younger may be a person's, at work in this folder."""
        places = [
            *self.git_dir.glob("*.lock"),
            *self.git_dir.glob("refs/heads/*.lock"),
            *self.git_dir.glob("info/*.lock"),
        ]
        stale = []
        for lock in places:
            with suppress(FileNotFoundError):
                stale += [lock] * (time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS)
        return stale

    def refresh_work_tree(self, folders: list[str] | None) -> None:
        """Make the files equal the last commit: all of them, or only those in and above these folders."""
        wanted, known = "\n".join(folders or []).encode(), self.git_dir / "agentmail-cone"
        if folders and (not known.exists() or known.read_bytes() != wanted):
            with self.scratch() as feed:
                feed.write(wanted)
                feed.seek(0)
                self.git(
                    "sparse-checkout",
                    "set",
                    "--cone",
                    "--sparse-index",
                    "--skip-checks",
                    "--stdin",
                    feed=feed,
                )
            known.write_bytes(wanted)
        self.git("reset", "--quiet", "--hard", BRANCH)

    def pack_count(self) -> int:
        return sum(1 for _ in self.git_dir.glob("objects/pack/*.pack"))


class Batch:
    """One commit, as input for `git fast-import`."""

    def __init__(self, repository: Repository, blobs: IO[bytes]) -> None:
        self._repository, self._stream = repository, blobs
        self._changes: dict[str, bytes] = {}
        self._marks = self.lines = 0

    def __len__(self) -> int:
        return len(self._changes)

    def write(self, data: bytes, *paths: str) -> None:
        self._marks += 1
        self.lines += data.count(b"\n") * len(paths)
        self._stream.write(b"blob\nmark :%d\ndata %d\n%b\n" % (self._marks, len(data), data))
        self._changes.update({path: b"M 100644 :%d %b\n" % (self._marks, _quoted(path)) for path in paths})

    def delete(self, *paths: str) -> None:
        self._changes.update({path: b"D %b\n" % _quoted(path) for path in paths})

    def commit(self, parent: str | None, summary: str, moment: datetime, last_event: int, uuid: str) -> None:
        """Git refuses if the branch has moved on from `parent`."""
        trailers = f"Written: {len(self)} files, {self.lines} lines\nEvent: {last_event} {uuid}\n"
        text = f"{summary}\n\n{trailers}".encode()
        head = f"commit {BRANCH}\ncommitter AgentMail <agentmail@localhost> {int(moment.timestamp())} +0000\n"
        self._stream.write(b"%bdata %d\n%b" % (head.encode(), len(text), text))
        self._stream.write(b"from %b\n" % parent.encode() if parent else b"")
        self._stream.writelines([*self._changes.values(), b"\ndone\n"])
        self._stream.seek(0)
        try:
            self._repository.git("fast-import", "--quiet", "--done", feed=self._stream)
        except GitTrouble:
            for leftover in [
                *self._repository.git_dir.glob("fast_import_crash_*"),
                *self._repository.git_dir.glob("objects/pack/tmp_*"),
            ]:
                leftover.unlink(missing_ok=True)
            raise


def _quoted(path: str) -> bytes:
    return b'"%b"' % path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").encode()
