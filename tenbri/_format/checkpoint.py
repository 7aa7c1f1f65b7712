"""Checkpoints: C2SP signed notes that commit to the first `size` entries."""

import re
from base64 import b64decode, b64encode
from hashlib import sha256

from msgspec import Struct

from tenbri.errors import InvalidEntryError

from . import ed25519, signing
from .keyring import Key, Keyring
from .values import MAX_INTEGER, raw

MAX_NOTE_BYTES = 1 << 17
MAX_SIGNATURES = 64
ED25519 = 1
"""The signature type of a log's own keys."""

_TEXT = re.compile(r"(tnb1:[0-9a-f]{32})\n([1-9][0-9]{0,15})\n(\S{44})\n")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Note(Struct, frozen=True):
    stream: str
    size: int
    root: bytes
    text: bytes
    """The three lines that are signed, and that a timestamp covers."""
    signatures: list[bytes]
    """Key id and signature, from the lines that bear the stream's name."""
    others: list[tuple[str, bytes]]
    """The same from the other lines, such as witnesses', each with its name."""


def sign_checkpoint(signer: signing.Signer, stream: str, size: int, root: bytes) -> bytes:
    text = f"{stream}\n{size}\n{b64encode(root).decode()}\n".encode()
    return text + b"\n" + signature_line(signer, stream, text)


def signature_line(signer: signing.Signer, stream: str, text: bytes) -> bytes:
    signature = key_id(stream, ED25519, raw(signer.pub)) + signer.sign(text)
    return f"— {stream} {b64encode(signature).decode()}\n".encode()


def parse_checkpoint(data: bytes) -> Note:
    if len(data) > MAX_NOTE_BYTES:
        raise bad_checkpoint(f"it is longer than the limit of {MAX_NOTE_BYTES:,} bytes")
    try:
        note = data.decode()
    except UnicodeDecodeError:
        raise bad_checkpoint("it is not UTF-8") from None
    if _CONTROL.search(note):
        raise bad_checkpoint("it holds a control character")
    text = _TEXT.match(note)
    if text is None or int(text[2]) > MAX_INTEGER or len(root := _unbase64(text[3])) != 32:
        raise bad_checkpoint("it does not begin with a stream id, a size and a root")
    lines = note[text.end() :].split("\n")
    if lines[0] or lines[-1] or not 1 <= len(lines) - 2 <= MAX_SIGNATURES:
        raise bad_checkpoint(f"it needs a blank line and 1 to {MAX_SIGNATURES} signature lines")
    signatures, others = [], []
    for line in lines[1:-1]:
        match = _SIGNATURE.fullmatch(line)
        if match is None or len(signature := _unbase64(match[2])) < 5:
            raise bad_checkpoint("a signature line is malformed")
        if match[1] == text[1]:
            signatures.append(signature)
        else:
            others.append((match[1], signature))
    return Note(text[1], int(text[2]), root, text[0].encode(), signatures, others)


def check_signer(checkpoint: Note, keys: Keyring) -> None:
    """Check that a session key, good at the checkpoint's size, signed it."""
    by_id = {key_id(keys.stream, ED25519, key.public): key for key in keys.keys.values()}
    signed = [(by_id[line[:4]], line[4:]) for line in checkpoint.signatures if line[:4] in by_id]
    if not signed:
        message = "no key of this stream signed the checkpoint"
        raise InvalidEntryError(message, reason="unknown_signer")
    allowed = [(key, signature) for key, signature in signed if _may_sign(key, checkpoint.size)]
    if not allowed:
        message = f"key {signed[0][0].id} may not sign a checkpoint of this size"
        raise InvalidEntryError(message, reason="signer_not_allowed")
    good = [(key, signature) for key, signature in allowed if not key.is_revoked(checkpoint.size)]
    if not good:
        allowed[0][0].check_not_revoked(checkpoint.size)
    if not all(ed25519.is_signed(key.public, sig, checkpoint.text) for key, sig in good):
        raise bad_checkpoint("its signature does not verify")


def bad_checkpoint(why: str) -> InvalidEntryError:
    return InvalidEntryError(f"the checkpoint is not valid: {why}", reason="bad_checkpoint")


def _may_sign(key: Key, size: int) -> bool:
    return key.role == "session" and key.certified <= size


def key_id(name: str, kind: int, public: bytes) -> bytes:
    return sha256(name.encode() + b"\n" + bytes([kind]) + public).digest()[:4]


def _unbase64(text: str) -> bytes:
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        data = b""
    if b64encode(data).decode() != text:
        raise bad_checkpoint("its base64 is not canonical")
    return data
