"""Making the pruned form. It waits in a temporary folder, so that a preview changes nothing."""

import os
from collections.abc import Iterable, Iterator
from tempfile import TemporaryDirectory

from tenbri import _files
from tenbri._format import names
from tenbri._format.entry import Entry, leaf_hash, parse_entry
from tenbri._format.pruning import (
    LEAF_BYTES,
    Citable,
    Manifest,
    Segment,
    SegmentRef,
    content_hash,
)
from tenbri._log.read.pruned import PrunedPart
from tenbri._log.read.signatures import Record

from .choice import Choice

SEGMENT_BYTES = 1 << 20


class Form:
    """The pruned part as it will be, and counts of what goes. The caller closes it."""

    def __init__(self, choice: Choice, earlier: PrunedPart | None) -> None:
        self.entries = self.calls = self.bodies = self.through = 0
        self.oldest = self.newest = ""
        self._choice, self._earlier = choice, earlier
        self._round = len(earlier.notes) + 1 if earlier else 1
        self._hlc = earlier.manifest.hlc if earlier else (0, 0)
        self._refs: list[SegmentRef] = []
        self._doomed_bodies: list[str] = []
        with _files.reporting("make a temporary folder"):
            self._folder = TemporaryDirectory(prefix="tenbri-prune-")

    def close(self) -> None:
        self._folder.cleanup()

    def revise_earlier(self) -> None:
        """Take over the segments of earlier prunings, less the entries whose time has now come."""
        if (earlier := self._earlier) is None:
            return
        for ref, old in zip(earlier.manifest.segments, earlier.segments(), strict=True):
            citable = Citable(old.citable.approvals[:], old.citable.reconciled[:])
            segment = Segment(old.first, old.leaves, citable, [])
            for line in old.lines:
                self._sort(segment, parse_entry(line), line, leaf_hash(line))
            self._refs.append(ref if segment.lines == old.lines else self._spool(segment))
        self.through = earlier.through

    def extend(self, records: Iterable[Record]) -> None:
        """Add the entries that follow `through`. They end where a batch ends."""
        segment, size = Segment(self.through + 1, [], Citable([], []), []), 0
        for record in records:
            entry, self.through = record.entry, record.entry.seq
            if entry.hlc is not None:
                self._hlc = entry.hlc.wall, entry.hlc.count
            segment.leaves.append(record.digest)
            is_kept = self._sort(segment, entry, record.line, record.digest)
            size += LEAF_BYTES + is_kept * len(record.line)
            if size >= SEGMENT_BYTES:
                self._refs.append(self._spool(segment))
                segment, size = Segment(self.through + 1, [], Citable([], []), []), 0
        if segment.leaves:
            self._refs.append(self._spool(segment))

    def manifest(self) -> Manifest:
        earlier = self._earlier.notes if self._earlier else []
        return Manifest(earlier=earlier, hlc=self._hlc, segments=self._refs, v=1)

    def objects(self) -> Iterator[tuple[str, bytes]]:
        """Give the name and the bytes of each object that is to be stored."""
        for ref in self._refs:
            if ref.round == self._round:
                for digest in filter(None, [ref.hash, ref.bodies]):
                    yield names.segment(self._round, digest), self._read(digest)

    def doomed_bodies(self) -> Iterator[str]:
        """Give the name of each blob that goes."""
        for ref in self._refs:
            if ref.round == self._round and ref.bodies:
                yield from map(names.blob, self._read(ref.bodies).decode().split())

    def _sort(self, segment: Segment, entry: Entry, line: bytes, digest: bytes) -> bool:
        """Keep `entry` in `segment` and return True, or else count it among those that go."""
        if not self._choice.is_doomed(entry, digest):
            segment.lines.append(line)
            return True
        self.entries += 1
        self.calls += entry.kind == "decision" and entry.intent is None
        self.oldest, self.newest = (
            min(self.oldest or entry.ts, entry.ts),
            max(self.newest, entry.ts),
        )
        if entry.kind == "approval":
            segment.citable.approvals.append(entry.seq)
        elif entry.id in self._choice.unknown:
            segment.citable.reconciled.append(entry.id)
        if entry.body is not None:
            self.bodies += 1
            self._doomed_bodies.append(entry.body)
        return False

    def _spool(self, segment: Segment) -> SegmentRef:
        listed = "".join(address + "\n" for address in self._doomed_bodies).encode()
        self._doomed_bodies.clear()
        return SegmentRef(
            bodies=self._write(listed) if listed else None,
            count=len(segment.leaves),
            hash=self._write(segment.encode()),
            round=self._round,
        )

    def _write(self, data: bytes) -> str:
        digest = content_hash(data)
        with (
            _files.reporting(f"write {self._path(digest)}"),
            open(self._path(digest), "wb") as file,
        ):
            file.write(data)
        return digest

    def _read(self, digest: str) -> bytes:
        with _files.reporting(f"read {self._path(digest)}"), open(self._path(digest), "rb") as file:
            return file.read()

    def _path(self, digest: str) -> str:
        return os.path.join(self._folder.name, digest[-64:])
