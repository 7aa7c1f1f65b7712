"""The archive: a copy of the stream as it stood before a pruning, with the bodies that go.

It is a stream like any other, so every reading command works on it. A later pruning adds to it.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from tenbri._format import names, secrecy
from tenbri._format.canonical import canonical_json
from tenbri._format.checkpoint import MAX_NOTE_BYTES
from tenbri._format.entry import leaf_hash
from tenbri._format.head import MAX_HEAD_BYTES, Head, parse_head
from tenbri._format.pruning import MAX_PRUNED_BYTES
from tenbri._format.sets import Assumed
from tenbri._format.values import format_hash
from tenbri._handle import Handle
from tenbri._keys.floor import Floor
from tenbri._log.read.fetch import PIECE_BYTES
from tenbri._log.read.pruned import PrunedPart, read_pruned
from tenbri._log.read.reader import Reader
from tenbri._log.read.signatures import Record
from tenbri._log.read.verifier import check_stream, newest_checkpoint
from tenbri._log.write.genesis import read_genesis
from tenbri._proofs.timestamps import MAX_TOKEN_BYTES
from tenbri._stores.abilities import is_local
from tenbri._stores.disk import DiskStore
from tenbri._stores.prefetch import prefetch
from tenbri.errors import InvalidEntryError, InvalidRequestError, StreamBrokenError

_BATCH_BYTES = 1 << 20


class Archive:
    """Making one raises if `folder` cannot serve, and changes nothing."""

    def __init__(
        self, handle: Handle, folder: str | os.PathLike[str], earlier: PrunedPart | None
    ) -> None:
        if not (path := os.fspath(folder)).strip() or "://" in path:
            raise InvalidRequestError(f"archive: expected a folder on this machine, not {path!r}")
        self._handle, self._earlier = handle, earlier
        store = self.store = DiskStore(os.path.expanduser(path))
        if is_local(handle.store):
            paths = [os.path.realpath(each.url) for each in (store, handle.store)]
            if os.path.commonpath(paths) in paths:
                raise self._unfit("it and the stream must not contain each other")
        handle.home.check_apart_from(store.url)
        keys = read_genesis(store)
        if keys is None and any(not name.startswith(names.SEGMENTS) for name in store.list("")):
            raise self._unfit("it is not empty")
        if keys is not None and keys.fingerprint != handle.pin:
            raise self._unfit(f"it holds another stream, {keys.stream}")
        self._size, self._hash = self._end()
        if earlier is not None and 0 < self._size < earlier.through:
            raise self._unfit(f"the entries after its {self._size} were pruned without it")

    def fill(self, bodies: Iterable[str], last: Floor) -> None:
        """Copy the stream and `bodies`. On return the copy is durable, and verifies to `last`."""
        source, store = self._handle.store, self.store
        store.make()
        if not self._size and self._earlier is not None:
            for ref in self._earlier.manifest.segments:
                self._copy(names.segment(ref.round, ref.hash), MAX_PRUNED_BYTES)
            store.create(names.PRUNED, self._earlier.data)
            self._size, self._hash = self._end()
        checkpoint = newest_checkpoint(source)  # before HEAD, which it must not pass
        head = self._copy_entries()
        list(map(bool, prefetch(lambda name: self._copy(name, secrecy.MAX_BLOB_BYTES), bodies, 4)))
        old, new = store.read(names.HEAD, 0, MAX_HEAD_BYTES), _encode(head)
        _ = store.create(names.HEAD, new) if old is None else store.replace(names.HEAD, old, new)
        if checkpoint is not None:
            store.create(names.checkpoint(checkpoint[1]), checkpoint[0])
        for name in source.list(names.ANCHORS):
            size = name.removeprefix(names.ANCHORS).removesuffix(".tsr")
            if size.isascii() and size.isdigit() and int(size) <= head.seq:
                self._copy(names.checkpoint(int(size)), MAX_NOTE_BYTES)
                self._copy(name, MAX_TOKEN_BYTES)
        try:
            check_stream(Reader(store, self._handle.pin, *_UNCHECKED), last, quick=True)
        except StreamBrokenError as error:
            raise self._unfit(f"it is broken at entry {error.seq}: {error}") from None

    def _copy_entries(self) -> Head:
        """Small batches are joined. The last stays as it is, because HEAD names it."""
        reader = Reader(self._handle.store, self._handle.pin, *_UNCHECKED)
        first, lines, size = self._size + 1, list[bytes](), 0
        for record, head in self._new_records(reader):
            seq = record.entry.seq
            if seq == self._size + 1 and (record.entry.prev != self._hash or seq > head.batch):
                raise self._unfit(f"the stream does not go on from its entry {self._size}")
            if lines and (seq == head.batch or (seq < head.batch and size >= _BATCH_BYTES)):
                self.store.create(names.batch(first), b"\n".join([*lines, b""]))
                first, lines, size = seq, [], 0
            lines.append(record.line)
            size += len(record.line)
        if lines:
            self.store.create(names.batch(first), b"\n".join([*lines, b""]))
        assert reader.head is not None
        return reader.head

    def _new_records(self, reader: Reader) -> Iterator[tuple[Record, Head]]:
        for chunk in reader.read():
            for record in chunk:
                if (head := reader.head) is not None and record.entry.seq > self._size:
                    if record.entry.seq > head.seq:
                        return
                    yield record, head

    def _end(self) -> tuple[int, str | None]:
        """Return the seq and hash of its last entry. After a crash, that is past its HEAD."""
        store, size, last = self.store, 0, None
        if (pruned := read_pruned(store)) is not None:
            size = pruned.through
            last = format_hash(pruned.leaves(size - 1, size)[0])
        with suppress(InvalidEntryError):
            head = parse_head(store.read(names.HEAD, 0, MAX_HEAD_BYTES))
            size, last = head.seq, head.hash
        batch, offset = size + 1, 0
        while True:
            lines = (store.read(names.batch(batch), offset, PIECE_BYTES) or b"").split(b"\n")[:-1]
            if lines:
                size, last = size + len(lines), format_hash(leaf_hash(lines[-1]))
                offset += sum(map(len, lines)) + len(lines)
            elif offset:
                batch, offset = size + 1, 0
            else:
                return size, last

    def _copy(self, name: str, most: int) -> bool:
        if self.store.read(name, 0, 1) is not None:
            return False
        data = self._handle.store.read(name, 0, most)
        return data is not None and self.store.create(name, data)

    def _unfit(self, why: str) -> InvalidRequestError:
        return InvalidRequestError(f"cannot archive to {self.store.url}: {why}. Nothing was pruned")


_UNCHECKED = Assumed(False), Assumed(True)


def _encode(head: Head) -> bytes:
    return canonical_json(msgspec.to_builtins(head))
