"""One JSON object per log line."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime

_LOGIN_LINK = re.compile(r"(/admin/enter/)[\w-]+")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "ts": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _LOGIN_LINK.sub(r"\1...", record.getMessage()),
        } | getattr(record, "facts", {})
        if record.exc_info and (error := record.exc_info[1]):
            # Where it happened, but not its text, in which a library may quote the mail that it choked on.
            line["error"] = type(error).__name__
            line["trace"] = [
                f"{f.filename}:{f.lineno} {f.name}" for f in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line)
