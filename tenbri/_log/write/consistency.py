"""Proving to a witness that a new checkpoint extends the one that it holds."""

from collections.abc import Iterator

from tenbri._format import merkle, names
from tenbri._format.entry import leaf_hash
from tenbri._format.merkle import Frontier
from tenbri._format.sets import Assumed
from tenbri._log.read.fetch import PIECE_BYTES
from tenbri._log.read.pruned import read_pruned
from tenbri._log.read.reader import Reader
from tenbri._log.witness.stored import read_submission
from tenbri._stores.protocol import Store
from tenbri.errors import StoreUnavailableError

from .feed import StoredCheckpoint


def prove(store: Store, old: int, new: StoredCheckpoint) -> list[bytes]:
    """Return the proof from size `old`. It costs the entries since then, and needs no index."""
    if old in (0, new.size):
        return []
    if (submission := read_submission(store, old)) is not None:
        count = new.size - old
        leaves = new.recent[-count:] if count <= len(new.recent) else _leaves(store, old, new.size)
        if (proof := _proof(Frontier(old, submission.peaks), leaves, new)) is not None:
            return proof
    return _from_the_start(store, old, new)


def _proof(old: Frontier, leaves: list[bytes], new: StoredCheckpoint) -> list[bytes] | None:
    """Return None unless `leaves` grow `old` into `new`: a witness takes a bad proof for a fork."""
    if len(old.peaks) != old.size.bit_count() or old.size + len(leaves) != new.size:
        return None
    subtree = merkle.grown(old, leaves)
    if merkle.range_root(0, new.size, subtree) != Frontier(new.size, new.peaks).root():
        return None
    return merkle.consistency_path(old.size, new.size, subtree)


def _leaves(store: Store, old: int, size: int) -> list[bytes]:
    """A checkpoint ends a batch, so the entry after one begins a batch."""
    leaves: list[bytes] = []
    while old + len(leaves) < size:
        found = [*map(leaf_hash, _lines(store, old + len(leaves) + 1))]
        if not found:
            break
        leaves += found
    return leaves[: size - old]


def _lines(store: Store, batch: int) -> Iterator[bytes]:
    offset = 0
    while True:
        piece = store.read(names.batch(batch), offset, PIECE_BYTES) or b""
        *lines, rest = piece.split(b"\n")
        yield from lines
        if len(piece) < PIECE_BYTES or not lines:
            return
        offset += len(piece) - len(rest)


def _from_the_start(store: Store, old: int, new: StoredCheckpoint) -> list[bytes]:
    """The submission of size `old` is lost or wrong, or the entries after it were pruned."""
    tree, leaves = Frontier(), list[bytes]()
    for some in _all_leaves(store, new.keys.fingerprint):
        room = old - tree.size
        tree.extend(some[:room])
        leaves += some[room:]
        if tree.size + len(leaves) >= new.size:
            break
    proof = _proof(tree, leaves[: new.size - old], new)
    if proof is None:
        raise StoreUnavailableError(f"{store.url} changed while it was being read")
    return proof


def _all_leaves(store: Store, pin: str) -> Iterator[list[bytes]]:
    pruned = read_pruned(store)
    through = pruned.through if pruned else 0
    yield from (segment.leaves for segment in (pruned.segments() if pruned else ()))
    for chunk in Reader(store, pin, Assumed(False), Assumed(True)).read():
        yield [record.digest for record in chunk if record.entry.seq > through]
