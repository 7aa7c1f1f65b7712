"""Committing in any store: the bodies, then one batch of entries, then the answers.

`DiskCommitter` and `BucketCommitter` say how a batch is stored.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Protocol

import msgspec

from tenbri._format import names
from tenbri._log.read.signatures import Record
from tenbri._stores.prefetch import prefetch
from tenbri.errors import StreamBrokenError, TenbriError

from .composer import Composer, stored_line
from .drafts import Write
from .ledger import Ledger
from .loader import Loader


class Claims(Protocol):
    """Told which intents this writer stores, before they are stored."""

    def claim(self, ids: list[str], still_open: Collection[str], seq: int, adding: int) -> None:
        """`ids` are the intents among the `adding` entries that are about to follow entry `seq`."""

    def release(self, still_open: Collection[str], seq: int) -> None:
        """The writer has closed, and these intents were open after entry `seq`."""


class Committer(ABC):
    """One thread uses a committer."""

    def __init__(self, loader: Loader, claims: Claims, timeout: float) -> None:
        self.timeout = timeout
        self.stopping = False
        """Set when the stream is closing, so that no wait outlasts `timeout`."""
        self._loader, self._claims = loader, claims
        self._composer = Composer(loader.signers)

    @abstractmethod
    def _commit(self, writes: list[Write], renew: bool, queued: bool) -> list[bytes | TenbriError]:
        """Store the acceptable `writes` durably, and return what `Composer.compose` answers."""

    @abstractmethod
    def _try_store(self) -> None:
        """Write something that is no part of the stream, with the rights that a batch takes."""

    def close(self) -> None:  # noqa: B027
        """Finish any work that commits began in the background."""

    def probe(self) -> None:
        """Raise what a commit would. It stores no entry, unless a session key is due."""
        with self._loader.watching():
            self._loader.catch_up()
        self.commit([], renew=True)
        self._try_store()

    def commit(
        self, writes: list[Write], *, renew: bool = False, queued: bool = False
    ) -> list[Write]:
        """Store `writes` and answer their futures. If this raises, none is acknowledged.

        Return the writes to offer again: the first needs a search, or it was a rival's turn.
        `queued` writes are callers', which the thread takes up again: a wait for other writers may
        be given up before any deadline, and a wait to learn whether a put landed is long.
        """
        try:
            ledger = self._loader.ledger()
            # A repeat's body was sealed anew. No entry would name it, and no pruning delete it.
            bodies = [w for w in writes if w.blob is not None and not stored_line(ledger, w)]
            if bodies:
                in_turn = ledger.reader.is_local or len(bodies) < 2
                list((map if in_turn else prefetch)(self._store_body, bodies))
            answers = self._commit(writes, renew, queued)
        except StreamBrokenError as error:
            raise self._loader.doubt(error) from None
        for write, answer in zip(writes, answers, strict=False):
            if isinstance(answer, bytes):
                write.pending.set_result(msgspec.json.decode(answer))
            else:
                write.pending.set_exception(answer)
        return writes[len(answers) :]

    def _store_body(self, write: Write) -> None:
        assert write.blob is not None
        self._loader.store.create(names.blob(write.draft["body"]), write.blob)
        write.blob = None

    def _pack(self, ledger: Ledger, records: list[Record], batch: int, offset: int) -> bytes:
        """Place `records` in `batch` from `offset`, claim their intents, and return the bytes."""
        for record in records:
            record.batch, record.offset = batch, offset
            offset += len(record.line) + 1
        if intents := [record.entry.id for record in records if record.entry.phase == "intent"]:
            self._claims.claim(intents, ledger.intents, ledger.reader.chain.seq, len(records))
        return b"\n".join([*(record.line for record in records), b""])

    def _stored(self, ledger: Ledger, records: list[Record]) -> None:
        ledger.reader.adopt(records)
        ledger.absorb(records)
        self._loader.acknowledge(ledger.reader.tip)
