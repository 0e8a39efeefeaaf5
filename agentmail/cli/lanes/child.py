"""Running a user's command as if `am` were not there: signals go down to it, and its exit code comes back."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from agentmail.cli.output import complain

TRY_LATER = 75  # EX_TEMPFAIL: the command did not get its turn

_KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT")
_SIGNALS = (*_KEYBOARD_SIGNALS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_LAST_OUTPUT_SECONDS = 2


def run_child(
    command: Sequence[str],
    *,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
    copies: tuple[Sequence[IO[bytes]], Sequence[IO[bytes]]] | None = None,
) -> int:
    """Gives the exit code as a shell would. `copies` are where stdout and stderr go, if not to ours."""
    pipe = subprocess.PIPE if copies else None
    environment = {**os.environ, **(variables or {})}
    with _signals_passed_on() as relay:
        try:
            child = subprocess.Popen(command, cwd=folder, env=environment, stdout=pipe, stderr=pipe)
        except OSError as error:
            complain(f"Cannot run {command[0]}: {error.strerror}.")
            return 127 if isinstance(error, FileNotFoundError) else 126
        relay.attach(child)
        pumps = [
            threading.Thread(target=_pump, args=pair, daemon=True)
            for pair in zip((child.stdout, child.stderr), copies or (), strict=False)
        ]
        for pump in pumps:
            pump.start()
        code = child.wait()
    for pump in pumps:
        # A build daemon that the command left behind may keep the pipe open for ever.
        pump.join(_LAST_OUTPUT_SECONDS)
    return 128 - code if code < 0 else code


class _Relay:
    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []

    def attach(self, child: "subprocess.Popen[bytes]") -> None:
        self._child = child
        for number in self._early:
            child.send_signal(number)

    def __call__(self, number: int, _frame: object) -> None:
        if self._child is None:
            self._early.append(number)
        # The terminal has sent Ctrl-C to the child as well, and a second one often means "abort".
        elif signal.Signals(number).name not in _KEYBOARD_SIGNALS or not _in_the_foreground():
            self._child.send_signal(number)


@contextmanager
def _signals_passed_on() -> Iterator[_Relay]:
    relay = _Relay()
    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    # What nohup has switched off stays off, for the child too.
    earlier = {n: signal.signal(n, relay) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield relay
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _in_the_foreground() -> bool:
    if sys.platform == "win32":
        return True
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


def _pump(source: IO[bytes], sinks: Sequence[IO[bytes]]) -> None:
    while chunk := os.read(source.fileno(), 65536):
        for sink in sinks:
            # A reader that left, as `head` does, must not stop the log or stall the command.
            with suppress(OSError, ValueError):
                sink.write(chunk)
                sink.flush()
