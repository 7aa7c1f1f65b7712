"""The pruned form: old entries as their hashes, and the signed note that vouches for it.

The note holds the hash of a manifest, and the manifest holds the hash of each segment. So only a
holder of the stream's keys can say which entries are gone, and must say so in the stream.
"""

from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from tenbri.errors import InvalidEntryError

from .canonical import canonical_json
from .entry import Entry, Strict, parse_entry
from .values import Count, EntryId, Hash, Seq, Time, format_hash

PRUNE = "tenbri.prune"
LEAF_BYTES = 32
MAX_PRUNED_BYTES = 1 << 24
"""The most that `PRUNED`, or one segment, may take."""


@dataclass(frozen=True)
class Pruning:
    """What the note at entry `seq` says: at `time`, `by` deleted entries older than `before`."""

    seq: int
    time: str
    by: str
    before: str
    entries: int
    calls: int
    bodies: int
    oldest: str
    newest: str
    """The times of the oldest and of the newest entry that was deleted."""
    through: int
    """No entry past this seq was touched."""

    def __str__(self) -> str:
        entries = f"{self.entries:,} {'entry' if self.entries == 1 else 'entries'}"
        calls = f"{self.calls:,} {'call' if self.calls == 1 else 'calls'}"
        return (
            f"{entries} ({calls}) from before {self.before} pruned "
            f"by {self.by} at {self.time}, noted at entry {self.seq}"
        )


class PruneClaim(msgspec.Struct, kw_only=True):
    """The `ext.tenbri` of a pruning's note."""

    before: Time
    bodies: Count
    calls: Count
    entries: Count
    manifest: Hash
    newest: Time
    oldest: Time
    through: Seq


class SegmentRef(Strict, kw_only=True):
    bodies: Hash | None = None
    """The hash of a list of bodies to delete. The list is itself deleted afterwards."""
    count: Annotated[int, Meta(ge=1)]
    hash: Hash
    round: Seq
    """Which pruning stored it, from 1."""


class Manifest(Strict, kw_only=True):
    earlier: list[Seq]
    """The seqs of the notes of earlier prunings."""
    hlc: tuple[Count, Count]
    segments: Annotated[list[SegmentRef], Meta(min_length=1)]
    v: Literal[1]

    def encode(self) -> bytes:
        return canonical_json(msgspec.json.decode(msgspec.json.encode(self)))


class Citable(Strict):
    """What a later entry may still name among a segment's deleted entries."""

    approvals: list[Seq]
    reconciled: list[EntryId]


@dataclass
class Segment:
    """Consecutive entries from seq `first`: every hash, and the lines of those that are kept."""

    first: int
    leaves: list[bytes]
    citable: Citable
    lines: list[bytes]
    lines_at: int = 0
    """Where the first of `lines` begins in the stored segment."""

    @property
    def last(self) -> int:
        return self.first + len(self.leaves) - 1

    def leaf(self, seq: int) -> bytes | None:
        return self.leaves[seq - self.first] if self.first <= seq <= self.last else None

    def encode(self) -> bytes:
        lines = [msgspec.json.encode(self.citable), *self.lines, b""]
        return b"".join(self.leaves) + b"\n".join(lines)


def content_hash(data: bytes) -> str:
    return format_hash(sha256(data).digest())


def parse_segment(data: bytes, first: int, ref: SegmentRef) -> Segment:
    end = ref.count * LEAF_BYTES
    if content_hash(data) != ref.hash or len(data) <= end or not data.endswith(b"\n"):
        raise not_vouched("it is not the segment that the manifest names")
    header, *lines = data[end:-1].split(b"\n")
    try:
        citable = msgspec.json.decode(header, type=Citable)
    except ValueError:
        raise not_vouched("the segment is malformed") from None
    leaves = [data[at : at + LEAF_BYTES] for at in range(0, end, LEAF_BYTES)]
    return Segment(first, leaves, citable, lines, end + len(header) + 1)


def parse_pruning(entry: Entry) -> Pruning | None:
    """Return what `entry` says was pruned, or None if it is not the note of a pruning."""
    claim = _claim(entry)
    if claim is None:
        return None
    said = msgspec.structs.asdict(claim)
    del said["manifest"]
    return Pruning(entry.seq, entry.ts, str(entry.principal), **said)


def parse_pruned(data: bytes) -> tuple[bytes, Pruning, Manifest]:
    """Return the parts of `PRUNED`. Whether the stream holds the note is for a reader to find."""
    note, _, rest = data.partition(b"\n")
    entry, encoded = parse_entry(note), rest.removesuffix(b"\n")
    claim, pruning = _claim(entry), parse_pruning(entry)
    if claim is None or pruning is None or claim.manifest != content_hash(encoded):
        raise not_vouched("the note does not name this manifest")
    try:
        manifest = msgspec.json.decode(encoded, type=Manifest)
    except ValueError:
        raise not_vouched("the manifest is malformed") from None
    if not sum(ref.count for ref in manifest.segments) == claim.through < entry.seq:
        raise not_vouched("the manifest does not end where the note says")
    return note, pruning, manifest


def not_vouched(message: str) -> InvalidEntryError:
    return InvalidEntryError(message, reason="missing_batch")


def _claim(entry: Entry) -> PruneClaim | None:
    is_note = entry.kind == "note" and entry.action is not None and entry.action.type == PRUNE
    if not is_note or entry.principal is None:
        return None
    try:
        return msgspec.convert((entry.ext or {}).get("tenbri"), PruneClaim)
    except msgspec.ValidationError:
        return None
