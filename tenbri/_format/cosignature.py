"""Witnesses' keys, and their signatures on a checkpoint (C2SP `tlog-cosignature`)."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence

from msgspec import Struct

from tenbri.errors import InvalidEntryError, InvalidRequestError

from . import ed25519
from .checkpoint import ED25519, Note, key_id
from .values import format_time

MAX_WITNESSES = 32
"""So many of the longest cosignatures still fit in a note."""

_COSIGNED_ED25519, _COSIGNED_ML_DSA = 4, 6
_KEY_BYTES = {_COSIGNED_ED25519: 32, _COSIGNED_ML_DSA: 1312}
_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]+={0,2})")
_LAST_SECOND = 253402300799  # of the year 9999


class WitnessKey(Struct, frozen=True):
    name: str
    kind: int
    public: bytes

    @property
    def id(self) -> bytes:
        return key_id(self.name, self.kind, self.public)


class Cosignature(Struct, frozen=True):
    """At `time`, the longest stream that `witness` had seen was the first `size` entries."""

    witness: str
    size: int
    time: str


class Witnessed(Struct, frozen=True):
    """The required number of witnesses had all seen entries 1 to `size` by `time`."""

    size: int
    time: str
    cosignatures: list[Cosignature]


def format_key(name: str, kind: int, public: bytes) -> str:
    """Return a verifier key, as C2SP `signed-note` spells it."""
    return f"{name}+{key_id(name, kind, public).hex()}+{b64encode(bytes([kind]) + public).decode()}"


def parse_witness_key(text: str) -> WitnessKey:
    match = _KEY.fullmatch(text.strip())
    if not match or len(match[3]) % 4 or not match[1].isprintable() or len(match[1].encode()) > 255:
        raise InvalidRequestError(
            "expected a witness's key as its operator publishes it: NAME+8 hex digits+base64"
        )
    data = b64decode(match[3])
    key = WitnessKey(match[1], data[0], data[1:])
    if key.kind == ED25519:
        raise InvalidRequestError(
            f"{key.name}: this is a log's key (type 1), not a witness's cosigning key (type 4 or 6)"
        )
    if len(key.public) != _KEY_BYTES.get(key.kind) or key.id.hex() != match[2]:
        raise InvalidRequestError(
            f"{key.name}: the key is mistyped or cut short, or is neither Ed25519 nor ML-DSA-44"
        )
    if key.kind == _COSIGNED_ML_DSA:
        from importlib.util import find_spec

        if find_spec("cryptography.hazmat.primitives.asymmetric.mldsa") is None:
            raise InvalidRequestError(
                f"{key.name}: an ML-DSA-44 key needs a newer library: pip install -U cryptography"
            )
    return key


def parse_quorum(keys: Sequence[WitnessKey], quorum: int | None) -> int:
    """Return how many of `keys` must agree: all, unless `quorum` says fewer."""
    if len(keys) > MAX_WITNESSES:
        raise InvalidRequestError(f"more than the limit of {MAX_WITNESSES} witnesses")
    for at, key in enumerate(keys):
        if any(key.name == other.name or key.public == other.public for other in keys[:at]):
            raise InvalidRequestError(f"witness {key.name} is given twice, and counts only once")
    if quorum is None:
        return len(keys)
    if not keys:
        raise InvalidRequestError("a quorum needs witnesses: give their keys")
    if type(quorum) is not int or not 1 <= quorum <= len(keys):
        raise InvalidRequestError(f"the quorum is a number of witnesses, from 1 to {len(keys)}")
    return quorum


def find_cosignature(note: Note, key: WitnessKey) -> tuple[Cosignature, bytes] | None:
    """Return what `key` says of `note`, and its line. Raise if that line does not verify."""
    for name, signature in note.others:
        if name == key.name and signature[:4] == key.id:
            seconds = int.from_bytes(signature[4:12], "big")
            if not 0 < seconds <= _LAST_SECOND or not _is_cosigned(note, key, signature[4:]):
                message = f"the cosignature of witness {key.name} does not verify"
                raise InvalidEntryError(message, reason="bad_cosignature")
            found = Cosignature(name, note.size, format_time(seconds * 1000)[:19] + "Z")
            return found, f"— {name} {b64encode(signature).decode()}\n".encode()
    return None


def agreed(cosignatures: list[Cosignature], quorum: int) -> Witnessed:
    """Return how far `quorum` witnesses agree. Each cosignature is another's, on the same tree."""
    if len(cosignatures) < quorum:
        names = "".join(f", {each.witness}" for each in cosignatures).replace(",", ":", 1)
        message = f"it needs {quorum} of the given witnesses, and has {len(cosignatures)}{names}"
        raise InvalidEntryError(message, reason="not_witnessed")
    size = sorted(each.size for each in cosignatures)[-quorum]
    time = sorted(each.time for each in cosignatures if each.size >= size)[quorum - 1]
    return Witnessed(size, time, cosignatures)


def _is_cosigned(note: Note, key: WitnessKey, stamped: bytes) -> bool:
    time, signature = stamped[:8], stamped[8:]
    if key.kind == _COSIGNED_ED25519:
        message = b"cosignature/v1\ntime %d\n%b" % (int.from_bytes(time, "big"), note.text)
        return ed25519.is_signed(key.public, signature, message)

    from cryptography.exceptions import InvalidSignature  # slow to import
    from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

    name, origin = (bytes([len(text)]) + text for text in (key.name.encode(), note.stream.encode()))
    span = bytes(8) + note.size.to_bytes(8, "big")
    try:
        public = MLDSA44PublicKey.from_public_bytes(key.public)
        public.verify(signature, b"subtree/v1\n\0" + name + time + origin + span + note.root)
    except InvalidSignature:
        return False
    return True
