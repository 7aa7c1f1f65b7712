"""Processes that share the work of a long reading: its signatures, or its rows in the index.

A helper can only vouch for a lot. One that it rejects or leaves unanswered goes back to the caller,
so a helper that fails costs time and never changes a verdict.
"""

import os
import pickle
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .helper_loop import GOOD, serve

_AHEAD = 3
_PATIENCE_SECONDS = 10.0
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {serve.__module__} import serve; serve()"


class Helper[Lot]:
    def __init__(self, job: Callable[[Any], bool]) -> None:
        self._line, theirs = socket.socketpair()
        # Room for the lots that it owes. If giving blocked, the caller would never take a share.
        self._line.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 18)
        self._owed: deque[Lot] = deque()
        self._doubted: list[Lot] = []
        self._is_alive = True
        # Not multiprocessing, which would fork our threads or import the application again. With
        # -I, nothing is imported from the current directory, which may be the stream's.
        command = [sys.executable, "-I", "-c", _MAIN, *sys.path]
        with theirs:
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        self._send(job)

    def has_room(self, lots: int = 1) -> bool:
        if len(self._owed) + lots > _AHEAD:
            self._listen(0)
        return self._is_alive and len(self._owed) + lots <= _AHEAD

    def wait_for_room(self) -> bool:
        """Return False if it has failed."""
        while len(self._owed) >= _AHEAD:
            self._listen(_PATIENCE_SECONDS)
        return self._is_alive

    def give(self, lot: Lot, content: object) -> None:
        """Have it do its job on `content`."""
        self._owed.append(lot)
        self._send(content)

    def finish(self) -> list[Lot]:
        """Wait for its answers, and return the lots that it has not vouched for."""
        while self._owed:
            self._listen(_PATIENCE_SECONDS)
        doubted, self._doubted = self._doubted, []
        return doubted

    def close(self) -> None:
        self._is_alive = False
        self._doubted += self._owed
        self._owed.clear()
        self._line.close()
        self._process.kill()
        self._process.wait()

    def _send(self, content: object) -> None:
        try:
            self._line.settimeout(_PATIENCE_SECONDS)
            self._line.sendall(pickle.dumps(content))
        except OSError:
            self.close()

    def _listen(self, seconds: float) -> None:
        try:
            self._line.settimeout(seconds)
            answers = self._line.recv(len(self._owed))
        except BlockingIOError:
            return
        except OSError:
            answers = b""
        for answer in answers:
            lot = self._owed.popleft()
            if answer not in GOOD:
                self._doubted.append(lot)
        if not answers:
            self.close()


def start_helpers(count: int, job: Callable[[Any], bool]) -> list[Helper[Any]]:
    """Return up to `count` helpers: none where the executable is an application's own."""
    helpers: list[Helper[Any]] = []
    if os.path.basename(sys.executable or "").lower().startswith("python"):
        with suppress(OSError):
            while len(helpers) < count:
                helpers.append(Helper(job))
    return helpers
