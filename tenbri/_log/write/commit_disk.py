"""Committing on disk: lock, read what others added, append to the open batch, sync once."""

import os
import time
from contextlib import closing

from tenbri import _files
from tenbri._format import names
from tenbri.errors import TenbriError

from .committer import Claims, Committer
from .drafts import Write
from .loader import Loader
from .seal_disk import BRIEF_SECONDS, DiskSealer, has_open_batch
from .sealer import SEAL_ENTRIES


class DiskCommitter(Committer):
    def __init__(self, loader: Loader, sealer: DiskSealer, claims: Claims, timeout: float) -> None:
        super().__init__(loader, claims, timeout)
        self._sealer, self._store = sealer, sealer.store
        self._synced_batch = 0
        """The batch whose name we know to be durable."""

    def _try_store(self) -> None:
        from tempfile import TemporaryFile  # only a probe needs it

        folder = os.path.join(self._store.url, names.BATCHES)
        with _files.reporting(f"write in {folder}"), TemporaryFile(dir=folder, prefix=".") as file:
            os.write(file.fileno(), bytes(4096))
            os.fsync(file.fileno())

    def _commit(self, writes: list[Write], renew: bool, queued: bool) -> list[bytes | TenbriError]:
        store, now = self._store, time.monotonic()
        deadline = min((write.deadline for write in writes), default=now + self.timeout)
        if queued:
            deadline = min(deadline, now + BRIEF_SECONDS)
        with closing(store.lock(deadline)):
            ledger = self._loader.catch_up()
            reader = ledger.reader
            if has_open_batch(reader) and reader.chain.seq - reader.batch >= 2 * SEAL_ENTRIES:
                self._sealer.seal_locked(ledger)  # writers keep getting in before its sealer
                ledger = self._loader.catch_up()
                reader = ledger.reader
            records, answers = self._composer.compose(ledger, writes, renew=renew)
            appending = has_open_batch(reader)
            batch, offset = (reader.batch, reader.end) if appending else (reader.chain.seq + 1, 0)
            name = names.batch(batch)
            if appending and (batch != self._synced_batch or not records):
                # Its creator, or the writer of a retried draft, may have died before syncing.
                store.sync(name)
            if not self._synced_batch:
                store.sync(names.HEAD)  # and so may the stream's creator
            if not records:
                self._loader.raise_floor(reader.tip)
                return answers
            data = self._pack(ledger, records, batch, offset)
            if appending:
                store.append(name, offset, data, cut=reader.torn)
            elif not store.create(name, data):  # it exists, without one whole line
                store.append(name, 0, data, cut=True)
                store.sync(name)
            self._stored(ledger, records)
        self._synced_batch, seq = batch, reader.chain.seq
        self._sealer.owe(seq, at_once=seq - batch + 1 >= SEAL_ENTRIES)
        return answers
