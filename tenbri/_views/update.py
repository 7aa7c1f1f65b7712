"""Bringing the index up to date: only what is new is read, and only what verifies goes in."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from tenbri._format import names
from tenbri._format.entry import Revoke
from tenbri._format.head import MAX_HEAD_BYTES, parse_head
from tenbri._format.sets import Packed
from tenbri._format.values import format_hash, raw
from tenbri._keys.floor import Floor
from tenbri._log.read.pruned import PrunedPart, read_pruned
from tenbri._log.read.reader import MovedError, Position, Reader
from tenbri._log.read.revocations import SignedRuns
from tenbri._log.read.signatures import Record, cores
from tenbri._log.read.verifier import Progress, voided
from tenbri._stores.abilities import is_local
from tenbri._stores.disk import DiskStore
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, StreamBrokenError

from . import database
from .database import APPROVAL
from .lines import PLACE, StaleError, read_lines
from .loading import HelperError, RowLoader

if TYPE_CHECKING:
    from .helped_loading import HelpedLoader

WATCHED_BATCHES = 2000
HELPED_ENTRIES = 40_000
"""With fewer, starting a helper takes longer than it saves."""

_key_event = attrgetter("entry.key")


class State(Struct):
    position: Position | None = None
    void: tuple[int, str] | None = None
    """The first entry that a revocation reaches back to, and its signer."""
    rows: int = 0
    """More than the position's seq if the last reading ended at a break."""
    pruned: str = ""
    """The hash of the note of the last pruning that had been carried out."""


class PrunedError(Exception):
    """The index has rows of entries that are pruned now. Its file is to be deleted."""


