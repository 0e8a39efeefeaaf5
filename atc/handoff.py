"""Which in-progress issues of a task tracker have lost their agent. It proposes, and runs nothing."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agentmail.atc.situation import Presence, Situation
from agentmail.mailbox.kernel.access import Caller, Right
from agentmail.mailbox.kernel.clock import stamp
from agentmail.mailbox.kernel.inputs import Label, Note, ProjectKey
from agentmail.mailbox.kernel.operations import operation
from agentmail.mailbox.kernel.plain import check_plain
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.kernel.threads import Lane
from agentmail.mailbox.models import Agent
from agentmail.mailbox.selectors.agents import look_up_agent
from agentmail.mailbox.selectors.projects import find_project
from agentmail.reservations.models import Lease

ABANDONED_SECONDS = 30 * 60


class Issue(BaseModel):
    id: Label
    title: Note = ""
    assignee: Label = ""


def _mentions(text: str, issue_id: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(issue_id)}(?![\w-]|\.\w)", text, re.IGNORECASE) is not None


def _report(seen: Situation, issue: Issue, reasons: list[tuple[int, str]], tracker: str) -> Json:
    project = seen.project
    thread = project.postings.filter(thread_key=issue.id).select_related("message").defer("message__body_md")
    last = thread.order_by("-created_ts").first()
    assignee = look_up_agent(project, issue.assignee) if issue.assignee else None
    ids = {agent_id for agent_id, reason in reasons if _mentions(reason, issue.id)}
    ids |= {assignee.pk} if assignee else {last.message.sender_id} if last and not ids else set()
    involved = list(Agent.objects.filter(pk__in=ids, kind=Agent.Kind.AGENT).order_by("pk"))
    present: list[Presence] = [seen.presences[agent.pk] for agent in involved if agent.pk in seen.presences]
    at_work = [each for each in present if each.silence < max(each.patience, ABANDONED_SECONDS)]
    if at_work or (last and seen.age(last.created_ts) < ABANDONED_SECONDS):
        verdict = "active"
    else:
        # An assignee that is no agent may be a person, of whom we know nothing.
        verdict = "abandoned" if involved and (assignee or not issue.assignee) else "unknown"
    reopen = [tracker, "update", "--status", "open", "--assignee", "", "--", issue.id]
    return issue.model_dump() | {
        "verdict": verdict,
        "agents": {
            a.name: seen.presences[a.pk].state if a.pk in seen.presences else "retired" for a in involved
        },
        "holds": [
            lease.path_pattern
            for each in present
            for lease in each.leases
            if _mentions(lease.reason, issue.id)
        ],
        "thread_messages": thread.count(),
        "last_mail_ts": stamp(last.created_ts) if last else None,
        "command": shlex.join(reopen) if verdict == "abandoned" else None,
    }


@operation(Right.READ, lane=Lane.SLOW)
def handoff_report(
    caller: Caller,
    *,
    project_key: ProjectKey,
    issues: Annotated[list[Issue], Field(max_length=1000)],
    tracker: Literal["bd", "br"] = "bd",
) -> Json:
    """Join in-progress Beads issues with liveness, reservations and mail. See `am robot handoff`."""
    check_plain([issue.model_dump() for issue in issues], "issues")
    seen = Situation(find_project(caller, project_key))
    latest = Lease.objects.filter(project=seen.project).exclude(reason="").order_by("-pk")[:5000]
    reasons = list(set(latest.values_list("agent_id", "reason")))
    return {"issues": [_report(seen, issue, reasons, tracker) for issue in issues]}
