"""One call of every MCP tool, in an order in which each has something to show."""

from tests.support.team import A, B, C


def tour(door, key, checkout=None):
    """Each tool's answer. Tools that touch the disk need `checkout`, which is then the project's."""
    answers = {}

    def call(tool, /, **arguments):
        answers[tool] = door.call(tool, **arguments)
        return answers[tool]

    def here(tool, /, **arguments):
        return call(tool, project_key=key, **arguments)

    script = {"program": "test", "model": "none"}
    call("ensure_project", human_key=key)
    here("register_agent", name=A, window_id="left", task_description="Cart", **script)
    here("create_agent_identity", name_hint=B, **script)
    call("macro_start_session", human_key=key, agent_name=C, file_reservation_paths=["docs/**"], **script)
    _mail(here, script)
    _reservations(here)
    _contacts(call, here, f"product of {key}")
    _board(call, key)
    if checkout:
        here("install_precommit_guard", code_repo_path=checkout)
        call("uninstall_precommit_guard", code_repo_path=checkout)
        call("init_bulletin", project=key)
    here("whois", agent_name=A, include_recent_commits=False)
    here("list_agents")
    here("list_window_identities")
    here("rename_window", window_uuid="left", new_display_name="Left")
    here("expire_window", window_uuid="left")
    here("sweep_stale_agents", threshold_seconds=3600)
    for tool in ("retire_agent", "unretire_agent", "deregister_agent"):
        here(tool, agent_name=C)
    call("health_check")
    return answers


def _mail(here, script):
    sent = here(
        "send_message",
        sender_name=A,
        to=[B],
        bcc=[C],
        thread_id="T-1",
        topic="cart",
        ack_required=True,
        subject="Cart 计划",
        body_md="- Totals in cents, in `src/cart.py`\n- [ ] @GreenCastle round them",
        attachments=[{"name": "plan.txt", "data_base64": "Y2VudHM="}],
        idempotency_key="first",
    )
    message = {"message_id": sent["deliveries"][0]["payload"]["id"]}
    here("fetch_inbox", agent_name=B, include_bodies=True)
    here("wait_for_mail", agent_name=B)
    for tool in ("read_message", "mark_message_read", "acknowledge_message"):
        here(tool, agent_name=B, **message)
    here("reply_message", sender_name=B, body_md="Agreed.", **message)
    here("message_status", agent_name=A, **message)
    here("read_attachment", **message)
    here("fetch_topic", topic_name="cart")
    here("read_thread", thread_id="T-1")
    here("search_messages", query="cart")
    here("summarize_thread", thread_id="T-1", include_examples=True)
    here("macro_prepare_thread", thread_id="T-1", agent_name=B, **script)
    for tool in ("summarize_recent", "fetch_summary", "purge_old_messages"):
        here(tool)


def _reservations(here):
    here("file_reservation_paths", agent_name=A, paths=["src/**", "docs/a.md"], reason="T-1", queue=True)
    here("check_file_reservation_conflicts", agent_name=B, paths=["src/cart.py"])
    here("renew_file_reservations", agent_name=A)
    here("list_file_reservations")
    here("macro_file_reservation_cycle", agent_name=B, paths=["tests/**"], auto_release=True)
    here("release_file_reservations", agent_name=B, paths=["tests/**"])
    for tool in ("acquire_build_slot", "renew_build_slot", "release_build_slot"):
        here(tool, agent_name=A, slot="build")


def _contacts(call, here, product):
    here("set_contact_policy", agent_name=B, policy="contacts_only")
    here("request_contact", from_agent=A, to_agent=B, reason="Cart")
    here("respond_contact", to_agent=B, from_agent=A, accept=True)
    here("list_contacts", agent_name=A)
    here("macro_contact_handshake", requester=A, target=C, auto_accept=True)
    call("ensure_product", name=product)
    here("products_link", product_key=product)
    call("search_messages_product", product_key=product, query="cart")
    call("fetch_inbox_product", product_key=product, agent_name=B)
    call("summarize_thread_product", product_key=product, thread_id="T-1")


def _board(call, key):
    call("claim_files", project=key, agent=B, task="Tax", files=["tax.py"])
    call("check_conflict", project=key, files=["tax.py"])
    call("post_decision", project=key, agent=A, decision="Money is in cents.")
    call("send_note", project=key, agent=A, to=B, text="Rates are in config.")
    for tool in ("read_notes", "ack_notes", "release_claim", "get_board"):
        call(tool, project=key, agent=B)
    call("report_done", project=key, agent=B, summary="Tax is done.")
