"""What the watcher remembers of each stream. It is one file, whatever the stream's length."""

import glob
import os
from hashlib import sha256

import msgspec
from msgspec import Struct

from tenbri import _files
from tenbri._keys.floor import Floor
from tenbri._locks import LockFile
from tenbri._log.read.reader import Position
from tenbri.errors import InvalidRequestError

from .calls import OpenCalls


class StreamState(Struct):
    location: str
    pin: str
    seen: Floor
    """The furthest entry that has been verified and reported."""
    position: Position | None
    """Where reading goes on. It is behind `seen` only if the stream broke just after that."""
    calls: OpenCalls
    grew_at: float
    """When `seen` last moved, by this machine's clock."""
    reread_at: float = 0.0
    reread_size: int = 0
    doubted: int = 0
    """The seq of an entry that only a reading from entry 1 can judge."""
    names_met: set[str] = set()
    """Those of the names in `--where` that a call has had."""


class StateFolder:
    """One watcher has it at a time. Files hold open calls, so they are private."""

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        with _files.reporting(f"use {self.path} for the watcher's state"):
            _files.make_directories(self.path, 0o700)
            self._lock = LockFile(os.path.join(self.path, ".lock"))
            if not self._lock.try_lock():
                self._lock.close()
                raise InvalidRequestError(f"another watcher is using {self.path}")
            for left_by_a_crash in self._find(".*.tmp") + self._find("outbox/.*.tmp"):
                os.unlink(left_by_a_crash)

    def close(self) -> None:
        self._lock.close()

    def file(self, location: str) -> str:
        name = sha256(os.fsencode(location)).hexdigest()[:32]
        return os.path.join(self.path, f"stream-{name}.json")

    def load(self) -> dict[str, StreamState]:
        """A damaged file is an error: to start again in silence would forgive a cut."""
        states = {}
        for path in self._find("stream-*.json"):
            with _files.reporting(f"read {path}"), open(path, "rb") as file:
                try:
                    state = msgspec.json.decode(file.read(), type=StreamState)
                except ValueError as error:
                    raise InvalidRequestError(
                        f"{path} is damaged ({error}): restore it, or delete it to trust its "
                        "stream as it now is"
                    ) from None
            states[state.location] = state
        return states

    def save(self, state: StreamState) -> None:
        """Raise `OSError`, which ends the watcher: it is no outage of the stream's store."""
        _files.replace(self.file(state.location), msgspec.json.encode(state), 0o600)

    def _find(self, pattern: str) -> list[str]:
        return glob.glob(os.path.join(glob.escape(self.path), pattern))
