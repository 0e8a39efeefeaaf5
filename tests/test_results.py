"""The keys of every tool's result are public. `AM_TEST_UPDATE=1` rewrites their snapshot."""

import json
import os

from agentmail.mcp.tools import tools_of
from tests.support.programs import ROOT, make_checkout
from tests.support.team import A, B, Team
from tests.support.tour import tour

SNAPSHOT = ROOT / "tests" / "results.json"


def keys(value, above=""):
    """Each key by its path, as in `granted[].id`."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{above}[]")}
    found = set()
    for name, inner in value.items() if isinstance(value, dict) else ():
        path = f"{above}.{name}".lstrip(".")
        found |= {path, *keys(inner, path)}
    return found


def test_results_keep_their_keys(direct, clock, archive, tmp_path):
    checkout = str(make_checkout(tmp_path / "shop"))
    answers, team = tour(direct, checkout, checkout), Team(direct)
    (held,) = team.reserve(A, "a.py", ttl_seconds=86400)["granted"]
    clock.advance(hours=2)
    answers["force_release_file_reservation"] = team.call(
        "force_release_file_reservation", agent_name=B, file_reservation_id=held["id"]
    )
    assert answers.keys() == (tools_of("mail") | tools_of("board")).keys()
    found = {tool: " ".join(sorted(keys(answer))) for tool, answer in sorted(answers.items())}
    if os.environ.get("AM_TEST_UPDATE"):
        SNAPSHOT.write_text(json.dumps(found, indent=1) + "\n")
    assert found == json.loads(SNAPSHOT.read_text())