class Update:
    """Afterwards the rows up to `size` are verified, and `broken` says why there are no more."""

    def __init__(
        self, db: sqlite3.Connection, store: Store, pin: str | None, progress: Progress | None
    ) -> None:
        self._db, self._store, self._pin, self._progress = db, store, pin, progress
        self._began = 0
        self._local = store if is_local(store) else None
        self._helped: HelpedLoader | None = None
        self.state = State()
        self.size = 0
        self.pruned: PrunedPart | None = None
        self.broken: StreamBrokenError | None = None

    def run(self, floor: Floor | None, *, afresh: bool, scratch: str | None) -> None:
        """Given a `scratch` folder, a first reading that is long gets a helper process."""
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._run(floor, afresh, scratch)
        finally:
            if self._helped is not None:
                self._helped.close()
        if self._helped is not None:
            database.detach_staged(self._db)

    def _run(self, floor: Floor | None, afresh: bool, scratch: str | None) -> None:
        self._began = time.time_ns()
        saved = self._load()
        at, self.pruned = self.state.position, read_pruned(self._store)
        if saved and self.state.pruned != _noted(self.pruned):
            raise PrunedError
        if at is not None and at.keys.fingerprint != self._pin:
            try:  # a mistyped pin should not cost a good index
                next(Reader(self._store, self._pin, Packed(), Packed()).read())
            except StreamBrokenError as error:
                self.broken = error
                return
            afresh = True
        if not afresh and at is not None:
            with suppress(StaleError, MovedError):
                self._sweep(at)
                self._read(floor)
                return self._save(saved)
        database.empty(self._db)
        self.state = State(pruned=_noted(self.pruned))
        self._read(floor, scratch)
        database.need_index(self._db, "call")
        self._save(b"")

    def _find_help(self, reader: Reader, scratch: str) -> HelpedLoader | None:
        """Over a network, the reading waits for requests and not for the processor."""
        store, entries = self._store, 0
        if type(store) is not DiskStore or cores() < 2:
            return None
        with suppress(InvalidEntryError):  # the reader will say what is wrong with HEAD
            entries = parse_head(store.read(names.HEAD, 0, MAX_HEAD_BYTES)).seq
        if entries - (self.pruned.through if self.pruned else 0) < HELPED_ENTRIES:
            return None
        from .helped_loading import HelpedLoader  # most streams are short

        return HelpedLoader(self._db, reader, scratch)

    def _load(self) -> bytes:
        saved: bytes = (self._db.execute("SELECT saved FROM state").fetchone() or [b""])[0]
        with suppress(msgspec.DecodeError, TypeError):
            self.state = msgspec.json.decode(saved, type=State)
        return saved

    def _save(self, before: bytes) -> None:
        if (saved := msgspec.json.encode(self.state)) != before:
            self._db.execute("REPLACE INTO state VALUES (1, ?)", [saved])

    def _sweep(self, at: Position) -> None:
        """On disk, hold the newest batches against their hashes if their files have changed."""
        db, store = self._db, self._local
        if store is None:
            return
        newest = "SELECT batch, stamp FROM batches WHERE batch <= ? ORDER BY batch DESC LIMIT ?"
        end = at.seq + 1
        for batch, stamp in db.execute(newest, [at.batch, WATCHED_BATCHES]).fetchall():
            name = names.batch(batch)
            now = store.stamp(name, self._began)
            if not now or now != stamp:
                rows = f"SELECT {PLACE} FROM entries WHERE seq >= ? AND seq < ?"
                size = sum(
                    len(line) + 1 for _, line in read_lines(store, db.execute(rows, [batch, end]))
                )
                if batch != at.batch and store.read(name, size, 1):
                    raise StaleError
                if now != stamp:
                    db.execute("REPLACE INTO batches VALUES (?, ?)", [batch, now])
            end = batch

    def _read(self, floor: Floor | None, scratch: str | None = None) -> None:
        db, state = self._db, self.state
        at = state.position
        self.size = start = at.seq if at else 0
        if state.rows > start:
            database.cut_back(db, start)
        if floor is not None and floor.seq <= start:
            try:
                seen = leaves(db, self.pruned, floor.seq - 1, floor.seq)
            except StreamBrokenError:
                raise StaleError from None
            if not seen or format_hash(seen[0]) != floor.hash:
                raise StaleError
        ids = Packed((lambda entry_id: bool(find_id(db, entry_id))) if at else None)
        approvals = Packed(self._was_approval if at else None)
        reader = Reader(self._store, self._pin, ids, approvals, at)
        reader.trust_packs = True
        self._helped = helped = None if scratch is None else self._find_help(reader, scratch)
        loader, signed = helped or RowLoader(db, self._store), SignedRuns()
        void = state.void
        try:
            for chunk in reader.read(floor):
                if reader.pruned is not None and _noted(reader.pruned) != state.pruned:
                    raise PrunedError  # just now
                loader.add(chunk, reader.keys.keys)
                signed.see(chunk)
                self._stamp(chunk)
                self.size = chunk[-1].entry.seq
                if self._progress is not None:
                    self._progress(self.size, reader.head.seq if reader.head else 0)
                voids = self._voids(chunk, reader, signed, start)
                void = min(filter(None, [void, *voids]), default=None)
            state.position, state.void = reader.position(), void
            self.broken = voided(*void) if void else None
        except (StreamBrokenError, ValueError, RecursionError) as error:
            if helped is not None:  # a line that was only skimmed can fail for the wrong reason
                raise HelperError from None
            if isinstance(error, MovedError) or not isinstance(error, StreamBrokenError):
                raise
            self.broken = error
        if helped is not None:
            helped.finish()
        state.rows = self.size
        if self.broken is not None:
            self.size = min(self.size, self.broken.seq - 1, void[0] - 1 if void else self.size)

    def _was_approval(self, entry_hash: str) -> bool:
        is_indexed = find_approval(self._db, entry_hash) is not None
        return is_indexed or (self.pruned is not None and self.pruned.had_approval(entry_hash))

    def _stamp(self, chunk: list[Record]) -> None:
        if (store := self._local) is not None:
            # A batch that was begun in an earlier chunk keeps the stamp that it got then.
            begun = [record.batch for record in chunk if not record.offset]
            stamps = [(batch, store.stamp(names.batch(batch), self._began)) for batch in begun]
            self._db.executemany("REPLACE INTO batches VALUES (?, ?)", stamps)

    def _voids(
        self, chunk: list[Record], reader: Reader, signed: SignedRuns, indexed: int
    ) -> Iterator[tuple[int, str]]:
        """`signed` knows of the entries that follow the first `indexed`."""
        for event in filter(None, map(_key_event, chunk)):
            if isinstance(event, Revoke):
                signer = reader.keys.keys[event.id].certified
                first = "SELECT seq FROM entries WHERE seq BETWEEN ? AND ? AND signer = ? LIMIT 1"
                for (seq,) in self._db.execute(first, [event.start, indexed, signer]):
                    yield seq, event.id
                if (seq := signed.first_from(event.start, event.id)) is not None:
                    yield seq, event.id


def _noted(pruned: PrunedPart | None) -> str:
    return "" if pruned is None else pruned.awaited.hash


def leaves(db: sqlite3.Connection, pruned: PrunedPart | None, start: int, end: int) -> list[bytes]:
    """Return the hashes of the entries after seq `start`, up to `end`."""
    old = [] if pruned is None else pruned.leaves(start, end)
    rest = "SELECT hash FROM entries WHERE seq > ? AND seq <= ?"
    return [*old, *(leaf for (leaf,) in db.execute(rest, [start + len(old), end]))]


def find_id(db: sqlite3.Connection, entry_id: str) -> int | None:
    database.need_index(db, "id")
    found = db.execute("SELECT seq FROM entries WHERE id = ?", [entry_id]).fetchone()
    return int(found[0]) if found else None


def find_approval(db: sqlite3.Connection, entry_hash: str) -> int | None:
    database.need_index(db, "hash")
    query = f"SELECT seq FROM entries WHERE hash = ? AND kind = {APPROVAL}"
    found = db.execute(query, [raw(entry_hash)]).fetchone()
    return int(found[0]) if found else None
