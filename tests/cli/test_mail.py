import json

from tests.support.programs import make_checkout


def test_two_shells_work_together(server, tmp_path):
    root = make_checkout(tmp_path / "repo")
    (root / "src").mkdir()
    (root / "notes.txt").write_text("see this")

    def am(name, *arguments, code=0, cwd=root, **more):
        done = server.am(*arguments, cwd=cwd, AGENT_NAME=name, **more)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    for name in ("Ann", "Bo"):
        assert f"You are {name}" in am("", "register", name)
    assert "Reserved src/cart.py" in am("Ann", "reserve", "cart.py", "--reason", "totals", cwd=root / "src")
    assert "Ann holds src/cart.py" in am("Bo", "reserve", "src/**", code=1)
    sent = json.loads(
        am(
            "Bo",
            "mail",
            "send",
            "--to",
            "Ann",
            "-s",
            "Cart\x1b[2J",
            "--attach",
            "notes.txt",
            "--json",
            input="May I?",
        )
    )
    number = sent["deliveries"][0]["payload"]["id"]
    assert "Bo: Cart\\u001b[2J  (unread)" in am("Ann", "mail", "inbox")
    assert "Attached: notes.txt" in am("Ann", "mail", "read", number)
    assert "No mail" in am("Ann", "mail", "inbox", "--unread")
    assert "to Bo" in am("Ann", "mail", "reply", number, "-b", "Go ahead")
    assert "Go ahead" in am("", "mail", "search", "ahead")
    assert "Released 1" in am("Ann", "release")
    assert "AGENT_NAME" in am("", "mail", "inbox", code=2)
    assert "Did you mean Ann" in am("Bo", "mail", "send", "--to", "Anne", "-s", "s", "-b", "b", code=1)
    assert "HTTP_BEARER_TOKEN of this shell" in am("Bo", "mail", "inbox", code=1, HTTP_BEARER_TOKEN="old")
    assert "--body" in am("Bo", "mail", "send", "--to", "Ann", "-s", "s", code=2)
