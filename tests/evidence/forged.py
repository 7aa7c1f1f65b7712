"""Receipts for streams that were built by hand, without any of the product's code."""

import json

from ..support.forge import Forge, leaf, root


def _path(index, leaves):
    """RFC 9162, 2.1.3.1."""
    if len(leaves) == 1:
        return []
    split = 1 << (len(leaves) - 1).bit_length() - 1
    if index < split:
        return [*_path(index, leaves[:split]), root(leaves[split:])]
    return [*_path(index - split, leaves[split:]), root(leaves[:split])]


def receipt(forge, without=(), **note):
    leaves = [leaf(line) for line in forge.lines]
    entries = [
        {"entry": json.loads(line), "proof": [f"sha256:{h.hex()}" for h in _path(index, leaves)]}
        for index, line in enumerate(forge.lines)
        if index + 1 not in without
    ]
    return {"v": 1, "checkpoint": forge.note(**note), "entries": entries}


def approved_call():
    """Entries 3 to 5 are an intent, an approval and an outcome."""
    forge = Forge()
    intent = forge.intent(action={"type": "refund", "target": "ch_123"})
    forge.outcome(intent, approval=forge.approval())
    return forge
