"""One entry on its own: its members, the rules of its kind, its hash and its signatures.

Fields are declared in canonical order, so that re-encoding a parsed entry reproduces its line.
"""

import re
from hashlib import sha256
from typing import Any, Literal, NoReturn

import msgspec
from msgspec import Struct

from tenbri.errors import InvalidEntryError

from . import ed25519, signing
from .canonical import MAX_BYTES, MAX_DEPTH, canonical_json, encode_line, is_plain, parse_line
from .values import (
    ENVELOPE,
    BodyAddress,
    Count,
    Digest,
    EntryId,
    Hash,
    Json,
    KeyId,
    PublicKey,
    Seq,
    Signature,
    SpanId,
    StreamId,
    Text,
    Time,
    TraceId,
    format_hash,
    raw,
)


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """An object with no members but those listed."""


class Principal(Strict):
    id: Text
    kind: Literal["agent", "person", "service"]

    def __str__(self) -> str:
        return f"{self.kind}:{self.id}"


class Action(Strict, kw_only=True):
    target: Text | None = None
    type: Text


class Input(Strict):
    digest: Digest
    ref: Text
    version: Text


class Rule(Strict):
    ref: Text
    result: Text
    version: Text


class Approval(Strict):
    by: Principal
    entry: Hash


class Trace(Strict):
    span_id: SpanId
    trace_id: TraceId


class Hlc(Strict):
    count: Count
    wall: Count


class Link(Strict, kw_only=True):
    hash: Hash
    rel: Literal["cause", "handoff", "approval"] | None = None
    seq: Seq
    stream: StreamId


class Attestation(Strict):
    key: PublicKey
    sig: Signature


class Certify(Strict, kw_only=True, tag_field="op", tag="certify"):
    id: KeyId
    not_after: Time | None = None
    pub: PublicKey
    role: Literal["stream", "session"]


class Rotate(Strict, tag_field="op", tag="rotate"):
    id: KeyId
    pub: PublicKey


class Revoke(Strict, tag_field="op", tag="revoke", rename={"start": "from"}):
    start: Seq
    id: KeyId


class Entry(Strict, kw_only=True):
    """The members typed `str` are those of `ENVELOPE`: one match is cheaper than six."""

    action: Action | None = None
    approval: Approval | None = None
    attestations: list[Attestation] | None = None
    body: BodyAddress | None = None
    degraded: bool | None = None
    durability: Literal["local", "replicated", "postgres"] | None = None
    ext: dict[str, Any] | None = None
    group: Text | None = None
    hlc: Hlc | None = None
    id: str
    inputs: list[Input] | None = None
    intent: EntryId | None = None
    key: Certify | Rotate | Revoke | None = None
    kind: Literal["decision", "approval", "key", "reconcile", "note"]
    links: list[Link] | None = None
    phase: Literal["intent", "outcome"] | None = None
    prev: str | None = None
    principal: Principal | None = None
    rule: Rule | None = None
    seq: Seq
    sig: str
    signer: str
    source: Literal["sdk", "proxy", "ingest"] | None = None
    status: Literal["ok", "error", "refused", "unknown"] | None = None
    stream: str
    subject: Text | None = None
    trace: Trace | None = None
    ts: str
    v: Literal[1]


class _SkimmedInput(Input):
    digest: str


class _SkimmedEntry(Entry, kw_only=True):
    """Without the patterns that take half the time of decoding."""

    inputs: list[_SkimmedInput] | None = None  # type: ignore[assignment]
    intent: str | None = None


# For each kind: the members it must have, and those it must not.
_KIND_RULES = {
    "intent": (("source", "principal", "action"), ("intent", "status", "key")),
    "outcome": (("source", "principal", "action", "status"), ("key",)),
    "decision": (("phase",), ()),
    "approval": (("principal", "action"), ("phase", "intent", "status", "key")),
    "key": (("key",), ("phase", "intent", "status")),
    "reconcile": (("intent", "status"), ("phase", "key")),
    "note": ((), ("phase", "intent", "status", "key")),
}
_SIG_LENGTH = len(',"sig":"ed25519:"') + 128
_NO_PARENT = format_hash(bytes(32))

# UTF-8 has no byte FF. With a third range in a class, `re` uses a table, which is twice as fast.
_ENVELOPE = " ".join(ENVELOPE.values()).encode().replace(b"[0-9a-f]", b"[0-9a-f\xff]")

_is_envelope = re.compile(_ENVELOPE).fullmatch
_decode = msgspec.json.Decoder(Entry).decode
_skim = msgspec.json.Decoder(_SkimmedEntry).decode
_encode = msgspec.json.Encoder(order="deterministic").encode


