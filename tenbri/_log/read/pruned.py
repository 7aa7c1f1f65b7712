"""The pruned part of a stream: finding it in the store, and walking it as the chain's beginning."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from tenbri._format import names
from tenbri._format.chain import Chain
from tenbri._format.entry import is_signed, leaf_hash, parse_entry
from tenbri._format.pruning import (
    MAX_PRUNED_BYTES,
    Segment,
    not_vouched,
    parse_pruned,
    parse_segment,
)
from tenbri._format.values import format_hash, raw
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, StreamBrokenError

from .signatures import Record

GRACE_SECONDS = 10.0
"""In a bucket, a pruning waits this long between storing `PRUNED` and deleting the first batch."""

NO_BATCH = 0
"""The `batch` of a record that is kept in a segment. Its `offset` is within that segment."""


class Assurance(NamedTuple):
    """A moment at which no pruning had reached past a reader. Either clock can miss time."""

    monotonic: float = float("-inf")
    wall: float = 0

    @classmethod
    def now(cls) -> Assurance:
        return cls(time.monotonic(), time.time())

    def holds(self, margin: float = 0) -> bool:
        """Say whether it is too soon for any batch past the reader to have been deleted."""
        passed = max(time.monotonic() - self.monotonic, time.time() - self.wall)
        return passed < GRACE_SECONDS * (1 - margin)


class Awaited(NamedTuple):
    """The note that a reader must still meet, for the pruned part behind it to hold."""

    seq: int
    hash: str

    def missing(self) -> StreamBrokenError:
        message = f"{names.PRUNED} stands in for batches, but entry {self.seq} is not its note"
        return StreamBrokenError(message, reason="missing_batch", seq=1)


class PrunedPart:
    """Entries 1 to `through`, as `PRUNED` describes them. Only a `Reader` shows that it is true."""

    def __init__(self, store: Store, data: bytes) -> None:
        self._store, self.data = store, data
        note, self.pruning, self.manifest = parse_pruned(data)
        self.awaited = Awaited(self.pruning.seq, format_hash(leaf_hash(note)))
        self.through = self.pruning.through
        self.notes = [*self.manifest.earlier, self.pruning.seq]
        """The seq of the note of each pruning so far."""
        self._firsts = list(accumulate((ref.count for ref in self.manifest.segments), initial=1))
        self._last_read: Segment | None = None

    def name_at(self, seq: int) -> str:
        """Return the name of the segment that covers entry `seq`."""
        ref = self.manifest.segments[self._number(seq)]
        return names.segment(ref.round, ref.hash)

    def segment_at(self, seq: int) -> Segment:
        if (segment := self._last_read) is not None and segment.first <= seq <= segment.last:
            return segment
        number, name = self._number(seq), self.name_at(seq)
        first, data = self._firsts[number], self._store.read(name, 0, MAX_PRUNED_BYTES)
        try:
            if data is None:
                raise not_vouched("it is missing")
            segment = self._last_read = parse_segment(data, first, self.manifest.segments[number])
        except InvalidEntryError as error:
            raise StreamBrokenError(f"{name}: {error}", reason=error.reason, seq=first) from None
        return segment

    def segments(self) -> Iterator[Segment]:
        return map(self.segment_at, self._firsts[:-1])

    def leaves(self, start: int, end: int) -> list[bytes]:
        """Return the hashes of the entries after seq `start`, up to `end` or the part's end."""
        found: list[bytes] = []
        while start < min(end, self.through):
            segment = self.segment_at(start + 1)
            found += segment.leaves[start + 1 - segment.first : end + 1 - segment.first]
            start = segment.last
        return found

    def had_approval(self, entry_hash: str) -> bool:
        """Say whether an approval with this hash is among the entries that are gone."""
        found = (each.leaf(seq) for each in self.segments() for seq in each.citable.approvals)
        return raw(entry_hash) in found

    def count_gone(self) -> int:
        return self.through - sum(len(segment.lines) for segment in self.segments())

    def has_leftovers(self) -> bool:
        """Say whether the store still has batches that were to be deleted."""
        batches = filter(None, map(names.number, self._store.list(names.BATCHES)))
        return next(batches, self.through + 1) <= self.through

    def _number(self, seq: int) -> int:
        return bisect_right(self._firsts, seq) - 1


def read_pruned(store: Store) -> PrunedPart | None:
    """Return the pruned part. A `PRUNED` that is malformed excuses nothing, so it gives None."""
    data = store.read(names.PRUNED, 0, MAX_PRUNED_BYTES)
    try:
        return None if data is None else PrunedPart(store, data)
    except InvalidEntryError:
        return None


def is_pruned(store: Store, seq: int) -> bool:
    """Say whether the batch that held entry `seq` has been given up to a pruning."""
    pruned = read_pruned(store)
    return pruned is not None and seq <= pruned.through


def walk(chain: Chain, segment: Segment) -> list[Record]:
    """Advance `chain` over `segment`, and return its kept entries, each checked in full."""
    for seq in segment.citable.approvals:
        chain.approvals.add(format_hash(segment.leaf(seq) or b""))
    for intent in segment.citable.reconciled:
        chain.reconciled.add(intent)
    records, offset = [], segment.lines_at
    try:
        for line in segment.lines:
            entry, digest = parse_entry(line), leaf_hash(line)
            if entry.seq <= chain.seq or segment.leaf(entry.seq) != digest:
                raise not_vouched("a segment keeps an entry that is not among its hashes")
            _skip_to(chain, segment, entry.seq - 1)
            public = chain.admit(entry).public
            if not is_signed(entry, line, public):
                raise InvalidEntryError("the signature does not verify", reason="bad_signature")
            chain.record(entry, format_hash(digest))
            records.append(Record(entry, line, digest, public, NO_BATCH, offset))
            offset += len(line) + 1
        _skip_to(chain, segment, segment.last)
    except InvalidEntryError as error:
        raise StreamBrokenError(str(error), reason=error.reason, seq=chain.seq + 1) from None
    return records


def _skip_to(chain: Chain, segment: Segment, seq: int) -> None:
    if seq > chain.seq:
        if chain.keys is None:
            raise not_vouched("entry 1 is never pruned")
        chain.seq, chain.hash = seq, format_hash(segment.leaves[seq - segment.first])
