"""`verify`: read everything, then hold the stream against revocations and checkpoints."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta

from tenbri._format import names
from tenbri._format.checkpoint import (
    MAX_NOTE_BYTES,
    Note,
    bad_checkpoint,
    check_signer,
    parse_checkpoint,
)
from tenbri._format.cosignature import Witnessed
from tenbri._format.facts import unrecorded
from tenbri._format.pruning import Pruning
from tenbri._format.sets import Packed
from tenbri._keys.directory import KeysDirectory
from tenbri._keys.floor import Floor
from tenbri._log.witness.client import Witness
from tenbri._stores.abilities import is_local, is_versioned
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, StreamBrokenError

from .reader import Reader, broken
from .retention import PruningNotes, check_retention
from .revocations import SignedRuns
from .signatures import EverySignature, Record
from .testimony import Testimony
from .versions import check_versions, list_hidden

Progress = Callable[[int, int], None]
"""Told how many entries have been read, and how many HEAD promises."""


@dataclass(frozen=True)
class Broken:
    """The first fault: the entry's position, the format's code, and what is wrong."""

    seq: int
    code: str
    message: str

    @classmethod
    def of(cls, error: StreamBrokenError) -> Broken:
        return cls(error.seq, error.reason, str(error))


@dataclass(frozen=True)
class VerifyReport:
    """`entries` counts those that verified. Without `pinned_key`, `ok` means only consistent."""

    stream: str | None
    entries: int
    pinned_key: str | None
    broken: Broken | None
    witnessed: Witnessed | None = None
    """Set if witnesses were given, and enough of them agree."""
    pruned: tuple[Pruning, ...] = ()
    """Each pruning, oldest first. `entries` includes what they deleted."""
    is_pruning_unfinished: bool = False
    """The last pruning was cut short, and some of what it deleted is still in the store."""
    unrecorded: int = 0
    """How many calls ran with no entry, as the stream's own notes say."""

    @property
    def ok(self) -> bool:
        return self.broken is None


def check_stream(
    reader: Reader,
    floor: Floor | None,
    *,
    quick: bool,
    held: Sequence[bytes] = (),
    sizes: Iterable[int] = (),
    progress: Progress | None = None,
    visit: Callable[[list[Record]], None] | None = None,
) -> tuple[Pruning, ...]:
    """Raise `StreamBrokenError` at the first fault. `held` are checkpoints kept elsewhere.

    Afterwards `reader.roots` has the tree's root at each of `sizes` that the stream reaches.
    `visit` is shown the entries as they are read. Return the stream's prunings.
    """
    # Before HEAD is read, so that a writer at work cannot put it beyond HEAD.
    stored = newest_checkpoint(reader.store)
    notes: list[tuple[bytes, int | None]] = [stored] if stored else []
    notes += [(note, None) for note in held]
    parsed = [_parse(note, size) for note, size in notes]
    reader.roots = {note.size: None for note in parsed if isinstance(note, Note)}
    reader.roots |= dict.fromkeys(sizes)
    signed, prunings = SignedRuns(), PruningNotes()
    hidden = list_hidden(reader.store) if is_versioned(reader.store) else ()
    with closing(EverySignature(with_helpers=True)) as checks:
        for chunk in reader.read(floor, checks=None if quick else checks):
            signed.see(chunk)
            prunings.see(chunk)
            if visit is not None:
                visit(chunk)
            if progress is not None:
                progress(reader.tree.size, reader.head.seq if reader.head else 0)
    if void := min(signed.voids(reader.keys), default=None):
        raise voided(*void)
    assert reader.head is not None
    for note, (_, size) in zip(parsed, notes, strict=True):
        if isinstance(note, StreamBrokenError):
            raise note
        _check_checkpoint(note, reader, reader.head.seq if size else reader.chain.seq)
    if is_versioned(reader.store):
        pruned = reader.pruned.through if reader.pruned else 0
        check_versions(reader.store, hidden, reader.keys, reader.chain.seq, pruned)
    return prunings.in_effect(reader.pruned)


