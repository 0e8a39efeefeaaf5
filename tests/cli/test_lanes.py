import json
import signal
import subprocess

from tests.support.programs import make_checkout, script
from tests.support.team import A, B, Team


def test_a_slot_is_held_while_a_command_runs(server, tmp_path):
    team = Team(server.rest, key=(root := make_checkout(tmp_path / "repo")))
    command = [
        script("am-run"),
        "build",
        "--",
        "sh",
        "-c",
        "trap 'exit 7' TERM; echo started; while :; do sleep 0.1; done",
    ]
    with subprocess.Popen(
        command, cwd=root, env=server.env | {"AGENT_NAME": A}, stdout=subprocess.PIPE
    ) as running:
        running.stdout.readline()
        assert (
            server.am("run", "build", "--block-on-conflicts", "--", "true", cwd=root, AGENT_NAME=B).returncode
            == 75
        )
        running.send_signal(signal.SIGTERM)
    assert running.returncode == 7 and team.call("acquire_build_slot", agent_name=B, slot="build")["granted"]


def test_a_lane_keeps_its_record_and_needs_its_marker(server, tmp_path):
    root = make_checkout(tmp_path / "repo")
    (root / ".agentmail.toml").write_text(
        '[lanes.good]\ncommand = "echo built remotely"\nmarker = "remotely"\n[lanes.local]\n'
        'command = "echo built"\nmarker = "remotely"\n'
    )
    assert [server.am("verify", lane, cwd=root).returncode for lane in ("good", "local")] == [0, 1]
    records = [
        path.parent
        for base in (root, server.home)
        for path in base.rglob("result.json")
        if "good" in str(path)
    ]
    assert {file.name for file in records[0].iterdir()} == {
        "command.json",
        "stdout.log",
        "stderr.log",
        "exit_code.txt",
        "result.json",
    }
    assert json.loads(server.am("verify", "good", "--dry-run", "--json", cwd=root).stdout)
