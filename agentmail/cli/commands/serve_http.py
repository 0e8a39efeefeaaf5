import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from agentmail import home
from agentmail.cli.commands.open import login_link
from agentmail.cli.output import inert
from agentmail.link import Link
from agentmail.mailbox.kernel.errors import AgentMailError

app = typer.Typer()


@app.command(epilog="Example: am serve-http --port 9000")
def serve_http(
    host: Annotated[str | None, typer.Option(help="Address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8765.")] = None,
    path: Annotated[str | None, typer.Option(help="One more path that serves MCP.")] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Let loopback callers in with no token.")
    ] = False,
    no_tui: Annotated[bool, typer.Option("--no-tui", help="Do not open the console on a terminal.")] = False,
    reuse_running: Annotated[
        bool, typer.Option("--reuse-running", help="Exit 0 if the server is already running.")
    ] = False,
) -> None:
    """Run the server and its worker."""
    chosen = {
        "HTTP_HOST": host,
        "HTTP_PORT": port,
        "HTTP_PATH": path,
        "HTTP_ALLOW_LOCALHOST_UNAUTHENTICATED": no_auth or None,
    }
    os.environ.update({name: str(value) for name, value in chosen.items() if value is not None})
    from agentmail.serve.run import serve

    def ready(url: str, stop: Callable[[], None]) -> None:
        print(inert(_welcome(url)), flush=True)
        if sys.stdout.isatty():
            threading.Thread(target=_show_login_link, args=(url,), daemon=True).start()

    try:
        serve(ready)
    except AgentMailError as error:
        if not (reuse_running and error.code == "ALREADY_RUNNING"):
            raise
        print(f"AgentMail is already running at {home.server_url()}")


def _show_login_link(url: str) -> None:
    """Only to a terminal: a log file must not hold it."""
    print(f"  Log in   {login_link(Link(url, home.overseer_token()))}", flush=True)


def _welcome(url: str) -> str:
    from agentmail.config import Storage
    from agentmail.mailbox.archive.state import is_classic

    classic = "  STORAGE_ROOT holds a classic archive, which is left alone. `am legacy import` brings it in."
    return "\n".join(
        [
            f"AgentMail is running at {url}",
            f"  MCP      {url}/mcp/   (header `Authorization: Bearer <token>`; `am token` prints the token)",
            "  Connect  am setup run   (Claude Code, Codex, Gemini CLI, Cursor, OpenCode, VS Code)",
            f"  REST     {url}/api/docs",
            f"  Portal   {url}/admin/   (`am open` logs you in)",
            f"  Data     {home.folder()}",
            *[classic] * is_classic(Storage.get().storage_root),
        ]
    )