def verify(
    store: Store,
    key: str | None,
    home: KeysDirectory,
    *,
    quick: bool = False,
    held: Sequence[bytes] = (),
    witnesses: Sequence[Witness] = (),
    quorum: int | None = None,
    retention: timedelta | None = None,
    progress: Progress | None = None,
) -> VerifyReport:
    pin, floor = home.recall(store.url, key)
    reader = Reader(store, pin, Packed(), Packed())
    testimony = Testimony(store, witnesses, quorum)
    fault = witnessed = None
    pruned: tuple[Pruning, ...] = ()
    gaps = _Gaps()
    try:
        pruned = check_stream(
            reader,
            floor,
            quick=quick,
            held=held,
            sizes=testimony.sizes,
            progress=progress,
            visit=gaps.see,
        )
        witnessed = testimony.check(reader)
        if retention is not None and reader.pruned is not None:
            check_retention(pruned, reader.pruned, retention)
    except StreamBrokenError as error:
        # A checkpoint of another stream is the holder's slip, and nothing to restore.
        is_ours = floor is not None and (error.reason, error.seq) != ("wrong_stream", 1)
        is_ours &= error.reason not in ("not_witnessed", "bad_cosignature", "pruned_early")
        fault = Broken.of(advise(error, store, home) if is_ours else error)
    keys = reader.chain.keys
    entries = max(min(reader.tree.size, fault.seq - 1), 0) if fault else reader.chain.seq
    stream = keys.stream if keys else None
    is_unfinished = bool(pruned and reader.pruned and reader.pruned.has_leftovers())
    return VerifyReport(stream, entries, key, fault, witnessed, pruned, is_unfinished, gaps.calls)


def newest_checkpoint(store: Store) -> tuple[bytes, int] | None:
    """Return the stored checkpoint of the greatest size, and the size in its name."""
    size = max((names.number(name) or 0 for name in store.list(names.CHECKPOINTS)), default=0)
    note = store.read(names.checkpoint(size), 0, MAX_NOTE_BYTES + 1) if size else None
    return None if note is None else (note, size)


def voided(seq: int, key_id: str) -> StreamBrokenError:
    message = f"it is signed by {key_id}, which a later entry revokes"
    return StreamBrokenError(message, reason="key_revoked", seq=seq)


def advise(error: StreamBrokenError, store: Store, home: KeysDirectory) -> StreamBrokenError:
    """Add what the stream's own writer can do about `error`."""
    url = shlex.quote(store.url)
    if is_local(store):
        command = f"tenbri init {url} --fresh"
    else:  # a writer cannot delete from a bucket, so it moves on
        command = f"tenbri init {shlex.quote(store.url + '-2')} --follows {url}"
    command += home.option
    message = f"{error}. Restore the stream, or start afresh on purpose with: {command}"
    return StreamBrokenError(message, reason=error.reason, seq=error.seq)


def locate(error: StreamBrokenError, store: Store) -> StreamBrokenError:
    """Put the place of `error` into its message, for an exception that travels alone."""
    message = f"{store.url} is broken at entry {error.seq}: {error.reason}: {error}"
    return StreamBrokenError(message, reason=error.reason, seq=error.seq)


class _Gaps:
    def __init__(self) -> None:
        self.calls = 0

    def see(self, records: list[Record]) -> None:
        for record in records:
            if record.entry.kind == "note" and (action := record.entry.action):
                self.calls += unrecorded("note", action.type, action.target)


def _parse(note: bytes, named_size: int | None) -> Note | StreamBrokenError:
    try:
        checkpoint = parse_checkpoint(note)
        if named_size not in (None, checkpoint.size):
            raise bad_checkpoint("its size is not the one in its name")
    except InvalidEntryError as error:
        return broken(named_size or 0, error)
    return checkpoint


def _check_checkpoint(checkpoint: Note, reader: Reader, length: int) -> None:
    size = checkpoint.size
    if checkpoint.stream != reader.keys.stream:
        message = f"the checkpoint is of stream {checkpoint.stream}"
        raise StreamBrokenError(message, reason="wrong_stream", seq=1)
    if size > length:
        message = f"it ends at entry {length}, but a checkpoint covers {size}"
        raise StreamBrokenError(message, reason="truncated", seq=length + 1)
    try:
        check_signer(checkpoint, reader.keys)
    except InvalidEntryError as error:
        raise broken(size, error) from None
    if reader.roots[size] != checkpoint.root:
        message = f"the first {size} entries are not those that the checkpoint covers"
        raise StreamBrokenError(message, reason="fork", seq=size)
