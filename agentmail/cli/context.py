"""Which project and which agent a command means."""

import os
from pathlib import Path
from typing import Annotated

import typer

from agentmail import home
from agentmail.cli.output import complain

ProjectOption = Annotated[
    str | None, typer.Option("--project", "-p", help="Path or slug. Default: the Git root of this folder.")
]
AgentOption = Annotated[
    str | None, typer.Option("--agent", "-a", help="Who is calling. Default: AGENT_NAME.")
]


def project_key(chosen: str | None) -> str:
    if chosen:
        is_path = chosen.startswith((".", "~")) or (os.sep in chosen and Path(chosen).is_dir())
        return str(Path(chosen).expanduser().resolve()) if is_path else chosen
    here = Path.cwd()
    return str(next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here))


def agent_name(chosen: str | None) -> str:
    if name := chosen or home.setting("AGENT_NAME"):
        return name
    complain("Say who is calling: add --agent NAME, or set AGENT_NAME.")
    raise typer.Exit(2)
