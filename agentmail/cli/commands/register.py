from typing import Annotated, Any

import typer

from agentmail.cli.context import Calling, ProjectOption
from agentmail.cli.output import FormatOption, JsonOption, emit
from agentmail.hooks.session import follow
from agentmail.hooks.terminal import surrounding

app = typer.Typer()


@app.command(epilog='Example: am register BlueLake --task "Cart API"')
def register(
    name: Annotated[str | None, typer.Argument(help="Default: a new name.")] = None,
    task: Annotated[str | None, typer.Option(help="What you are working on.")] = None,
    program: str = "shell",
    model: str = "unknown",
    project: ProjectOption = None,
    format: FormatOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join a project as an agent, from a shell. The project is made if need be."""
    me = Calling(project, name)
    me.link().call("ensure_project", human_key=me.project)
    agent = me.call("register_agent", name=name, program=program, model=model, task_description=task)
    if (terminal := surrounding()) and terminal.project == me.project:
        with terminal:
            token = agent.get("registration_token", "")
            follow(terminal, terminal.project, agent["name"], me.project, token, 60)
    emit(agent, format, as_json, _in_words)


def _in_words(agent: dict[str, Any]) -> str:
    token = agent.get("registration_token")
    proof = f"\nA strict project also needs AGENT_TOKEN={token}" if token else ""
    return f"You are {agent['name']}. Pass --agent {agent['name']}, or set AGENT_NAME.{proof}"
