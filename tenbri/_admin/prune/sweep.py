"""Deleting what a pruning has made needless. Any part of it can be done again after a crash."""

import time

from tenbri._format import names
from tenbri._format.pruning import MAX_PRUNED_BYTES, content_hash
from tenbri._handle import Handle
from tenbri._log.read import pruned as pruned_part
from tenbri._log.read.pruned import PrunedPart
from tenbri._log.write.snapshots import remove_snapshots
from tenbri._stores.abilities import PrunableStore, is_local

_LAST = "~"


def sweep(handle: Handle, store: PrunableStore, pruned: PrunedPart) -> None:
    """`pruned` must have been verified: it says what may be deleted."""
    from tenbri._views.database import discard_indexes  # SQLite is slow to import

    if not is_local(store) and pruned.has_leftovers():
        time.sleep(pruned_part.GRACE_SECONDS)  # see `_log/write/fence.py`
    _remove_bodies(store, pruned)
    # A pruning that is under way elsewhere has a later round.
    needed = {names.segment(ref.round, ref.hash) for ref in pruned.manifest.segments}
    last = names.segment(len(pruned.notes), "") + _LAST
    store.remove_range(names.SEGMENTS, lambda name: name not in needed, last)
    store.remove_range(names.PACKS, bool, names.pack(pruned.through))
    remove_snapshots(store, handle.folder, before=pruned.pruning.seq)
    discard_indexes(store.url, handle.pin)
    # Last, so that `verify` can tell from them that the rest may not be done.
    store.remove_range(names.BATCHES, _is_batch, names.batch(pruned.through))


def _remove_bodies(store: PrunableStore, pruned: PrunedPart) -> None:
    for ref in pruned.manifest.segments:
        if ref.bodies is not None and ref.round == len(pruned.notes):
            listed = store.read(names.segment(ref.round, ref.bodies), 0, MAX_PRUNED_BYTES)
            if listed is not None and content_hash(listed) == ref.bodies:
                store.remove(map(names.blob, listed.decode().split()))


def _is_batch(name: str) -> bool:
    return names.number(name) is not None
