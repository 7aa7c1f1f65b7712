"""The keys that a stream has certified so far, and what each may sign."""

import re

from msgspec import Struct
from msgspec.structs import replace

from tenbri.errors import InvalidEntryError

from .entry import Certify, Entry, Revoke
from .signing import fingerprint, is_point
from .values import raw, stream_id


class Key(Struct, frozen=True):
    id: str
    public: bytes
    role: str
    certified: int
    not_after: str | None = None
    revoked_from: int | None = None
    revoked_by: int = 0
    """The seq of the entry that set `revoked_from`."""

    @property
    def pub(self) -> str:
        return "ed25519:" + self.public.hex()

    def is_revoked(self, seq: int) -> bool:
        return self.revoked_from is not None and seq >= self.revoked_from

    def check_not_revoked(self, seq: int) -> None:
        if self.is_revoked(seq):
            message = f"key {self.id} is revoked from entry {self.revoked_from}"
            raise InvalidEntryError(message, reason="key_revoked")


class Keyring(Struct, frozen=True):
    """A value: a key event gives a new keyring."""

    stream: str
    fingerprint: str
    current: str
    keys: dict[str, Key]
    checkpoint_key: str | None = None
    """The public key by which witnesses know the stream. No verdict depends on it."""

    @classmethod
    def from_genesis(cls, entry: Entry, pin: str | None) -> Keyring:
        """Check 4 for entry 1."""
        event = entry.key
        if isinstance(event, Certify) and event.role == "stream":
            _check_point(event.pub)
        if not (
            isinstance(event, Certify)
            and event.role == "stream"
            and event.id == entry.signer
            and entry.stream == stream_id(fingerprint(event.pub))
        ):
            message = "entry 1 must certify the key that signs it and names the stream"
            raise InvalidEntryError(message, reason="bad_genesis")
        found = fingerprint(event.pub)
        if pin is not None and pin != found:
            message = f"the genesis key is {found}, not the pinned {pin}"
            raise InvalidEntryError(message, reason="untrusted_root")
        key = Key(event.id, raw(event.pub), "stream", 1)
        return cls(entry.stream, found, key.id, {key.id: key})

    def check_stream(self, stream: str) -> None:
        if stream != self.stream:
            message = f"it belongs to stream {stream}, not {self.stream}"
            raise InvalidEntryError(message, reason="wrong_stream")

    def known(self, key_id: str) -> Key:
        key = self.keys.get(key_id)
        if key is None:
            raise InvalidEntryError(f"key {key_id} is not certified", reason="unknown_signer")
        return key

    def signer_of(self, entry: Entry) -> Key:
        """Check 6: return the key that must have signed `entry`."""
        key = self.keys.get(entry.signer) or self.known(entry.signer)
        if key.id != self.current if entry.kind == "key" else key.role != "session":
            message = f"key {key.id} may not sign an entry of kind {entry.kind}"
            raise InvalidEntryError(message, reason="signer_not_allowed")
        if key.revoked_from is not None:
            key.check_not_revoked(entry.seq)
        if key.not_after is not None and entry.ts > key.not_after:
            message = f"key {key.id} expired at {key.not_after}"
            raise InvalidEntryError(message, reason="key_expired")
        return key

    def after(self, entry: Entry) -> Keyring:
        """Check 9 for a key event: return the keyring that holds after `entry`."""
        event = entry.key
        if event is None or entry.seq == 1:
            return self
        if isinstance(event, Revoke):
            key = self.keys.get(event.id)
            if key is None:
                raise _bad_event(f"there is no key {event.id} to revoke")
            if key.id == self.current:
                raise _bad_event("the current stream key cannot be revoked: rotate it first")
            if key.is_revoked(event.start):
                return self
            key = replace(key, revoked_from=event.start, revoked_by=entry.seq)
            return replace(self, keys={**self.keys, key.id: key})
        public = raw(event.pub)
        if event.id in self.keys or any(key.public == public for key in self.keys.values()):
            raise _bad_event("a new key needs an unused id and an unused public key")
        if isinstance(event, Certify) and event.role != "session":
            raise _bad_event("only entry 1 certifies a stream key")
        _check_point(event.pub)
        if not isinstance(event, Certify):
            key = Key(event.id, public, "stream", entry.seq)
            return replace(self, current=key.id, keys={**self.keys, key.id: key})
        key = Key(event.id, public, "session", entry.seq, event.not_after)
        named = _checkpoint_key(entry) or self.checkpoint_key
        return replace(self, keys={**self.keys, key.id: key}, checkpoint_key=named)


def _checkpoint_key(entry: Entry) -> str | None:
    ours = (entry.ext or {}).get("tenbri")
    pub = ours.get("checkpoint_key") if isinstance(ours, dict) else None
    return pub if isinstance(pub, str) and re.fullmatch("ed25519:[0-9a-f]{64}", pub) else None


def _check_point(pub: str) -> None:
    if not is_point(pub):
        raise InvalidEntryError("`key.pub` is not an Ed25519 public key", reason="invalid_field")


def _bad_event(message: str) -> InvalidEntryError:
    return InvalidEntryError(message, reason="bad_key_event")
