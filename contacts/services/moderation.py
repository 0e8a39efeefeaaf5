"""A moderator's say over contacts and products."""

from typing import Annotated, Literal

from agentmail.contacts.models import Membership
from agentmail.contacts.selectors import all_links
from agentmail.contacts.services import links, products
from agentmail.mailbox.kernel import writes
from agentmail.mailbox.kernel.access import Caller, Right
from agentmail.mailbox.kernel.errors import NotFound
from agentmail.mailbox.kernel.inputs import Id, Note, any_case
from agentmail.mailbox.kernel.operations import operation
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.models import Project
from agentmail.mailbox.moderation.audit import audit, because
from agentmail.mailbox.services.delivery import notify

Action = Annotated[Literal["approve", "deny"], any_case()]


@operation(Right.MODERATE)
@writes.transactional
def moderate_contact(caller: Caller, *, link_id: Id, action: Action, reason: Note = "") -> Json:
    """Approve or deny a contact, in its target's stead."""
    found = all_links().filter(pk=link_id).first()
    if found is None or not caller.reaches(found.target.project_id):
        raise NotFound(
            "NOT_FOUND", f"Contact {link_id} not found. List a project's contacts to see their ids."
        )
    link = links.decide(found.requester, found.target, accept=action == "approve", tell=False)
    for agent, other in ((link.requester, link.target), (link.target, link.requester)):
        outcome = "approved" if action == "approve" else "denied"
        subject = f"Contact with {other.address_from(agent.project_id)} was {outcome}"
        notify([agent], subject, f"A moderator decided this.{because(reason)}")
    audit(caller, writes.lock(link.target.project_id), f"{action} contact", str(link), reason)
    return links.link_json(link)


@writes.transactional
def join_product(caller: Caller, project: Project, name: str, reason: str) -> None:
    caller.require(Right.MODERATE)
    product = products.ensure_product(caller, name=name)
    products.products_link(caller, product_key=product["product_uid"], project_key=project.slug)
    audit(caller, writes.lock(project), "link product", product["name"], reason)


@writes.transactional
def leave_product(caller: Caller, member: Membership, reason: str) -> None:
    caller.require(Right.MODERATE)
    audit(caller, writes.lock(member.project_id), "unlink product", member.product.name, reason)
    products.unlink(member)
