"""Sealing in a bucket: on a thread of its own, so that no commit waits for it."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial

from tenbri._format import names
from tenbri._log.read.pruned import is_pruned
from tenbri._stores.abilities import check_conditions
from tenbri.errors import StreamBrokenError

from .exits import start_or_run
from .ledger import Ledger
from .loader import Loader
from .seal import Seal
from .sealer import SEAL_ENTRIES, Sealer

HEAD_SECONDS = 1.0  # R2 answers 429 to faster writes of one key


class BucketSealer(Sealer):
    def __init__(self, loader: Loader, timeout: float, wake: Callable[[], None]) -> None:
        """`wake` has the writer's thread look at `due_at` again."""
        super().__init__(loader, timeout)
        self._wake = wake
        self._sealing: threading.Thread | None = None
        self._alarm: StreamBrokenError | None = None
        self._free_at = 0.0
        """When HEAD may next be moved in the background."""
        self._planned = 0
        self._resting_on = 0
        """The batch on which the commits since the last seal were built."""

    def committed(self, ledger: Ledger, seq: int, under: int) -> None:
        """Owe a checkpoint for a batch that ends at entry `seq`, and follows batch `under`."""
        self._resting_on = self._resting_on or under
        self._free_at = self._free_at or time.monotonic() + HEAD_SECONDS  # HEAD may be new
        self.owe(seq, at_once=seq - max(self._planned, ledger.checkpointed) >= SEAL_ENTRIES)

    def raise_alarm(self) -> None:
        """Raise the fault in the stream that the last seal in the background found, if any."""
        alarm, self._alarm = self._alarm, None
        if alarm is not None:
            raise alarm

    def seal_if_due(self) -> None:
        now = time.monotonic()
        if self._sealing is not None and self._sealing.is_alive():
            self.due_at = now + HEAD_SECONDS
            return
        if now < self._free_at:
            self.due_at = self._free_at
            return
        self.due_at = math.inf
        if self._owed <= self._covered:
            return
        try:
            with self._loader.watching():
                seal = self._plan(self._loader.ledger(), checkpoint=True, is_requested=False)
        except Exception as error:
            self._failed(error)
            return
        self._planned = seal.tip.seq
        self._sealing = start_or_run(partial(self._trail, seal, self._resting_on), "tenbri-seal")

    def seal(self, *, checkpoint: bool) -> bytes | None:
        if self._sealing is not None:
            self._sealing.join()
        loader = self._loader
        with loader.watching():
            self.raise_alarm()
            if not checkpoint and self._last_head >= (loader.acknowledged or (0,))[0]:
                return None
            seal = self._plan(loader.ledger(), checkpoint=checkpoint, is_requested=checkpoint)
            note = self._check_and_publish(seal, self._resting_on)
        if note is not None:
            self.due_at, self._planned = math.inf, seal.tip.seq
        return note

    def close(self, *, is_writer: bool) -> None:
        if self._loader.acknowledged is not None:
            self.seal(checkpoint=True)
        elif self._sealing is not None:
            self._sealing.join()

    def _trail(self, seal: Seal, resting_on: int) -> None:
        try:
            self._check_and_publish(seal, resting_on)
        except Exception as error:
            if isinstance(error, StreamBrokenError):
                self._alarm = error
            self._failed(error)
            self._wake()
        self._free_at = time.monotonic() + HEAD_SECONDS

    def _check_and_publish(self, seal: Seal, resting_on: int) -> bytes | None:
        store = self._loader.store
        check_conditions(store)
        # A commit reads nothing, so this is where a writer notices batches being removed.
        is_gone = resting_on and store.read(names.batch(resting_on), 0, 1) is None
        if is_gone and not is_pruned(store, resting_on):
            message = f"{names.batch(resting_on)} is missing"
            raise StreamBrokenError(message, reason="missing_batch", seq=resting_on)
        note = self._publish(seal)
        self._resting_on = seal.batch
        return note
