"""Sealing on disk: on the writer's thread, under the lock that commits take."""

import math
import time
from contextlib import closing

from tenbri._format import names
from tenbri._log.read.reader import Reader
from tenbri._stores.abilities import LocalStore
from tenbri.errors import DeadlineExceededError, TenbriError

from .ledger import Ledger
from .loader import Loader
from .sealer import Sealer

BRIEF_SECONDS = 0.25
"""How long the thread may wait for the lock without looking at what was queued meanwhile."""


class DiskSealer(Sealer):
    def __init__(self, store: LocalStore, loader: Loader, timeout: float) -> None:
        super().__init__(loader, timeout)
        self.store = store

    def seal_if_due(self) -> None:
        self.due_at = math.inf
        if self._owed <= self._covered:
            return
        try:
            with (
                self._loader.watching(),
                closing(self.store.lock(time.monotonic() + BRIEF_SECONDS)),
            ):
                ledger = self._loader.catch_up()
                head = ledger.reader.head
                if not self._is_covered(self._owed, head.seq if head else 0):
                    self.seal_locked(ledger)
        except DeadlineExceededError:
            self.due_at = time.monotonic() + 1
        except Exception as error:
            self._failed(error)

    def seal(self, *, checkpoint: bool) -> bytes | None:
        deadline = time.monotonic() + self._timeout
        with self._loader.watching(), closing(self.store.lock(deadline)):
            ledger = self._loader.catch_up()
            if checkpoint or has_open_batch(ledger.reader):
                return self.seal_locked(ledger, checkpoint=checkpoint, is_requested=checkpoint)
        return None

    def close(self, *, is_writer: bool) -> None:
        if self._loader.acknowledged is not None:
            self.seal(checkpoint=True)
        elif is_writer and self._loader.loaded is not None:
            # Forked workers often end without closing, so their parent seals what they left.
            try:
                if has_open_batch(self._loader.catch_up().reader):
                    self._timeout = min(self._timeout, 1.0)
                    self.seal(checkpoint=True)
            except TenbriError:
                self._loader.loaded = None  # nothing of ours is at stake

    def seal_locked(
        self, ledger: Ledger, *, checkpoint: bool = True, is_requested: bool = False
    ) -> bytes | None:
        """Seal at the end of `ledger`, which the caller has read while holding the lock."""
        reader = ledger.reader
        name = names.batch(reader.batch)
        if reader.torn:
            self.store.append(name, reader.end, b"", cut=True)
        if reader.tip != self._loader.acknowledged:
            self.store.sync(name)  # HEAD must not name lines that a dead writer left unsynced
            self._loader.raise_floor(reader.tip)
        if not has_open_batch(reader):
            self.store.sync(names.HEAD)  # nor a checkpoint outlast a HEAD that was left unsynced
        note = self._publish(self._plan(ledger, checkpoint=checkpoint, is_requested=is_requested))
        if note is not None:
            self.due_at = math.inf
        return note


def has_open_batch(reader: Reader) -> bool:
    """Say whether the last batch lies beyond HEAD, so that entries may still be added to it."""
    return reader.head is not None and reader.batch > reader.head.seq
