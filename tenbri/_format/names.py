"""The names of a stream's objects."""

import re

HEAD = "HEAD"
SNAPSHOT = ".snapshot"
BATCHES = "batches/"
CHECKPOINTS = "checkpoints/"
ANCHORS = "anchors/"
PRUNED = "PRUNED"
SEGMENTS = "pruned/"
PACKS = ".packs/"
PACKED = ".packed"

_NUMBERED = re.compile(r"batches/([0-9]{12,16})\.jsonl|checkpoints/([0-9]{12,16})\.note")
_OF_A_STREAM = re.compile(
    r"HEAD|PRUNED|blobs/ct-sha256/[0-9a-f]{2}/[0-9a-f]{62}"
    r"|(?:batches|checkpoints|anchors|pruned|witnessed|\.packs)/[0-9]{12}[0-9a-z.-]{0,80}"
)


def is_for_readers(name: str) -> bool:
    """Say whether `name` is that of an object which a stream's readers use."""
    return _OF_A_STREAM.fullmatch(name) is not None


def batch(first_seq: int) -> str:
    return f"{BATCHES}{first_seq:012d}.jsonl"


def checkpoint(size: int) -> str:
    return f"{CHECKPOINTS}{size:012d}.note"


def anchor(size: int) -> str:
    return f"{ANCHORS}{size:012d}.tsr"


def segment(round: int, content_hash: str) -> str:
    """Name an object that pruning number `round` stored."""
    return f"{SEGMENTS}{round:012d}-{content_hash[-64:]}"


def pack(first_seq: int) -> str:
    return f"{PACKS}{first_seq:012d}"


def blob(address: str) -> str:
    return f"blobs/ct-sha256/{address[-64:-62]}/{address[-62:]}"


def number(name: str) -> int | None:
    """Return the number of a batch or a checkpoint, or None for any other name."""
    match = _NUMBERED.fullmatch(name)
    return int(match[1] or match[2]) if match else None