def parse_entry(line: bytes) -> Entry:
    """Return the entry stored as `line`, after checks 1 (canonical bytes) and 2 (members)."""
    try:
        # The usual line decodes to an `Entry` that encodes to the same bytes, which shows both.
        entry = _decode(line) if len(line) <= MAX_BYTES else None
        if entry is None or _encode(entry) != line or not is_plain(entry.ext, MAX_DEPTH - 1):
            entry = None
    except ValueError, RecursionError:
        entry = None
    if entry is None:
        entry = _convert(parse_line(line))
    _check_envelope(entry)
    _check_kind(entry)
    return entry


def skim_entry(line: bytes) -> Entry:
    """Return the members that `parse_entry` would if it accepts `line`, in a fifth of the time.

    For any other line it may return an entry too, or raise `ValueError` or `RecursionError`.
    """
    entry = _skim(line)
    return entry if entry.key is None else parse_entry(line)


def sign_entry(body: Json, signer: signing.Signer) -> bytes:
    """Return the stored line of `body`, which has every member but `sig`."""
    unsigned = encode_line(body)
    signature = signer.sign(signing.ENTRY + unsigned).hex().encode()
    at = unsigned.rfind(b',"signer":"')
    return b'%b,"sig":"ed25519:%b"%b' % (unsigned[:at], signature, unsigned[at:])


def is_signed(entry: Entry, line: bytes, public: bytes) -> bool:
    """Check 7: the signature of a parsed `line`, then each attestation's."""
    return ed25519.all_signed(claims(entry, line, public))


def claims(entry: Entry, line: bytes, public: bytes) -> list[ed25519.Claim]:
    """Return the signatures of a parsed `line`, each with its key and message."""
    # The last match is the entry's own: no later member can hold a name of the user's choosing.
    at = line.rfind(b',"sig":"')
    message = signing.ENTRY + line[:at] + line[at + _SIG_LENGTH :]
    found = [(public, bytes.fromhex(entry.sig[8:]), message)]
    if entry.attestations:
        body = msgspec.json.decode(line)
        for name in ("seq", "prev", "signer", "sig", "attestations"):
            body.pop(name, None)
        message = signing.ATTESTATION + canonical_json(body)
        found += [(raw(each.key), raw(each.sig), message) for each in entry.attestations]
    return found


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\0" + line).digest()


def entry_hash(entry: Json) -> str:
    """Return the hash of a stored entry: what the next `prev`, or an `approval`, names."""
    return format_hash(leaf_hash(canonical_json(entry)))


def _convert(value: Any) -> Entry:
    for name in value if isinstance(value, dict) else ():
        if name not in Entry.__struct_fields__:
            raise InvalidEntryError(f"unknown member {name[:64]!r}", reason="unknown_field")
    try:
        return msgspec.convert(value, Entry)
    except msgspec.ValidationError as error:
        _invalid(re.sub(r"Expected `str` matching regex '.*'", "misspelt value", str(error))[:200])


def _check_envelope(entry: Entry) -> None:
    prev = _NO_PARENT if entry.prev is None else entry.prev
    values = entry.id, prev, entry.sig, entry.signer, entry.stream, entry.ts
    if not _is_envelope(" ".join(values).encode()):
        for (name, spelling), value in zip(ENVELOPE.items(), values, strict=True):
            if not re.fullmatch(spelling, value):
                _invalid(f"misspelt value - at `$.{name}`")


def _check_kind(entry: Entry) -> None:
    kind = entry.phase or "decision" if entry.kind == "decision" else entry.kind
    needed, barred = _KIND_RULES[kind]
    for name in needed:
        if getattr(entry, name) is None:
            _invalid(f"an entry of kind {kind} needs `{name}`")
    for name in barred:
        if getattr(entry, name) is not None:
            _invalid(f"an entry of kind {kind} cannot have `{name}`")
    source = entry.source
    if kind == "outcome":
        if (entry.intent is None) != (source == "ingest"):
            _invalid("an outcome names its `intent`, unless its source is ingest")
    elif kind == "intent":
        if source == "ingest":
            _invalid("an intent cannot have source ingest")
    elif kind == "reconcile" and entry.status != "unknown":
        _invalid("a reconcile has status unknown")
    if entry.rule is not None and source in ("proxy", "ingest"):
        _invalid(f"an entry with source {source} cannot have `rule`")
    if (entry.prev is None) != (entry.seq == 1):
        _invalid("every entry but the first has `prev`")
    if entry.group is not None and entry.seq != 1:
        _invalid("only the first entry can have `group`")
    event = entry.key
    if isinstance(event, Certify) and (event.role == "session") != (event.not_after is not None):
        _invalid("a session key has `not_after`, and a stream key has none")


def _invalid(message: str) -> NoReturn:
    raise InvalidEntryError(message, reason="invalid_field") from None
