"""Mending in place. Where Git and the database differ, the database decides, and Git's version is kept."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentmail.doctor import backup, checks
from agentmail.mailbox.archive.drain import drain
from agentmail.mailbox.archive.mail_files import chunks
from agentmail.mailbox.archive.repository import Repository
from agentmail.mailbox.archive.state import archive_folder, archive_lock, behind, set_aside
from agentmail.mailbox.attachments import store
from agentmail.mailbox.kernel import writes
from agentmail.mailbox.kernel.errors import AgentMailError, Conflict
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.models import Message, Project
from agentmail.mailbox.search import index

Mend = tuple[str, Callable[[], object]]


def plan() -> list[Mend]:
    if problem := checks.why_unusable():
        raise Conflict(
            "CANNOT_REPAIR",
            f"That cannot be mended in place. {problem.name}: {problem.detail} {problem.remedy}",
        )
    mends: list[Mend] = [
        (f"Make {path} private", partial(path.chmod, 0o700 if path.is_dir() else 0o600))
        for path in checks.too_open()
    ]
    if lost := checks.lost_attachments():
        mends.append((f"Get {len(lost)} attachments back from Git", partial(_recover_attachments, lost)))
    if index.missing() or index.surplus():
        mends.append(("Bring the search index up to date", _reindex))
    late = {project.pk for project, _ in behind(Project.objects.all())}
    for project in Project.objects.all():
        if checks.disagreement(project):
            mends.append(
                (f"Set the archive of {project.slug} aside, and write it anew", partial(_write_anew, project))
            )
        elif project.pk in late or Repository(archive_folder(project.slug)).stale_locks():
            mends.append(
                (f"Clear stale locks and catch up the archive of {project.slug}", partial(catch_up, project))
            )
    return mends


def repair(mends: list[Mend], progress: Callable[[str], None]) -> Json:
    saved = backup.save(progress, label="before-repair") if mends else None
    for words, mend in mends:
        progress(words)
        mend()
    return {"mended": [words for words, _ in mends], "backup": saved and saved["path"]}


def catch_up(project: Project) -> None:
    goal = project.last_event
    while drain(project, wait_seconds=60) and any(
        done < goal for _, done in behind(Project.objects.filter(pk=project.pk))
    ):
        pass


def _write_anew(project: Project) -> None:
    with archive_lock(project.slug).acquire(timeout=120):
        set_aside(archive_folder(project.slug))
        writes.transactional(project.commits.all().delete)()
    catch_up(project)


def _recover_attachments(lost: set[str]) -> None:
    for project in Project.objects.all():
        repository = Repository(archive_folder(project.slug))
        with suppress(AgentMailError):
            tip = repository.tip() if repository.exists() else None
            wanted = [
                (path, blob)
                for path, blob in (repository.files(tip, "attachments") if tip else [])
                if Path(path).stem in lost
            ]
            for _, data in repository.contents(wanted):
                if data is not None:
                    store.put(data)


@writes.transactional
def _reindex_some(message_ids: list[int]) -> None:
    index.remove(message_ids)
    for message in Message.objects.filter(pk__in=message_ids, redacted_ts=None).exclude(postings=None):
        index.add(message)


def _reindex() -> None:
    for message_ids in chunks(index.missing() + index.surplus(), 100):
        _reindex_some(message_ids)


def catch_up_all() -> None:
    for project in Project.objects.all():
        catch_up(project)
