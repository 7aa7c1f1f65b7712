"""Holding a stream to what its successor says of it.

`init --follows` puts the old stream's last seq and hash into the new stream's first entry. The
old stream can then no longer be cut back or rewritten unnoticed, even with its own keys.
"""

from collections.abc import Iterator
from contextlib import suppress

from tenbri._format.entry import Link
from tenbri._format.sets import Assumed
from tenbri._handle import Handle
from tenbri._keys.floor import Floor
from tenbri._log.read.reader import Reader
from tenbri._log.read.signatures import Record
from tenbri._log.read.verifier import Broken
from tenbri.errors import StreamBrokenError


def predecessors(handle: Handle) -> list[Link]:
    """Return the links of entry 1 to the streams that this one follows, if that entry verifies."""
    with suppress(StreamBrokenError):
        first = next(_read(handle, None))[0].entry
        return [link for link in first.links or () if link.rel == "handoff"]
    return []


def verify_reach(handle: Handle, link: Link, successor: str) -> Broken | None:
    """Say how a stream that verifies on its own lacks the entry that `successor` links to."""
    try:
        for _ in _read(handle, Floor(link.seq, link.hash)):
            pass
    except StreamBrokenError as error:
        said = {
            "truncated": f"it lacks entry {link.seq}, which {successor} follows",
            "fork": f"it is not the entry that {successor} follows",
        }
        return Broken(error.seq, error.reason, said.get(error.reason, str(error)))
    return None


def _read(handle: Handle, floor: Floor | None) -> Iterator[list[Record]]:
    return Reader(handle.store, handle.pin, Assumed(False), Assumed(True)).read(floor)
