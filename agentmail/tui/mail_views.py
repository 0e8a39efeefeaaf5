"""The screens about mail."""

from functools import partial

from agentmail.tui.model import Action, Json, Look, Row, View, ago, facts

MOST_PROJECTS = 20


def message_actions(message_id: int, *, held: bool = False) -> tuple[Action, ...]:
    deeds = {"release": False, "reject": True} if held else {"hold": True, "redact": True}
    return tuple(
        Action(name.capitalize(), "moderate_message", {"message_id": message_id, "action": name}, risky)
        for name, risky in deeds.items()
    )


def letter(look: Look, project: str, message_id: int) -> str:
    found = look.reader.read("show_message", project_key=project, message_id=message_id)
    people = "".join(f"  {kind}: {', '.join(found[kind])}" for kind in ("to", "cc", "bcc") if found.get(kind))
    files = "".join(f"\nattached: {entry['name']}" for entry in found["attachments"])
    return (
        f"{found['subject']}\n#{message_id} from: "
        f"{found['from']}{people}{files}\n\n{found['body_md'][:20_000]}"
    )


def _mail_row(look: Look, project: str, item: Json, *cells: object) -> Row:
    subject = item["subject"] if item["subject"].lower().startswith("re:") else f"Re: {item['subject']}"
    reply = {"project_key": project, "recipients": item["from"], "subject": subject, "reply_to": item["id"]}
    tone = "warn" if item["importance"] in ("high", "urgent") else ""
    return Row(
        f"{project} {item['id']}",
        cells,
        partial(letter, look, project, item["id"]),
        message_actions(item["id"]),
        reply=reply,
        tone=tone,
    )


def _messages(look: Look) -> list[Row]:
    slugs = [look.project]
    if look.variant == "all projects":
        projects = sorted(
            look.reader.read("page_projects", limit=1000)["result"],
            key=lambda each: each["last_message_at"] or "",
        )
        slugs = [project["slug"] for project in projects[-MOST_PROJECTS:]]
    found = [
        (slug, item)
        for slug in slugs
        for item in look.reader.read("page_messages", project_key=slug, limit=look.limit)["result"]
    ]
    once = {
        item["id"]: (slug, item)
        for slug, item in sorted(found, key=lambda pair: pair[1]["created_ts"], reverse=True)
    }
    return [
        _mail_row(
            look, slug, item, item["from"], ", ".join(item["to"]), item["subject"], ago(item["created_ts"])
        )
        for slug, item in list(once.values())[: look.limit]
    ]


def _threads(look: Look) -> list[Row]:
    rows = []
    for thread in look.page("page_threads"):
        key, is_open = thread["thread_id"], thread["thread_id"] in look.opened
        cells = (
            f"{'▾' if is_open else '▸'} {thread['subject']}",
            key,
            thread["message_count"],
            thread["last_from"],
            ago(thread["last_ts"]),
        )
        rows.append(Row(key, cells, partial(_summary, look, key), opens=key))
        rows += [
            _mail_row(
                look,
                look.project,
                item,
                f"    {item['body_md'][:200]}",
                "",
                "",
                item["from"],
                ago(item["created_ts"]),
            )
            for item in (look.page("page_thread", thread_id=key) if is_open else [])
        ]
    return rows


def _summary(look: Look, thread_id: str) -> str:
    summary = look.here("summarize_thread", thread_id=thread_id, llm_mode=False)["summary"]
    points = "".join(f"\n- {line}" for line in [*summary["key_points"], *summary["action_items"]])
    return f"{', '.join(summary['participants'])}. Enter folds and unfolds.\n{points}"


def _search(look: Look) -> list[Row]:
    hits = look.page("page_search", query=look.text, mode=look.variant) if look.text else []
    return [
        _mail_row(
            look, look.project, hit, hit["from"], hit["subject"], hit["snippet"], ago(hit["created_ts"])
        )
        for hit in hits
    ]


def _attachments(look: Look) -> list[Row]:
    return [
        Row(
            str(each["id"]),
            (each["name"], f"{each['bytes']:,}", each["from"], each["subject"], ago(each["created_ts"])),
            facts(each),
        )
        for each in look.page("page_attachments")
    ]


def _board(look: Look) -> list[Row]:
    board = look.reader.read("show_board", project=look.project)
    rows = [
        Row(
            f"claim {n}",
            ("claim", c["agent"], f"{', '.join(c['files'])}: {c['task']}", ago(c["expires_ts"])),
            facts(c),
        )
        for n, c in enumerate(board["claims"])
    ]
    for kind, posts in (("decision", board["decisions"][::-1]), ("change", board["changes"])):
        rows += [
            Row(str(post["id"]), (kind, post["agent"], post["text"], ago(post["created_ts"])), post["text"])
            for post in posts[: look.limit]
        ]
    return rows


def _analytics(look: Look) -> list[Row]:
    found = look.reader.read("show_analytics", project=look.project)
    key, label = {
        "hours": ("hours", "start_ts"),
        "senders": ("top_senders", "name"),
        "threads": ("top_threads", "thread_id"),
    }[look.variant]
    items = found[key][::-1] if key == "hours" else found[key]
    most = max([1, *(item["messages"] for item in items)])
    return [
        Row(
            item[label],
            (
                f"{item[label][11:16]} UTC" if key == "hours" else item[label],
                item["messages"],
                "█" * round(item["messages"] / most * 36),
            ),
            facts(item),
        )
        for item in items
    ]


MESSAGES = View(
    "Messages",
    {"From": 13, "To": 13, "Subject": 0, "Age": 4},
    _messages,
    "No mail yet.",
    ("this project", "all projects"),
)
THREADS = View(
    "Threads", {"Subject": 0, "Thread": 11, "#": 4, "Last from": 13, "Age": 4}, _threads, "No threads yet."
)
SEARCH = View(
    "Search",
    {"From": 13, "Subject": 0, "Found": 0, "Age": 4},
    _search,
    "Press / and type words, a path or a ticket id.",
    ("lexical", "hybrid"),
)
ATTACHMENTS = View(
    "Attachments",
    {"Name": 0, "Bytes": 10, "From": 13, "Message": 0, "Age": 4},
    _attachments,
    "No attachments.",
)
BOARD = View(
    "Board", {"Kind": 8, "Agent": 13, "What": 0, "When": 6}, _board, "No claims, decisions or reports."
)
ANALYTICS = View(
    "Analytics",
    {"Of": 18, "Messages": 8, "Share": 0},
    _analytics,
    "No mail in the last day.",
    ("hours", "senders", "threads"),
)
