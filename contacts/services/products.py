"""Grouping projects into products, whose agents may write to each other."""

import re
import secrets

from agentmail.contacts.models import Membership, Product
from agentmail.contacts.selectors import find_product, look_up_product, product_json
from agentmail.mailbox.kernel import writes
from agentmail.mailbox.kernel.access import Caller, Right
from agentmail.mailbox.kernel.errors import Invalid
from agentmail.mailbox.kernel.inputs import Label, ProjectKey
from agentmail.mailbox.kernel.operations import operation
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.services.projects import lock_project


@operation(Right.ACT, "mail", idempotent=True)
@writes.transactional
def ensure_product(caller: Caller, *, product_key: Label | None = None, name: Label | None = None) -> Json:
    """Create or find a product: a group of projects."""
    if not (key := product_key or name):
        raise Invalid("INVALID_ARGUMENT", "Give the product a name, in product_key or name.", argument="name")
    writes.lock_catalogue()
    product = look_up_product(key) or look_up_product(name or key)
    if product is None:
        caller.require_all_projects("create a product")
        uid = key.lower() if re.fullmatch("[0-9a-fA-F]{20}", key) else secrets.token_hex(10)
        product = Product.objects.create(product_uid=uid, name=name or key, created_at=writes.now())
    return product_json(product)


@operation(Right.ACT, "mail", idempotent=True)
@writes.transactional
def products_link(caller: Caller, *, product_key: Label, project_key: ProjectKey) -> Json:
    """Add a project to a product. Its agents can then write to those of the others."""
    # It opens the other projects' agents to this one's, which a key limited to this one may not do.
    caller.require_all_projects("link projects")
    product, project = find_product(caller, product_key), lock_project(caller, project_key)
    member, added = Membership.objects.get_or_create(
        product=product, project=project, defaults={"created_at": writes.now()}
    )
    if added:
        writes.emit(project, "product.linked", rows=[product, member], product_id=product.pk)
    return {
        "product": {"id": product.pk, "product_uid": product.product_uid, "name": product.name},
        "project": {"id": project.pk, "slug": project.slug, "human_key": project.human_key},
        "linked": True,
    }


def unlink(member: Membership) -> None:
    """Inside a write."""
    writes.emit(member.project_id, "product.unlinked", rows=[member], product_id=member.product_id)
    member.delete()
