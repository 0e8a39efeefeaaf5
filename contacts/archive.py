from agentmail.contacts.models import Link, Membership, Product
from agentmail.mailbox.archive.records import keep

keep(
    Link,
    "contacts",
    related=("requester", "target"),
    extra=lambda link: {"from": link.requester.name, "to": link.target.name},
    newest_by="updated_ts",
)
keep(Product, "products")
keep(Membership, "product_links")
