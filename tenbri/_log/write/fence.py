"""Keeping a bucket writer from storing an entry under the name of a batch that was pruned.

A put succeeds if its name is free, and pruning frees names. So a writer that has been idle since
before those batches were written would see its put succeed, where no reader will ever look.

A pruning waits `GRACE_SECONDS` between storing `PRUNED` and deleting. A put that ends within that
time of the writer's last knowing the stream's end is therefore safe. Any other is checked against
`PRUNED`, which is read beside the put, so that the intent waits for one round trip as always.
"""

from concurrent.futures import Future

from tenbri._format.values import format_hash
from tenbri._keys.floor import Floor
from tenbri._log.read.pruned import Assurance, PrunedPart, read_pruned
from tenbri._log.read.reader import Reader
from tenbri._stores.prefetch import in_background


class Fence:
    """Make it just before the put of `batch`, which follows the last entry of `reader`."""

    def __init__(self, reader: Reader, batch: int) -> None:
        self._reader, self._batch = reader, batch
        self._began = Assurance.now()
        self._answer: Future[tuple[Assurance, PrunedPart | None]] | None = None
        if not reader.assurance.holds(margin=0.2):
            self._answer = in_background(self._look)

    def is_stray(self, tip: Floor) -> bool:
        """Say whether the stored batch, which ends at `tip`, is no part of the stream."""
        answer, self._answer = self._answer, None
        known, pruned = answer.result() if answer else (self._reader.assurance, None)
        if not known.holds():
            _, pruned = self._look()
        if pruned is not None and self._batch <= pruned.through:
            # It is ours after all if it was stored in time, and the pruning has come since.
            return [*map(format_hash, pruned.leaves(tip.seq - 1, tip.seq))] != [tip.hash]
        self._reader.assurance = self._began
        return False

    def _look(self) -> tuple[Assurance, PrunedPart | None]:
        return Assurance.now(), read_pruned(self._reader.store)
