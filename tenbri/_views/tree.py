"""The stream's Merkle tree, from the hashes in the index."""

import sqlite3
from contextlib import suppress

from tenbri._format import merkle

from .index import Index
from .update import leaves

_KEPT_LEVEL = 8


def subtree(index: Index, level: int, number: int) -> bytes:
    """Large ones are kept, so that a proof takes logarithmic time."""
    if level < _KEPT_LEVEL:
        span = number << level, number + 1 << level
        return merkle.root_of(leaves(index.db, index.update.pruned, *span))
    kept = "SELECT hash FROM nodes WHERE level = ? AND number = ?"
    node: bytes | None = index.value(kept, level, number)
    if node is None:
        node = merkle.root_of(subtree(index, level - 1, 2 * number + side) for side in (0, 1))
        with suppress(sqlite3.OperationalError):  # a full cache
            index.db.execute("REPLACE INTO nodes VALUES (?, ?, ?)", [level, number, node])
    return node
