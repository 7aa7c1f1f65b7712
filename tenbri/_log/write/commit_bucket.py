"""Committing to a bucket, or any `Store`: one put-if-absent, with HEAD trailing behind."""

import random
import time
from concurrent.futures import Future
from contextlib import suppress

from tenbri._format import names
from tenbri._format.values import format_hash
from tenbri._keys.floor import Floor
from tenbri._log.read.fetch import PIECE_BYTES
from tenbri._stores.abilities import check_conditions
from tenbri.errors import (
    DeadlineExceededError,
    StoreRefusedError,
    StoreUnavailableError,
    TenbriError,
)

from .committer import Claims, Committer
from .drafts import Write
from .fence import Fence
from .ledger import Ledger
from .loader import Loader
from .packer import PackMaker
from .seal_bucket import BucketSealer
from .turns import Turns

_LONGEST_PAUSE = 2.0
_DOUBT_SECONDS = 900.0


class BucketCommitter(Committer):
    def __init__(
        self, loader: Loader, sealer: BucketSealer, claims: Claims, timeout: float
    ) -> None:
        super().__init__(loader, claims, timeout)
        self._sealer, self._store = sealer, loader.store
        self._turns = Turns(loader.store)
        self._packer = PackMaker(loader.store)

    def close(self) -> None:
        self._packer.close(self.timeout / 2)

    def _try_store(self) -> None:
        # After the first time the name is taken, which a store says only to who may write it.
        self._store.create(".probe-create", b"probe")

    def _commit(self, writes: list[Write], renew: bool, queued: bool) -> list[bytes | TenbriError]:
        check_conditions(self._store)
        self._sealer.raise_alarm()
        turns = self._turns
        if (rest := turns.rest_until - time.monotonic()) > 0:
            time.sleep(rest)
            if queued:
                return []  # they are offered again, with those that came meanwhile
        if turns.should_read_first:
            seq = self._loader.ledger().reader.chain.seq
            turns.caught_up(self._loader.catch_up(only_new=True).reader.chain.seq > seq)
        deadline = writes[0].deadline if writes else time.monotonic() + self.timeout
        is_current = False
        while True:
            ledger = self._loader.ledger()
            records, answers = self._composer.compose(ledger, writes, renew=renew)
            if not records:
                # With no put to lose, only a reading shows whether a refusal is out of date.
                seq = ledger.reader.chain.seq
                is_refused = any(isinstance(answer, TenbriError) for answer in answers)
                if is_refused and not is_current:
                    is_current = True
                    if self._loader.catch_up().reader.chain.seq != seq:
                        continue
                return answers
            batch, under = records[0].entry.seq, ledger.reader.batch
            data = self._pack(ledger, records, batch, 0)
            tip = Floor(records[-1].entry.seq, format_hash(records[-1].digest))
            began = time.monotonic()
            give_up = began + (_DOUBT_SECONDS if queued else self.timeout)
            if self._settle(ledger, batch, data, tip, writes, give_up):
                turns.won(batch, began)
                if self._loader.loaded is ledger and ledger.reader.chain.seq < batch:
                    self._stored(ledger, records)
                else:  # we learnt that it was ours by reading it
                    self._loader.acknowledge(tip)
                self._sealer.committed(ledger, tip.seq, under)
                self._packer.committed(batch, data, tip.seq)
                return answers
            turns.lost(ledger.reader.chain.seq)
            if queued or time.monotonic() > deadline:  # the next try takes in what came meanwhile
                raise DeadlineExceededError(f"other writers kept {self._store.url} busy")

    def _settle(
        self,
        ledger: Ledger,
        batch: int,
        data: bytes,
        tip: Floor,
        writes: list[Write],
        give_up: float,
    ) -> bool:
        """Put a batch until its name is taken, and say whether by us.

        An unanswered put may land at any later time, whatever a read says now. So the same bytes
        are offered again, and no other entry is written, until the store has decided or
        `give_up` has passed. The next batch then asks for the same name, so only one can land.
        """
        name, in_doubt, pause = names.batch(batch), False, 0.1
        fence, is_ours = Fence(ledger.reader, batch), False
        while True:
            try:
                is_stale, began = self._turns.is_stale, time.monotonic()
                winner = None if is_stale or in_doubt else self._turns.read_beside_put(batch)
                is_ours = is_ours or self._store.create(name, data)
                in_doubt = True  # a lost reply makes our own write look like a rival's
                if not is_ours:
                    self._turns.refused(began)
                    if self._loader.loaded is not ledger:
                        is_ours = self._store.read(name, 0, len(data) + 1) == data
                    else:
                        is_ours = self._read_on(ledger, tip, name, winner)
                if is_ours and fence.is_stray(tip):
                    self._loader.loaded, is_ours = None, False
                return is_ours
            except StoreUnavailableError as error:
                if isinstance(error, StoreRefusedError) and not in_doubt:
                    raise
                if self.stopping:
                    message = f"closed before the store confirmed a write, which may land: {error}"
                    raise StoreUnavailableError(message) from None
                if time.monotonic() > give_up:
                    raise
                in_doubt = True
                for write in writes:
                    write.pending.delay = error
                time.sleep(random.uniform(pause / 2, pause))
                pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _read_on(
        self, ledger: Ledger, ours: Floor, name: str, winner: Future[bytes | None] | None
    ) -> bool:
        """Read the batch that holds `name`, and say whether it is `ours`.

        Without a `winner` that was fetched beside the put, read all the later batches too.
        """
        fetched = None
        if winner is not None:
            with suppress(StoreUnavailableError):
                piece = winner.result() or self._store.read(name, 0, PIECE_BYTES)
                fetched = {name: piece} if piece else None
        found, before = False, ledger.reader.chain.seq
        self._loader.loaded = None
        for chunk in ledger.reader.read(only_new=True, fetched=fetched):
            ledger.absorb(chunk)
            found |= any(format_hash(record.digest) == ours.hash for record in chunk)
        if ledger.reader.chain.seq == before:
            raise StoreUnavailableError(f"{self._store.url} does not list a batch that it holds")
        self._loader.loaded = ledger
        if fetched is None:
            self._turns.caught_up(found_any=not found)
        return found
