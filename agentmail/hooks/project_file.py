"""`.agentmail.toml`, at the root of a project: its lanes, and whether edits take leases."""

import os

NAME = ".agentmail.toml"

_LONGEST_AUTO_LEASE = 3600


class BadProjectFile(Exception):
    def __init__(self, root: str, problem: str) -> None:
        super().__init__(f"{os.path.join(root, NAME)}: {problem}")


def read(root: str, *, only_with: str = "") -> dict[str, object]:
    """The file's settings, or none. Loading a TOML parser is skipped if the text lacks `only_with`."""
    try:
        with open(os.path.join(root, NAME), "rb") as file:
            raw = file.read()
        text = raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadProjectFile(root, f"it cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise BadProjectFile(root, "it is not UTF-8. Save it as UTF-8.") from None
    if only_with not in text:
        return {}
    import tomllib

    try:
        settings = tomllib.loads(text if "\n" in text else text.replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise BadProjectFile(root, f"it is not valid TOML: {error}.") from None
    if unknown := settings.keys() - {"auto_lease_seconds", "lanes"}:
        raise BadProjectFile(root, f"{min(unknown)!r} is no setting. There are auto_lease_seconds and lanes.")
    return settings


def auto_lease_seconds(root: str) -> int:
    seconds = read(root, only_with="auto_lease").get("auto_lease_seconds", 0)
    if type(seconds) is not int or not 0 <= seconds <= _LONGEST_AUTO_LEASE:
        raise BadProjectFile(
            root, f"auto_lease_seconds must be a whole number from 0 to {_LONGEST_AUTO_LEASE}."
        )
    return seconds
