"""The one reading of a stream, from its start or from a saved position.

It follows HEAD and then every batch that chains on. Nothing is given out before it is verified.
"""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from tenbri._format import names
from tenbri._format.canonical import MAX_BYTES
from tenbri._format.chain import Chain
from tenbri._format.entry import leaf_hash, parse_entry
from tenbri._format.head import MAX_HEAD_BYTES, Head, bad_head, check_head, parse_head
from tenbri._format.keyring import Keyring
from tenbri._format.merkle import Frontier
from tenbri._format.sets import Assumed, Seen
from tenbri._format.values import format_hash
from tenbri._keys.floor import Floor
from tenbri._stores.abilities import grows, is_local
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, StreamBrokenError

from .fetch import PIECE_BYTES, ListedBatches
from .pruned import NO_BATCH, Assurance, Awaited, PrunedPart, read_pruned, walk
from .signatures import EverySignature, Record, first_forged

# A small chunk stays in the processor's cache. A large one lets the cores share its signatures.
_SMALL_CHUNK, _LARGE_CHUNK = 256, 4096
_Piece = tuple[int, int, list[bytes]]


class Position(Struct, frozen=True):
    """A reader's state after entry `seq`, whose line is bytes `start` to `end` of `batch`."""

    seq: int
    hash: str
    keys: Keyring
    hlc: tuple[int, int]
    open: list[str]
    reconciled: list[str]
    peaks: list[bytes]
    batch: int
    start: int
    end: int
    awaited: Awaited | None = None


class MovedError(StreamBrokenError):
    """The store no longer holds the entry that a position ends with."""


