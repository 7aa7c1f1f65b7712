"""Signed snapshots of a ledger, from which a writer starts without reading the whole stream.

One is kept in the keys directory. A stream that is not local has another in the store, for
machines that have only a copy of the keys.
"""

import os
from contextlib import suppress

import msgspec

from tenbri import _files
from tenbri._format import ed25519, names
from tenbri._keys.signers import Signers
from tenbri._stores.abilities import PrunableStore, is_local
from tenbri._stores.disk import DiskStore
from tenbri._stores.protocol import Store
from tenbri.errors import StoreRefusedError

from .ledger import Ledger, Snapshot

_FILE = "snapshot"
_MAX_BYTES = 1 << 28
_CONTEXT = b"tenbri/snapshot/v1\0"
_SHARE_ENTRIES = 32


class Snapshots:
    def __init__(self, store: Store, pin: str, signers: Signers) -> None:
        self._store, self._pin, self._signers = store, pin, signers
        self._is_shared = not is_local(store)
        self._taken_at = self._shared_at = 0

    def find(self, *, has_floor: bool) -> list[Snapshot]:
        """Return the snapshots worth trying, the furthest first."""
        found = []
        with suppress(OSError):
            path = os.path.join(self._signers.folder, _FILE)
            kept = self._parse(_files.read(path, 0, _MAX_BYTES))
            # One taken of a copy elsewhere could carry us past this location's floor unchecked.
            if kept is not None and (kept.url == self._store.url or not has_floor):
                self._taken_at = kept.position.seq
                found.append(kept)
        if self._is_shared:
            with suppress(StoreRefusedError):
                shared = self._parse(self._store.read(names.SNAPSHOT, 0, _MAX_BYTES))
                if shared is not None:
                    self._shared_at = shared.position.seq
                    found.append(shared)
        return sorted(found, key=lambda snapshot: -snapshot.position.seq)

    def is_due(self, ledger: Ledger) -> bool:
        """A snapshot lists the open intents, so with many of them it is taken less often."""
        return ledger.reader.chain.seq - self._taken_at > len(ledger.intents) // 4

    def take(self, ledger: Ledger, checkpointed: int) -> bytes | None:
        """Return `ledger`, signed by the stream key, or None without that key."""
        keys = ledger.reader.keys
        signer = self._signers.find(keys.keys[keys.current])
        if signer is None:
            return None
        body = msgspec.json.encode(ledger.snapshot(checkpointed))
        self._taken_at = ledger.reader.chain.seq
        return signer.sign(_CONTEXT + body).hex().encode() + b"\n" + body

    def keep(self, data: bytes) -> None:
        self._signers.keep_note(_FILE, data)

    def share(self, data: bytes, seq: int, *, always: bool) -> None:
        """Put the snapshot at `seq` in the store, if that saves other machines enough reading."""
        if not self._is_shared or not (always or seq - self._shared_at >= _SHARE_ENTRIES):
            return
        old = self._store.read(names.SNAPSHOT, 0, _MAX_BYTES)
        if old is None:
            self._store.create(names.SNAPSHOT, data)
        elif old != data:
            self._store.replace(names.SNAPSHOT, old, data)
        self._shared_at = seq

    def _parse(self, data: bytes | None) -> Snapshot | None:
        """Return the snapshot if a stream key that is held here signed it, else None."""
        signature, _, body = (data or b"").partition(b"\n")
        try:
            snapshot = msgspec.json.decode(body, type=Snapshot)
            keys = snapshot.position.keys
            key = keys.keys[keys.current]
            signed = ed25519.is_signed(
                key.public, bytes.fromhex(signature.decode()), _CONTEXT + body
            )
        except ValueError, KeyError, RecursionError:
            return None
        is_ours = keys.fingerprint == self._pin and self._signers.is_stream_key(key)
        return snapshot if signed and is_ours else None


def remove_snapshots(store: PrunableStore, folder: str, *, before: int) -> None:
    """Delete the snapshots from before entry `before`, whose open intents may have been pruned."""
    for place, name in ((DiskStore(folder), _FILE), (store, names.SNAPSHOT)):
        if (data := place.read(name, 0, _MAX_BYTES)) is not None and _taken_at(data) < before:
            place.remove([name])
        place.remove_remains(name)


def _taken_at(data: bytes) -> int:
    try:
        return msgspec.json.decode(data.partition(b"\n")[2], type=Snapshot).position.seq
    except ValueError, RecursionError:
        return 0
