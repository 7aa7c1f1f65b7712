"""One seal: moving HEAD to the stream's end, and storing a checkpoint there."""

import random
import time
from dataclasses import dataclass

from tenbri._format import names
from tenbri._format.checkpoint import MAX_NOTE_BYTES, sign_checkpoint
from tenbri._format.head import MAX_HEAD_BYTES, bad_head, check_head, parse_head, sign_head
from tenbri._format.keyring import Keyring
from tenbri._format.signing import Signer
from tenbri._keys.floor import Floor
from tenbri._log.read.reader import broken
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, StoreUnavailableError

_HEAD_TRIES = 8


@dataclass(frozen=True)
class Seal:
    """Everything needed to seal at `tip`, so that another thread can do it."""

    tip: Floor
    batch: int
    keys: Keyring
    signer: Signer
    last_head: int
    """HEAD has been seen at this seq, and must not be found below it."""
    root: bytes | None
    """Set if a checkpoint is due."""
    snapshot: bytes | None
    is_requested: bool
    """A caller asked for the checkpoint, or the stream is closing."""
    peaks: list[bytes]
    recent: list[bytes]
    """With `peaks`, what a proof for a witness is made from."""

    def store_checkpoint(self, store: Store) -> bytes | None:
        """Return the checkpoint, if one was due."""
        if self.root is None:
            return None
        name = names.checkpoint(self.tip.seq)
        note = sign_checkpoint(self.signer, self.keys.stream, self.tip.seq, self.root)
        if not store.create(name, note):
            # Another writer's note for this size serves as well, if it says the same.
            stored = store.read(name, 0, MAX_NOTE_BYTES) or b""
            if not stored.startswith(note.partition(b"\n\n")[0]):
                message = "a stored checkpoint of this size covers other entries"
                raise broken(self.tip.seq, InvalidEntryError(message, reason="fork"))
        return note

    def move_head(self, store: Store) -> bool:
        """Return False if another writer has moved HEAD further."""
        seq, entry_hash = self.tip
        for tries in range(_HEAD_TRIES):
            old = store.read(names.HEAD, 0, MAX_HEAD_BYTES)
            try:
                head = parse_head(old)
                self.keys.check_stream(head.stream)
                if head.seq > seq:
                    return False
                check_head(head, self.keys)
                if head.seq < self.last_head or (head.seq == seq and head.hash != entry_hash):
                    raise bad_head("HEAD was moved back, or names another entry")
            except InvalidEntryError as error:
                raise broken(seq, error) from None
            if head.seq == seq:
                return True
            place = {"seq": seq, "batch": self.batch, "counter": head.counter + 1}
            new = sign_head(self.signer, stream=head.stream, hash=entry_hash, **place)
            if store.replace(names.HEAD, old or b"", new):
                return True
            time.sleep(random.uniform(0, 0.02 * tries))
        raise StoreUnavailableError(
            f"cannot move HEAD of {store.url}: {_HEAD_TRIES} conditional writes were turned down"
        )