class Reader:
    """After an exception its state is of no use: start another."""

    def __init__(
        self, store: Store, pin: str | None, ids: Seen, approvals: Seen, at: Position | None = None
    ) -> None:
        self.store = store
        self.is_local = is_local(store)
        self._grows = self.is_local or grows(store)
        self.open = set(at.open if at else ())
        self.reconciled = set(at.reconciled if at else ())
        self.chain = Chain(pin, 0, None, None, (0, 0), ids, approvals, self.open, self.reconciled)
        self.tree = Frontier()
        self.batch, self.start, self.end = 0, 0, 0
        self.head: Head | None = None
        self.torn = False
        """Whether bytes that were never acknowledged follow the last entry."""
        self.roots: dict[int, bytes | None] = {}
        """Name a size here before reading, and the tree's root at that size is filled in."""
        self.pruned: PrunedPart | None = None
        """The pruned part, if this reader has walked it."""
        self.assurance = Assurance()
        self.trust_packs = False
        """Set it if only the entries matter, and not that each batch is as it was stored."""
        self.parse = parse_entry
        """Replace it, between chunks, only if `parse_entry` will see those lines elsewhere."""
        self.expects_pruning = True
        """Unset, it saves a request, and looks for a pruned part only once a batch is missing."""
        self._awaited = at.awaited if at else None
        self._good_head = b""
        if at is not None:
            chain = self.chain
            chain.seq, chain.hash, chain.keys, chain.hlc = at.seq, at.hash, at.keys, at.hlc
            self.tree = Frontier(at.seq, at.peaks)
            self.batch, self.start, self.end = at.batch, at.start, at.end

    @property
    def keys(self) -> Keyring:
        assert self.chain.keys is not None  # reading succeeds only past entry 1
        return self.chain.keys

    @property
    def tip(self) -> Floor:
        return Floor(self.chain.seq, self.chain.hash or "")

    def position(self) -> Position:
        sets = list(self.open), list(self.reconciled)
        where = self.batch, self.start, self.end
        tip, hlc, peaks = self.tip, self.chain.hlc, self.tree.peaks[:]
        return Position(*tip, self.keys, hlc, *sets, peaks, *where, awaited=self._awaited)

    def is_current(self) -> bool:
        """Say whether `only_new` is safe: if the next batch is absent, it was not pruned."""
        return self.is_local or self.assurance.holds(margin=0.5)

    def read(
        self,
        floor: Floor | None = None,
        *,
        checks: EverySignature | None = None,
        only_new: bool = False,
        listing: bool = True,
        fetched: Mapping[str, bytes] | None = None,
    ) -> Iterator[list[Record]]:
        """Give the entries not read yet, in chunks. Raise after the last good one if broken.

        Without `checks`, only the signatures that vouch for the rest are checked. In a bucket,
        `only_new` skips HEAD and the entry last read, and without `listing` the next batch is
        asked for by name. With `fetched`, the first pieces of some batches, it reads only those.
        Entries that were pruned are passed over.
        """
        may_be_pruned = self.batch == NO_BATCH and (self.expects_pruning or self.chain.seq)
        pruned = read_pruned(self.store) if may_be_pruned else None
        given = self.tree.size, self.tree.peaks[:]
        while True:
            try:
                if pruned is not None and self.tree.size <= pruned.through:
                    yield from self._read_pruned(pruned, floor, *given)
                yield from self._read_batches(floor, checks, only_new, listing, fetched)
                return
            except StreamBrokenError as error:
                # What is missing may have been pruned, even while we were reading.
                is_missing = error.reason in ("missing_batch", "truncated")
                if not (is_missing or isinstance(error, MovedError)):
                    raise
                tried, pruned = pruned, read_pruned(self.store)
                is_new = pruned is not None and (tried is None or tried.data != pruned.data)
                given = max(given, (self.tree.size, self.tree.peaks[:]))
                if pruned is None or not is_new or pruned.through < given[0]:
                    raise
                only_new, fetched = False, None

    def _read_pruned(
        self, pruned: PrunedPart, floor: Floor | None, given: int, peaks: list[bytes]
    ) -> Iterator[list[Record]]:
        """Begin again at entry 1. The first `given` entries were read before, and had `peaks`."""
        chain = self.chain
        self.open.clear()
        self.reconciled.clear()
        chain.seq, chain.hash, chain.keys, chain.hlc = 0, None, None, (0, 0)
        self.tree, self.batch, self.start, self.end = Frontier(), NO_BATCH, 0, 0
        self.pruned, self._awaited, self._good_head = pruned, pruned.awaited, b""
        for segment in pruned.segments():
            ids = chain.ids
            chain.ids = Assumed(False) if given else ids  # it would know the kept ones already
            try:
                kept = walk(chain, segment)
            finally:
                chain.ids = ids
            count = min(max(given - self.tree.size, 0), len(segment.leaves))
            self._extend(segment.leaves[:count])
            if count and self.tree.size == given and self.tree.peaks != peaks:
                message = "the hashes of the pruned entries are not those that were read before"
                raise MovedError(message, reason="fork", seq=given)
            self._extend(segment.leaves[count:])
            if floor and (leaf := segment.leaf(floor.seq)) and format_hash(leaf) != floor.hash:
                raise _not_seen(floor)
            if new := [record for record in kept if record.entry.seq > given]:
                yield new
        chain.hlc = max(chain.hlc, pruned.manifest.hlc)

    def _read_batches(
        self,
        floor: Floor | None,
        checks: EverySignature | None,
        only_new: bool,
        listing: bool,
        fetched: Mapping[str, bytes] | None,
    ) -> Iterator[list[Record]]:
        chain = self.chain
        most = _SMALL_CHUNK if checks is None else _LARGE_CHUNK
        chunk: list[Record] = []
        size = 0
        fault = None
        try:
            for batch, offset, lines in self._pieces(
                only_new and not self._grows, listing, fetched
            ):
                if checks is not None and not chunk and self.head is not None:
                    checks.expect(self.head.seq - chain.seq)
                for line in lines:
                    entry = self.parse(line)
                    digest = leaf_hash(line)
                    record = Record(entry, line, digest, chain.admit(entry).public, batch, offset)
                    chunk.append(record)
                    if checks is not None:
                        checks.add(record)
                    chain.record(entry, "sha256:" + digest.hex())
                    length = len(line) + 1
                    offset += length
                    size += length
                    if len(chunk) == most or size > PIECE_BYTES:
                        full, chunk, size = chunk, [], 0
                        yield from self._release(full, checks, floor, None)
        except InvalidEntryError as error:
            fault = broken(chain.seq + 1, error)
        except StreamBrokenError as error:
            fault = error.with_traceback(None)
        # A traceback keeps its frames, and with them megabytes, until the collector next runs.
        lines, line = [], b""
        if chunk:
            yield from self._release(chunk, checks, floor, fault)
        if fault is not None:
            raise fault
        if self._awaited is not None:
            raise self._awaited.missing()
        if floor is not None and chain.seq < floor.seq:
            message = f"it ends at entry {chain.seq}, but this machine saw it reach {floor.seq}"
            raise StreamBrokenError(message, reason="truncated", seq=chain.seq + 1)

    def adopt(self, records: list[Record]) -> None:
        """Move past entries that this process has just stored."""
        for record in records:
            self.chain.record(record.entry, format_hash(record.digest))
        self._pass(records)
        self.torn = False

    def _release(
        self,
        chunk: list[Record],
        checks: EverySignature | None,
        floor: Floor | None,
        fault: StreamBrokenError | None,
    ) -> Iterator[list[Record]]:
        first = chunk[0].entry.seq
        forged = first_forged(chunk) if checks is None else checks.first_forged()
        if forged is not None:
            message = "the signature does not verify"
            fault = StreamBrokenError(message, reason="bad_signature", seq=forged)
        elif fault is None and floor is not None and _contradicts(chunk, floor):
            fault = _not_seen(floor)
        elif (note := self._awaited) is not None and note.seq < first + len(chunk):
            if _contradicts(chunk, Floor(note.seq, note.hash)):
                fault = note.missing()
            self._awaited = None
        if fault is not None:
            del chunk[max(fault.seq - first, 0) :]
        if chunk:
            self._pass(chunk)
            yield chunk
        if fault is not None:
            raise fault

    def _pass(self, records: list[Record]) -> None:
        self._extend([record.digest for record in records])
        last = records[-1]
        self.batch, self.start, self.end = last.batch, last.offset, last.offset + len(last.line) + 1

    def _extend(self, leaves: list[bytes]) -> None:
        for size in sorted(self.roots):
            if 0 < (count := size - self.tree.size) <= len(leaves):
                self.tree.extend(leaves[:count])
                self.roots[size], leaves = self.tree.root(), leaves[count:]
        self.tree.extend(leaves)

    def _pieces(
        self, only_new: bool, listing: bool, fetched: Mapping[str, bytes] | None
    ) -> Iterator[_Piece]:
        """Give lines to parse, and check HEAD once the chain has passed the entry it names."""
        chain, store = self.chain, self.store
        began = self.assurance if only_new or self.is_local else Assurance.now()
        data = self._good_head if only_new else store.read(names.HEAD, 0, MAX_HEAD_BYTES)
        unchecked = unreadable = None
        if data != self._good_head or not (data or only_new):
            try:
                self.head = unchecked = parse_head(data)
            except InvalidEntryError as error:
                self.head, unreadable = None, error
        needed = self.head.seq if self.head else 0
        listed: Callable[[str], bytes | None] | None = None if fetched is None else fetched.get
        if listed is None and listing and not self._grows:
            listed = ListedBatches(store, chain.seq, trust_packs=self.trust_packs).first_piece

        batch = self.batch
        if batch and not only_new:
            yield from self._rest_of_batch(needed)
        while True:
            if unchecked is not None and chain.seq >= unchecked.seq:
                self._check_head(unchecked, batch)
                self._good_head, unchecked = data or b"", None
            batch = chain.seq + 1
            name = names.batch(batch)
            piece = listed(name) if listed else store.read(name, 0, PIECE_BYTES)
            if piece is None or (batch > needed and self._grows and _has_no_line(piece)):
                break
            if self.torn:
                raise _bad_batch(chain.seq, "a batch ends with a line feed")
            yield from self._lines(batch, 0, piece, needed)
        if unchecked is not None or chain.seq == 0:
            raise StreamBrokenError(f"{name} is missing", reason="missing_batch", seq=batch)
        if unreadable is not None:
            raise broken(chain.seq, unreadable)
        self.assurance = began  # we are at HEAD, and a pruning stays short of its HEAD

    def _rest_of_batch(self, needed: int) -> Iterator[_Piece]:
        piece = self.store.read(names.batch(self.batch), self.start, PIECE_BYTES) or b""
        length = self.end - self.start
        ended = piece[length - 1 : length] == b"\n"
        if not ended or format_hash(leaf_hash(piece[: length - 1])) != self.chain.hash:
            message = "it is no longer stored as it was read"
            raise MovedError(message, reason="fork", seq=self.chain.seq)
        self.torn = False
        if len(piece) > length:
            yield from self._lines(self.batch, self.start, piece, needed, skip=length)

    def _lines(
        self, batch: int, offset: int, piece: bytes, needed: int, skip: int = 0
    ) -> Iterator[_Piece]:
        may_be_torn = self._grows and batch > needed
        while True:
            is_last = len(piece) < PIECE_BYTES
            lines = piece[skip:].split(b"\n")
            rest = lines.pop()
            whole = len(piece) - len(rest)
            if b"" in lines or piece.find(b"\r", 0, whole) >= 0:
                raise _bad_batch(batch, "a batch holds no blank line and no carriage return")
            if is_last and not may_be_torn and (rest or not offset + whole):
                raise _bad_batch(batch, "a batch ends with a line feed")
            if len(rest) > MAX_BYTES and not (is_last and may_be_torn):
                lines.append(rest)  # which the parser refuses, without our reading on
            yield batch, offset + skip, lines
            if is_last:
                self.torn = bool(rest)
                return
            offset, skip = offset + whole, 0
            piece = self.store.read(names.batch(batch), offset, PIECE_BYTES) or b""

    def _check_head(self, head: Head, batch: int) -> None:
        try:
            check_head(head, self.keys)
            # A HEAD behind the position that we resumed from can only be held to its signature.
            if head.seq >= batch and (head.seq, head.hash, head.batch) != (*self.tip, batch):
                raise bad_head("HEAD does not name the last entry of a batch")
        except InvalidEntryError as error:
            raise broken(head.seq, error) from None


def broken(seq: int, error: InvalidEntryError) -> StreamBrokenError:
    return StreamBrokenError(str(error), reason=error.reason, seq=seq)


def _bad_batch(seq: int, rule: str) -> StreamBrokenError:
    return StreamBrokenError(rule, reason="bad_batch", seq=seq)


def _not_seen(floor: Floor) -> StreamBrokenError:
    message = "it is not the entry that this machine saw there"
    return StreamBrokenError(message, reason="fork", seq=floor.seq)


def _contradicts(chunk: list[Record], floor: Floor) -> bool:
    at = floor.seq - chunk[0].entry.seq
    return 0 <= at < len(chunk) and format_hash(chunk[at].digest) != floor.hash


def _has_no_line(piece: bytes) -> bool:
    return len(piece) < PIECE_BYTES and b"\n" not in piece
