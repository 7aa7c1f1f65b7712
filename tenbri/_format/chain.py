"""The rules that tie an entry to those before it. Writer and verifier advance the same state."""

from collections.abc import Container
from dataclasses import dataclass, field

from tenbri.errors import InvalidEntryError

from .entry import Entry
from .keyring import Key, Keyring
from .sets import Members, Overlay, Packed, Seen


@dataclass(slots=True)
class Chain:
    """The state after entry `seq`. To advance: `admit`, check the signature, then `record`."""

    pin: str | None = None
    seq: int = 0
    hash: str | None = None
    keys: Keyring | None = None
    hlc: tuple[int, int] = (0, 0)
    ids: Seen = field(default_factory=Packed)
    approvals: Seen = field(default_factory=Packed)
    open: Members = field(default_factory=set[str])
    reconciled: Members = field(default_factory=set[str])

    def admit(self, entry: Entry) -> Key:
        """Checks 3 to 6. Return the key that must have signed `entry`; change nothing."""
        if entry.seq != self.seq + 1:
            message = f"expected entry {self.seq + 1}, found {entry.seq}"
            raise InvalidEntryError(message, reason="bad_seq")
        keys = self.keys or Keyring.from_genesis(entry, self.pin)
        if entry.stream != keys.stream:
            keys.check_stream(entry.stream)
        if entry.prev != self.hash:
            raise InvalidEntryError("`prev` is not the hash of the entry before", reason="bad_prev")
        if entry.id in self.ids:
            raise InvalidEntryError(f"id {entry.id} was used before", reason="duplicate_id")
        return keys.signer_of(entry)

    def record(self, entry: Entry, entry_hash: str) -> None:
        """Checks 8 and 9, then move past an admitted `entry`. A failure changes nothing."""
        hlc = self.hlc if entry.hlc is None else (entry.hlc.wall, entry.hlc.count)
        if hlc < self.hlc:
            raise InvalidEntryError("`hlc` goes backwards", reason="bad_hlc")
        closed = entry.intent
        if closed is not None and closed not in self.open:
            if entry.kind == "reconcile" or closed not in self.reconciled:
                raise InvalidEntryError(f"no open intent {closed}", reason="bad_intent")
            late = True
        else:
            late = False
        if entry.approval is not None and entry.approval.entry not in self.approvals:
            raise InvalidEntryError("`approval` names no earlier approval", reason="bad_approval")
        if entry.key is not None:
            self.keys = (self.keys or Keyring.from_genesis(entry, self.pin)).after(entry)

        if closed is not None:
            (self.reconciled if late else self.open).discard(closed)
            if entry.kind == "reconcile":
                self.reconciled.add(closed)
        elif entry.phase == "intent":
            self.open.add(entry.id)
        elif entry.kind == "approval":
            self.approvals.add(entry_hash)
        self.ids.add(entry.id)
        self.seq, self.hash, self.hlc = entry.seq, entry_hash, hlc

    def fork(self, approvals: Container[str]) -> Chain:
        """Return a chain on which to try entries out, leaving this one as it is."""
        sets = Overlay(self.ids), Overlay(approvals), Overlay(self.open), Overlay(self.reconciled)
        return Chain(self.pin, self.seq, self.hash, self.keys, self.hlc, *sets)
