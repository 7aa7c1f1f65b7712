"""Telling other threads of the checkpoints that a writer stores."""

import threading
from typing import NamedTuple

from tenbri._format.keyring import Keyring


class StoredCheckpoint(NamedTuple):
    size: int
    note: bytes
    keys: Keyring
    peaks: list[bytes]
    recent: list[bytes]
    """The hashes of the last entries that it covers, as many as were at hand."""


class CheckpointFeed:
    """Holds only the latest checkpoint, so a slow listener delays nobody and skips some."""

    def __init__(self) -> None:
        self.latest: StoredCheckpoint | None = None
        self.ended = False
        """Set once the writer has closed, which is after its last checkpoint."""
        self._changed = threading.Condition()

    def wait(self, after: int, timeout: float | None = None) -> StoredCheckpoint | None:
        """Return the latest checkpoint once its size is above `after`.

        Return None if the writer closes first, or after `timeout` seconds.
        """
        with self._changed:
            self._changed.wait_for(lambda: self.ended or self._above(after), timeout)
            return self._above(after)

    def announce(self, checkpoint: StoredCheckpoint) -> None:
        with self._changed:
            self.latest = checkpoint
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def _above(self, size: int) -> StoredCheckpoint | None:
        return self.latest if self.latest is not None and self.latest.size > size else None
