"""Finding entries that are older than the ledger remembers, by reading the batches themselves.

A retried draft needs the entry that has its id, and a citation needs its approval. The search goes
back only as far as it must, and believes only lines that chain up to the ledger's own end. What it
has read stays in a temporary table that no other process can lock.
"""

import sqlite3
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tenbri._format import names
from tenbri._format.entry import leaf_hash
from tenbri._format.values import format_hash
from tenbri._log.read.fetch import PIECE_BYTES, ListedBatches
from tenbri._log.read.pruned import PrunedPart, is_pruned, read_pruned
from tenbri._stores.abilities import is_local
from tenbri._stores.protocol import Store
from tenbri.errors import StoreRefusedError, StreamBrokenError

from .ledger import Mark

_LINES_AT_ONCE = 128

_Row = tuple[str, int, int, int, bytes]


class End(NamedTuple):
    """The last entry to search, whose line ends at byte `offset` of `batch`."""

    seq: int
    hash: str
    batch: int
    offset: int


class _Link(Struct, gc=False):
    id: str
    kind: str
    prev: str = ""


_decode = msgspec.json.Decoder(_Link).decode


class History:
    """One thread at a time uses it, and that is never the writer's. After an error, drop it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("PRAGMA journal_mode = OFF")  # or a forked child's close would roll back
        self._db.execute(
            "CREATE TABLE lines (name TEXT PRIMARY KEY, batch, start, length, hash) WITHOUT ROWID"
        )
        self._db.execute("CREATE TABLE kept (name TEXT PRIMARY KEY, line)")
        self._pruned: PrunedPart | None = None
        self._through = 0
        self._end: End | None = None
        self._first, self._before = 0, ""
        """The table holds the entries from seq `_first`, whose `prev` is `_before`, to `_end`."""

    def find(self, wanted: set[str], end: End, marks: list[Mark]) -> dict[str, bytes | None]:
        """Return the line, or None, for each of `wanted`: an entry's id or an approval's hash."""
        try:
            while True:
                self._follow_pruning()
                through = self._through
                try:
                    return self._search(wanted, end, marks)
                except StreamBrokenError:
                    if not is_pruned(self._store, through + 1):
                        raise
        except sqlite3.Error as error:
            raise StoreRefusedError(f"cannot search {self._store.url}: {error}") from None

    def close(self) -> None:
        self._db.close()

    def _follow_pruning(self) -> None:
        """After a pruning, begin again with the entries that it has kept."""
        pruned = read_pruned(self._store)
        if pruned is None or (self._pruned is not None and self._pruned.data == pruned.data):
            return
        self._db.execute("DELETE FROM lines")
        self._db.execute("DELETE FROM kept")
        self._pruned, self._through, self._end = pruned, pruned.through, None
        for segment in pruned.segments():
            for line in segment.lines:
                link = _decode(line)
                self._db.execute("REPLACE INTO kept VALUES (?, ?)", [link.id, line])
                if link.kind == "approval":
                    cited = format_hash(leaf_hash(line))
                    self._db.execute("REPLACE INTO kept VALUES (?, ?)", [cited, line])

    def _search(self, wanted: set[str], end: End, marks: list[Mark]) -> dict[str, bytes | None]:
        if self._end is not None and self._end.seq <= self._through:
            self._end = None  # the writer was behind the pruning when it last asked
        if self._through:
            marks = [
                Mark(self._through + 1, ""),
                *(m for m in marks if m.batch > self._through + 1),
            ]
        self._reach(end)
        return {name: self._find(name, marks) or self._kept(name) for name in wanted}

    def _kept(self, name: str) -> bytes | None:
        found = self._db.execute("SELECT line FROM kept WHERE name = ?", [name]).fetchone()
        return bytes(found[0]) if found else None

    def _reach(self, end: End) -> None:
        if (last := self._end) is None:
            self._first, self._before = end.seq + 1, end.hash
        elif last.seq < end.seq:
            self._scan(last.batch, last.offset, last.seq + 1, end.seq, end.hash)
        self._end = end

    def _find(self, name: str, marks: list[Mark]) -> bytes | None:
        is_id = ":" not in name
        place = self._place(name)
        for mark in reversed(marks):
            if place is None and mark.batch < self._first:
                self._before = self._scan(mark.batch, 0, mark.batch, self._first - 1, self._before)
                self._first, place = mark.batch, self._place(name)
            if place is not None or (is_id and name > mark.greatest):
                break
        if place is None:
            return None
        _, batch, start, length, digest = place
        line = self._store.read(names.batch(batch), start, length) or b""
        if leaf_hash(line) != digest:
            raise _changed(batch)
        return line

    def _place(self, name: str) -> _Row | None:
        row: _Row | None = self._db.execute("SELECT * FROM lines WHERE name = ?", [name]).fetchone()
        return row

    def _scan(self, batch: int, offset: int, first: int, last: int, last_hash: str) -> str:
        """Add entries `first` to `last` to the table, and return the `prev` of the first."""
        rows: list[_Row] = []
        before = previous = ""
        lines = self._lines(batch, offset, first)
        for seq, (batch, offset, line) in zip(range(first, last + 1), lines, strict=False):
            try:
                link = _decode(line)
            except ValueError, RecursionError:
                raise _changed(seq) from None
            if seq == first:
                before = link.prev
            elif link.prev != previous:
                raise _changed(seq - 1)
            digest = leaf_hash(line)
            previous = format_hash(digest)
            rows.append((link.id, batch, offset, len(line), digest))
            if link.kind == "approval":
                rows.append((previous, batch, offset, len(line), digest))
            if len(rows) >= _LINES_AT_ONCE:
                self._add(rows)
                time.sleep(0)  # lets the writer's thread have the interpreter
        if previous != last_hash:
            raise _changed(last)
        self._add(rows)
        return before

    def _add(self, rows: list[_Row]) -> None:
        self._db.executemany("REPLACE INTO lines VALUES (?, ?, ?, ?, ?)", rows)
        rows.clear()

    def _lines(self, batch: int, offset: int, seq: int) -> Iterator[tuple[int, int, bytes]]:
        """Give each line and its place, from entry `seq`, which may begin at `offset`."""
        store = self._store
        listed = None if is_local(store) else ListedBatches(store, seq - 1, trust_packs=True)
        while True:
            name = names.batch(batch)
            if listed is not None and not offset:
                piece = listed.first_piece(name) or b""
            else:
                piece = store.read(name, offset, PIECE_BYTES) or b""
            lines = piece.split(b"\n")[:-1]
            for line in lines:
                yield batch, offset, line
                offset += len(line) + 1
            seq += len(lines)
            if not lines or len(piece) < PIECE_BYTES:
                if batch == seq:
                    raise StreamBrokenError(f"{name} is missing", reason="missing_batch", seq=seq)
                batch, offset = seq, 0


def _changed(seq: int) -> StreamBrokenError:
    return StreamBrokenError("it is no longer stored as it was written", reason="fork", seq=seq)
