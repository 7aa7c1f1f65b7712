"""When to seal, so that each acknowledged entry is under a stored checkpoint within ten seconds.

`DiskSealer` and `BucketSealer` say how a seal keeps out of the way of commits.
"""

import logging
import math
import time
from abc import ABC, abstractmethod

from tenbri._format import names
from tenbri._keys.data import read_only
from tenbri.errors import NoSessionKeyError, StoreUnavailableError

from .composer import held_session
from .feed import CheckpointFeed, StoredCheckpoint
from .ledger import Ledger
from .loader import Loader
from .seal import Seal

SEAL_SECONDS = 9.0
"""How long an entry waits for its seal to begin."""
SEAL_ENTRIES = 1000
_GENESIS_ENTRIES = 2

logger = logging.getLogger("tenbri")


class Sealer(ABC):
    def __init__(self, loader: Loader, timeout: float) -> None:
        self.feed = CheckpointFeed()
        self.due_at = math.inf
        """When (monotonic) `seal_if_due` has work."""
        self._loader, self._timeout = loader, timeout
        self._owed = 0
        """A checkpoint is to cover this many entries."""
        self._covered = 0
        self._last_head = 0
        self._failures = 0

    @abstractmethod
    def seal_if_due(self) -> None:
        """Store the checkpoint that is owed, or plan to try again. Raises nothing."""

    @abstractmethod
    def seal(self, *, checkpoint: bool) -> bytes | None:
        """Move HEAD to the stream's end before returning.

        Return the checkpoint, if one was asked for and a session key is here to sign it.
        """

    @abstractmethod
    def close(self, *, is_writer: bool) -> None:
        """Make the last seal. A process that only read the stream makes none."""

    def owe(self, seq: int, *, at_once: bool = False) -> None:
        """See that a checkpoint covers entry `seq` soon."""
        self._owed = seq
        if at_once and not self._failures:
            self.due_at = 0
        elif self.due_at == math.inf:
            self.due_at = time.monotonic() + SEAL_SECONDS

    def take_over(self) -> None:
        """Checkpoint now what earlier writers left uncovered. They may be dead."""
        ledger = self._loader.loaded
        if ledger is not None and ledger.inherited > max(ledger.checkpointed, _GENESIS_ENTRIES):
            self._owed = max(self._owed, ledger.inherited)
            self.seal_if_due()

    def _is_covered(self, seq: int, head: int) -> bool:
        """Say whether a checkpoint covers entry `seq`: ours, or another writer's at HEAD."""
        if self._covered < seq <= head and self._loader.store.read(names.checkpoint(head), 0, 1):
            self._covered = head
        return seq <= self._covered

    def _plan(self, ledger: Ledger, *, checkpoint: bool, is_requested: bool) -> Seal:
        reader, signers, snapshots = ledger.reader, self._loader.signers, self._loader.snapshots
        keys, seq = reader.keys, reader.chain.seq
        session = held_session(signers, keys)
        signer = session or signers.find(keys.keys[keys.current])
        if signer is None:
            raise read_only(keys.stream, signers.folder)
        covered = max(self._covered, ledger.checkpointed)
        is_due = checkpoint or seq - covered >= SEAL_ENTRIES
        root = reader.tree.root() if session and is_due else None
        snapshot = None
        if is_requested or snapshots.is_due(ledger):
            snapshot = snapshots.take(ledger, covered if root is None else seq)
        last_head = max(self._last_head, reader.head.seq if reader.head else 0)
        place, tree = (reader.tip, reader.batch), (reader.tree.peaks[:], list(ledger.leaves))
        return Seal(*place, keys, signer, last_head, root, snapshot, is_requested, *tree)

    def _publish(self, seal: Seal) -> bytes | None:
        loader, seq = self._loader, seal.tip.seq
        is_latest = seal.move_head(loader.store)
        self._last_head = seq
        if (note := seal.store_checkpoint(loader.store)) is not None:
            self._covered = seq
            loader.signers.keep_note("checkpoint.note", note)
            self.feed.announce(StoredCheckpoint(seq, note, seal.keys, seal.peaks, seal.recent))
        if seal.snapshot is not None and is_latest:  # or it would replace a later one
            loader.snapshots.keep(seal.snapshot)
            loader.snapshots.share(seal.snapshot, seq, always=seal.is_requested)
        self._failures = 0
        return note

    def _failed(self, error: Exception) -> None:
        """Warn of the first failure. If it may pass, try again, with ever longer pauses."""
        if isinstance(error, NoSessionKeyError):
            return  # it is for a writer that has the keys
        if not self._failures:
            logger.warning("tenbri: %s could not be sealed: %s", self._loader.store.url, error)
        self._failures += 1
        if isinstance(error, StoreUnavailableError):
            self.due_at = time.monotonic() + min(self._failures**2, SEAL_SECONDS)
