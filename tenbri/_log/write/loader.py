"""Finding the stream's end: from a snapshot if one holds, and never short of the floor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tenbri._format import names
from tenbri._keys.directory import KeysDirectory
from tenbri._keys.floor import Floor, FloorFile
from tenbri._keys.signers import Signers
from tenbri._log.read.reader import MovedError
from tenbri._log.read.signatures import EverySignature
from tenbri._log.read.verifier import advise, locate, newest_checkpoint
from tenbri._stores.abilities import is_local
from tenbri._stores.protocol import Store
from tenbri.errors import StreamBrokenError

from .composer import held_session
from .ledger import Ledger, Snapshot
from .snapshots import Snapshots


class Loader:
    """Keeps the writer's ledger, and loads it again whenever a reading of it has failed."""

    def __init__(self, store: Store, home: KeysDirectory, pin: str, signers: Signers) -> None:
        self.store, self.signers = store, signers
        self.snapshots = Snapshots(store, pin, signers)
        self.loaded: Ledger | None = None
        self.acknowledged: Floor | None = None
        """The last entry that this writer stored."""
        self._home, self._pin = home, pin
        self._floor_file = FloorFile(signers.folder, store.url)
        self._doubted = False

    def ledger(self) -> Ledger:
        if self.loaded is None:
            self.loaded = self._load()
        return self.loaded

    def catch_up(self, *, only_new: bool = False) -> Ledger:
        """Read what other processes added, and nothing else."""
        ledger, self.loaded = self.ledger(), None
        try:
            for chunk in ledger.reader.read(self._floor(), only_new=only_new):
                ledger.absorb(chunk)
        except MovedError:
            # Tampering, or lines that a failed sync took back: the floor tells which.
            return self.ledger()
        self.loaded = ledger
        return ledger

    def acknowledge(self, tip: Floor) -> None:
        self.acknowledged = tip
        self._floor_file.write(tip)

    def raise_floor(self, tip: Floor) -> None:
        """Note an entry that another writer stored, and that is now known to be durable."""
        self._floor_file.write(tip)

    def close(self) -> None:
        self._floor_file.close()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """If the block finds the stream broken, distrust the ledger and say what to do."""
        try:
            yield
        except StreamBrokenError as error:
            raise self.doubt(error) from None

    def doubt(self, error: StreamBrokenError) -> StreamBrokenError:
        """Have each later write read the stream whole, so that it works again once restored."""
        self.loaded, self._doubted = None, True
        return advise(locate(error, self.store), self.store, self._home)

    def _load(self) -> Ledger:
        floor = self._floor()
        for snapshot in [] if self._doubted else self.snapshots.find(has_floor=bool(floor)):
            covered = self._covered(snapshot.position.seq)
            with suppress(MovedError):
                ledger = self._read_from(snapshot, floor)
                if ledger.reader.chain.seq >= covered:
                    ledger.checkpointed = max(ledger.checkpointed, covered)
                    return ledger
        stored = newest_checkpoint(self.store)
        ledger = self._read_from(None, floor)
        if stored is not None and stored[1] > ledger.reader.chain.seq:
            message = f"a checkpoint shows that it had {stored[1]} entries"
            raise StreamBrokenError(message, reason="truncated", seq=ledger.reader.chain.seq + 1)
        ledger.checkpointed, self._doubted = stored[1] if stored else 0, False
        if (data := self.snapshots.take(ledger, ledger.checkpointed)) is not None:
            self.snapshots.keep(data)
        return ledger

    def _covered(self, seq: int) -> int:
        """Return the size of the newest checkpoint past `seq`, where the floor may trail it."""
        if is_local(self.store) and os.access(self.signers.folder, os.W_OK):
            return 0  # every writer keeps the floor, and a folder can only be listed whole
        later = self.store.list(names.CHECKPOINTS, names.checkpoint(seq))
        return max((names.number(name) or 0 for name in later), default=0)

    def _read_from(self, snapshot: Snapshot | None, floor: Floor | None) -> Ledger:
        ledger = Ledger(self.store, self._pin, snapshot)
        for chunk in ledger.reader.read(floor, checks=EverySignature() if snapshot else None):
            ledger.absorb(chunk)
        ledger.inherited, keys = ledger.reader.chain.seq, ledger.reader.keys
        self.signers.find(keys.keys[keys.current])  # these refuse a key that is open to others
        held_session(self.signers, keys)
        self._home.set_pin(self.store.url, self._pin)
        return ledger

    def _floor(self) -> Floor | None:
        noted, ours = self._floor_file.read(), self.acknowledged
        return noted if ours is None or (noted is not None and noted.seq > ours.seq) else ours
