"""The verified entries of a stream at one moment, found through the index."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from tenbri._format.approvals import named_intent
from tenbri._format.entry import Entry
from tenbri._format.keyring import Keyring
from tenbri._format.pruning import Pruning, parse_pruning
from tenbri._format.values import MAX_INTEGER, is_id
from tenbri._keys.floor import Floor
from tenbri._log.read.reader import Position
from tenbri._log.read.verifier import Progress, locate
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidRequestError, NotFoundError

from . import database, tree
from .cursor import cursor_seq, is_cursor, make_cursor
from .filters import Filters
from .index import Index
from .lines import StaleError
from .matches import MatchReader
from .passes import call_passes, story_passes
from .rows import Call, Match, join_call
from .search import search
from .update import find_id, leaves

_CALLS_AT_ONCE = 256

_seq = attrgetter("seq")


class View:
    """Entries 1 to `size` verified. If there should be more, `check()` raises the reason."""

    def __init__(
        self,
        store: Store,
        pin: str | None,
        floor: Floor | None,
        *,
        pinned: bool,
        progress: Progress | None = None,
    ) -> None:
        self.store = store
        self.verification = "verified" if pinned else "unpinned"
        self.index = Index(store, pin, floor, progress)
        self._matches = MatchReader(self.index, self.verification)

    @property
    def size(self) -> int:
        return self.index.size

    def cut_to(self, size: int) -> None:
        """From now on, answer as if the stream ended at entry `size`."""
        self.index.most = size

    @property
    def position(self) -> Position:
        """The reader's state at the end, with the stream's keys. Raises if it is broken."""
        self.check()
        assert self.index.update.state.position is not None
        return self.index.update.state.position

    @property
    def is_voided(self) -> bool:
        """Whether its only fault is a revocation that reaches back. It was read to its end."""
        fault, void = self.index.update.broken, self.index.update.state.void
        return fault is not None and void is not None and fault.seq == void[0]

    @property
    def keys(self) -> Keyring:
        """The keys at the stream's end. Raises if it is broken, unless it `is_voided`."""
        return self._end().keys

    @property
    def length(self) -> int:
        """Like `size`, but with the entries that follow one that is voided."""
        return self._end().seq

    def _end(self) -> Position:
        end = self.index.update.state.position
        return end if end is not None and self.is_voided else self.position

    def check(self) -> None:
        if self.index.update.broken is not None:
            raise locate(self.index.update.broken, self.store)

    def close(self) -> None:
        self.index.db.close()

    def matches(self, filters: Filters) -> Iterator[Match]:
        def rows(rest: Filters) -> Iterator[Match]:
            if not (rest.where or rest.unapproved):
                yield from self._matches.read(islice(self._search(rest, calls=False), rest.limit))
                return
            for seqs in _pages(self._search(rest, calls=False), rest.limit):
                stories = self._matches.stories(self._matches.firsts(seqs))
                passed = {m.seq: m for s in stories if story_passes(rest, s) for m in s}
                yield from (passed[seq] for seq in seqs if seq in passed)

        return self._resumed(filters, rows, _seq)

    def calls(self, filters: Filters) -> Iterator[Call]:
        is_exact = not (filters.where or filters.unapproved or filters.approver)

        def rows(rest: Filters) -> Iterator[Call]:
            for seqs in _pages(self._search(rest, calls=True), rest.limit):
                for story in self._matches.stories(seqs):
                    call = join_call(story)
                    if is_exact or call_passes(rest, call, story):
                        yield call

        return self._resumed(filters, rows, _seq)

    def stories(self) -> Iterator[tuple[list[Match], list[Match]]]:
        """Give each call's entries, and on its own each entry that names no call.

        An approval that a call only cites comes both ways, so the second list leaves it out.
        """
        firsts = "SELECT seq FROM entries WHERE seq > ? AND seq <= ? AND coalesce(call, seq) = seq"

        def rows(rest: Filters) -> Iterator[list[Match]]:
            for seqs in _pages(
                self.index.db.execute(firsts, [rest.after_seq, self.size]), rest.limit
            ):
                yield from self._matches.stories(seqs)

        for story in self._resumed(Filters(), rows, lambda story: story[0].seq):
            yield story, [story[0], *(m for m in story[1:] if _names_its_call(m))]

    def cursor_at(self, seq: int) -> int:
        """Return what `after_seq` takes for "past this very entry"."""
        found = leaves(self.index.db, self.index.update.pruned, seq - 1, seq) if seq else []
        return make_cursor(seq, found[0]) if found else 0

    def seq_after(self, filters: Filters) -> int:
        """Return `after_seq` as a seq. Raise if it is a cursor of some other stream."""
        after = filters.after_seq
        seq = cursor_seq(after)
        if is_cursor(after) and (seq > self.size or self.cursor_at(seq) != after):
            self.check()
            raise InvalidRequestError(
                f"the cursor {after} is not of the stream that is now at {self.store.url}: "
                "that was begun afresh, or restored. Export it from the start, with --after 0"
            )
        return seq

    def labels(self) -> list[str]:
        """Return the column of each name of context or recorded argument."""
        return [label for (label,) in self.index.db.execute("SELECT label FROM labels")]

    def has_text_in(self, name: str) -> bool:
        """Say whether any context or argument of this name is not a number."""
        database.need_index(self.index.db, "number")
        found = (
            "SELECT 1 FROM facts WHERE name = ? AND number IS NULL AND seq <= ? "
            f"AND source IN ({database.CONTEXT}, {database.ARGUMENT}) LIMIT 1"
        )
        return self.index.value(found, name, self.size) is not None

    def gap_notes(self, after: int = 0) -> list[Match]:
        """Return the notes, past seq `after`, that say that calls ran unrecorded."""
        return self.at(
            s for (s,) in self.index.db.execute("SELECT seq FROM gaps WHERE seq > ?", [after])
        )

    def call_seqs(self, after: int = 0) -> Iterator[int]:
        """Give the seq of each call past `after`, from the index alone."""
        found = "SELECT seq FROM entries NOT INDEXED WHERE seq > ? AND seq <= ? AND call = seq"
        return (
            seq for (seq,) in self.index.db.execute(found + " ORDER BY seq", [after, self.size])
        )

    def at(self, seqs: Iterable[int]) -> list[Match]:
        """Return the entries at `seqs`, in the stream's order."""
        wanted = list(seqs)
        return self.index.retried(lambda: list(self._matches.at(wanted)))

    def story(self, entry: int | str) -> list[Match]:
        """Return the entry with this seq or id, and the others of its call, the intent first."""

        def read() -> list[Match]:
            seq = self.seq_of(entry)
            call = self.index.value("SELECT call FROM entries WHERE seq = ?", seq)
            if call is None:
                database.need_index(self.index.db, "cites")
                claimed = "SELECT call FROM entries WHERE cites = ? AND +seq <= ?"
                call = self.index.value(claimed, seq, self.size)
            for story in self._matches.stories([call or seq]):
                return story
            raise StaleError

        return self.index.retried(read)

    def seq_of(self, entry: int | str) -> int:
        text = str(entry).strip().upper()
        if is_id(text):
            seq = find_id(self.index.db, text)
        elif text.isascii() and text.isdigit() and len(text) < 20:
            seq = int(text)
        else:
            raise InvalidRequestError(f"{str(entry)[:80]!r} is neither an entry's seq nor its id")
        if not seq or seq > self.size:
            self.check()
            message = f"no entry {text} in {self.store.url}, which has {self.size}"
            raise NotFoundError(message + ("" if seq else self._hint("; it may have been pruned")))
        if (
            self.index.update.pruned
            and self.index.value("SELECT 1 FROM entries WHERE seq = ?", seq) is None
        ):
            message = f"entry {seq} of {self.store.url}"
            raise NotFoundError(message + self._hint(" was pruned"), reason="pruned")
        return seq

    def prunings(self) -> list[Pruning]:
        """Return what has been pruned, oldest first."""
        notes = self.at(self.index.update.pruned.notes) if self.index.update.pruned else []
        found = (parse_pruning(msgspec.convert(note.entry, Entry)) for note in notes)
        return [pruning for pruning in found if pruning is not None]

    def _hint(self, words: str) -> str:
        if (pruned := self.index.update.pruned) is None:
            return ""
        return f"{words}: see entry {pruned.pruning.seq}, or look in an archive"

    def signed_by(self, certified: int, start: int = 1) -> list[int]:
        """Return the seqs, from `start`, signed by the key that entry `certified` brought in."""
        found = "SELECT seq FROM entries WHERE seq BETWEEN ? AND ? AND signer = ?"
        return [seq for (seq,) in self.index.db.execute(found, [start, self.length, certified])]

    def key_entries(self, size: int) -> list[Match]:
        """Return the `key` entries among the first `size`: all that a stream key signed."""
        signers = [key.certified for key in self.keys.keys.values() if key.role == "stream"]
        database.need_index(self.index.db, "signer")
        found = self.index.db.execute(
            f"SELECT seq FROM entries WHERE kind = {database.OTHER} "
            "AND signer IN (SELECT value FROM json_each(?)) AND +seq <= ?",
            [json.dumps(signers), size],
        )
        return self.at(seq for (seq,) in found)

    def subtree(self, level: int, number: int) -> bytes:
        """A `merkle.Subtree`."""
        return tree.subtree(self.index, level, number)

    def _resumed[T](
        self, filters: Filters, rows: Callable[[Filters], Iterator[T]], seq_of: Callable[[T], int]
    ) -> Iterator[T]:
        after, limit = self.seq_after(filters), filters.limit

        def rest() -> Iterator[T]:
            return islice(rows(replace(filters, after_seq=after, limit=limit)), limit)

        for row in self.index.again_if_stale(rest):
            after, limit = seq_of(row), limit - 1
            yield row

    def _search(self, filters: Filters, *, calls: bool) -> sqlite3.Cursor:
        open_ids = (
            None
            if self.index.update.broken or self.index.most < MAX_INTEGER
            else self.position.open
        )
        return search(self.index.db, filters, self.size, open_ids, calls=calls)


def _pages(found: sqlite3.Cursor, wanted: int) -> Iterator[list[int]]:
    """Give the seqs that were `found`, a page at a time. The first has at most `wanted`."""
    size = min(wanted, _CALLS_AT_ONCE) or 1
    while rows := found.fetchmany(size):
        yield [row[0] for row in rows]
        size = min(2 * size, _CALLS_AT_ONCE)


def _names_its_call(match: Match) -> bool:
    return match.entry["kind"] != "approval" or bool(named_intent(match.entry.get("ext")))
