"""Installed outside the checkout, it serves the walkthrough and archives it."""

import asyncio
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT, git, need_program
from tests.support.server import Server, eventually
from tests.support.walkthrough import over_http, walk_through


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy(source, tmp_path):
    def uv(*arguments):
        done = subprocess.run(
            [need_program("uv"), "--quiet", *arguments], cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    if source == "wheel":
        uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path)
        package = next(tmp_path.glob("*.whl"))
    else:
        package = f"agentmail-server @ git+file://{tmp_path}/clone"
        for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[
            :-1
        ]:
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name, follow_symlinks=False)
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
            git(tmp_path / "clone", *command)
    uv(
        "export",
        "--frozen",
        "--no-hashes",
        "--no-emit-project",
        "--no-dev",
        "--output-file",
        tmp_path / "locked.txt",
    )
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", "--constraint", tmp_path / "locked.txt", package)

    async def run(server):
        async with over_http(f"{server.url}/mcp/", server.token) as client:
            return await walk_through(client)

    with Server(tmp_path / "home", program=tmp_path / "venv" / "bin" / "am") as server:
        archive = server.home / "archive" / "projects" / asyncio.run(run(server))
        eventually(lambda: len(list(archive.glob("messages/**/*.md"))) == 2)
        assert [
            server.rest.request("GET", path).status
            for path in ("/admin/login/", "/static/agentmail/portal.css")
        ] == [200, 200]
        assert server.am("share", "export", "--all", "-o", "record.zip").returncode == 0
        assert "agentmail_calls_total" in server.rest.request("GET", "/metrics").body.decode()
