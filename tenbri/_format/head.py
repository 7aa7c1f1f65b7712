"""HEAD: the signed pointer to the last sealed batch."""

from typing import Literal

import msgspec

from tenbri.errors import InvalidEntryError

from . import ed25519, signing
from .canonical import canonical_json, parse_line
from .entry import Strict
from .keyring import Keyring
from .values import Count, Hash, KeyId, Seq, Signature, StreamId, raw

MAX_HEAD_BYTES = 4096


class Head(Strict):
    batch: Seq
    counter: Count
    hash: Hash
    seq: Seq
    sig: Signature
    signer: KeyId
    stream: StreamId
    v: Literal[1]


def parse_head(data: bytes | None) -> Head:
    if data is None:
        raise bad_head("HEAD is missing")
    try:
        head = msgspec.convert(parse_line(data), Head)
    except InvalidEntryError as error:
        raise bad_head(f"HEAD is malformed: {error}") from None
    except msgspec.ValidationError:
        raise bad_head("HEAD has a missing, unknown or misspelt member") from None
    if head.batch > head.seq:
        raise bad_head("HEAD's batch begins after its entry")
    return head


def sign_head(
    signer: signing.Signer, *, stream: str, seq: int, hash: str, batch: int, counter: int
) -> bytes:
    body = {"v": 1, "stream": stream, "seq": seq, "hash": hash, "batch": batch}
    body |= {"counter": counter, "signer": signer.id}
    return canonical_json({**body, "sig": signer.sign_text(signing.HEAD + canonical_json(body))})


def check_head(head: Head, keys: Keyring) -> None:
    """Check who signed `head`. `keys` is the keyring at its entry, or a later one."""
    keys.check_stream(head.stream)
    key = keys.known(head.signer)
    if key.role == "stream" and any(
        other.role == "stream" and key.certified < other.certified <= head.seq
        for other in keys.keys.values()
    ):
        message = f"HEAD is signed by {key.id}, which was rotated out"
        raise InvalidEntryError(message, reason="signer_not_allowed")
    if key.revoked_by <= head.seq:  # HEAD trails, and cannot know of a revocation past it
        key.check_not_revoked(head.seq)
    body = msgspec.to_builtins(head)
    del body["sig"]
    if not ed25519.is_signed(key.public, raw(head.sig), signing.HEAD + canonical_json(body)):
        raise bad_head("HEAD's signature does not verify")


def bad_head(message: str) -> InvalidEntryError:
    return InvalidEntryError(message, reason="bad_head")
