"""AgentMail. The apps live beside this package and are linked into it."""

import os

# A checkout without symlinks has text files where the links should be. os.path keeps hooks quick to start.
_here = os.path.dirname(__file__)  # noqa: PTH120
if not os.path.isdir(os.path.join(_here, "mailbox")):  # noqa: PTH112, PTH118
    __path__.append(os.path.dirname(_here))  # noqa: PTH120
