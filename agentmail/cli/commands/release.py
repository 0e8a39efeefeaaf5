from typing import Annotated, Any

import typer

from agentmail.cli.context import AgentOption, Calling, ProjectOption
from agentmail.cli.output import FormatOption, JsonOption, emit

app = typer.Typer()


@app.command(epilog="Example: am release -a BlueLake")
def release(
    paths: Annotated[list[str] | None, typer.Argument(help="Default: all that you hold or wait for.")] = None,
    project: ProjectOption = None,
    agent: AgentOption = None,
    format: FormatOption = None,
    as_json: JsonOption = False,
) -> None:
    """Release your file reservations."""
    me = Calling(project, agent)
    emit(
        me.call("release_file_reservations", agent_name=me.name, paths=me.from_root(paths or [])),
        format,
        as_json,
        _in_words,
    )


def _in_words(result: dict[str, Any]) -> str:
    left = f" Left {result['left_queue']} in the queue." if "left_queue" in result else ""
    skipped = "".join(f"\nSkipped {each['path']}: {each['reason']}" for each in result.get("skipped", []))
    return f"Released {result['released']}.{left}{skipped}"
