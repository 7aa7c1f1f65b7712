"""Receipts: some entries, the key entries, and proofs that a checkpoint covers them all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tenbri.errors import InvalidEntryError, StreamBrokenError

from . import merkle
from .canonical import canonical_json, encode_line, parse_document
from .checkpoint import Note, check_signer, parse_checkpoint
from .entry import Entry, Strict, is_signed, leaf_hash, parse_entry
from .keyring import Keyring
from .values import Hash, Json, format_hash, raw

MAX_RECEIPT_BYTES = 1 << 25


class _Item(Strict):
    entry: dict[str, Any]
    proof: list[Hash]


class _Receipt(Strict):
    v: Literal[1]
    checkpoint: str
    entries: list[_Item]
    rfc3161: list[bytes] | None = None


class Proven(Struct, frozen=True):
    """What a receipt showed. Its timestamp `tokens` are still to be checked."""

    keys: Keyring
    checkpoint: Note
    entries: list[Json]
    tokens: list[bytes]


def encode_receipt(
    note: bytes, proofs: Sequence[tuple[Json, list[bytes]]], tokens: list[bytes]
) -> bytes:
    items = [_Item(entry, [format_hash(node) for node in path]) for entry, path in proofs]
    receipt = _Receipt(1, note.decode(), items, tokens or None)
    return canonical_json(msgspec.to_builtins(receipt)) + b"\n"


def check_receipt(data: bytes, pin: str | None) -> Proven:
    """Check a receipt in any spacing. Raise `StreamBrokenError` at the entry that fails, or 0."""
    with _at(0):
        receipt = _parse(data)
        checkpoint = parse_checkpoint(receipt.checkpoint.encode())
    keys = None
    entries: list[Entry] = []
    for item in receipt.entries:
        with _at(item.entry["seq"]):
            line = encode_line(item.entry)
            entry = parse_entry(line)
            keys = keys or Keyring.from_genesis(entry, pin)
            keys.check_stream(entry.stream)
            keys.check_stream(checkpoint.stream)
            if not is_signed(entry, line, keys.signer_of(entry).public):
                raise InvalidEntryError("the signature does not verify", reason="bad_signature")
            keys = keys.after(entry)
            path, index = [raw(node) for node in item.proof], entry.seq - 1
            if not merkle.is_included(
                leaf_hash(line), index, checkpoint.size, path, checkpoint.root
            ):
                raise InvalidEntryError("the checkpoint does not cover it", reason="bad_proof")
            entries.append(entry)
    assert keys is not None  # _parse() saw entry 1
    for entry in entries:
        with _at(entry.seq):
            keys.known(entry.signer).check_not_revoked(entry.seq)
    with _at(checkpoint.size):
        check_signer(checkpoint, keys)
    return Proven(keys, checkpoint, [item.entry for item in receipt.entries], receipt.rfc3161 or [])


def _parse(data: bytes) -> _Receipt:
    try:
        # An entry sits three levels down, and may be as deep as any other.
        receipt = msgspec.convert(parse_document(data, MAX_RECEIPT_BYTES, wrappers=3), _Receipt)
    except (InvalidEntryError, msgspec.ValidationError) as error:
        raise _bad_receipt(str(error)[:200]) from None
    seqs: list[Any] = [item.entry.get("seq") for item in receipt.entries]
    if any(type(seq) is not int for seq in seqs) or seqs[:1] != [1] or seqs != sorted(set(seqs)):
        raise _bad_receipt("its entries must begin with entry 1 and rise by seq")
    return receipt


def _bad_receipt(why: str) -> InvalidEntryError:
    return InvalidEntryError(f"not a receipt: {why}", reason="bad_receipt")


@contextmanager
def _at(seq: int) -> Iterator[None]:
    try:
        yield
    except InvalidEntryError as error:
        raise StreamBrokenError(str(error), reason=error.reason, seq=seq) from None
