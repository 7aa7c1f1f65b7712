"""A pack: a copy of the small batches that begin within one span of entries, in one object.

A bucket stream that is written one call at a time has a batch for each entry, and reading it would
take a request for each. A pack is scratch. It proves nothing, and the stream is whole without it.
"""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec

SPAN = 256
WORTHWHILE = 8
"""A span with fewer batches than this gets no pack."""
MAX_CONTENT_BYTES = 1 << 21
MAX_PACK_BYTES = MAX_CONTENT_BYTES + (1 << 17)

_decode_header = msgspec.json.Decoder(tuple[int, list[tuple[str, str, int]]]).decode


class Copy(NamedTuple):
    """A batch's name, the tag that the store gave it, and its bytes."""

    name: str
    tag: str
    data: bytes


def span_start(seq: int) -> int:
    """Return the first seq of the span that entry `seq` lies in."""
    return (seq - 1) // SPAN * SPAN + 1


def encode_pack(copies: Sequence[Copy]) -> bytes:
    content = b"".join(copy.data for copy in copies)
    header = crc32(content), [(copy.name, copy.tag, len(copy.data)) for copy in copies]
    return msgspec.json.encode(header) + b"\n" + content


def parse_pack(data: bytes) -> dict[str, Copy]:
    """Return the copies by name. A damaged pack has none."""
    header, _, content = data.partition(b"\n")
    try:
        checksum, listed = _decode_header(header)
    except ValueError:
        return {}
    copies, start = {}, 0
    for name, tag, size in listed if checksum == crc32(content) else ():
        copies[name] = Copy(name, tag, content[start : start + size])
        start += size
    return copies
