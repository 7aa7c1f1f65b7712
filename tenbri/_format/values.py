"""The one valid spelling of each value, and the short forms that people type."""

import re
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta

from tenbri.errors import InvalidRequestError

MAX_INTEGER = 2**53 - 1
PRINCIPAL_KINDS = ("agent", "person", "service")

Json = dict[str, Any]

_ULID = r"[0-7][0-9A-HJKMNP-TV-Z]{25}"
_HASH = r"sha256:[0-9a-f]{64}"
_SIGNATURE = r"ed25519:[0-9a-f]{128}"
_STREAM = r"tnb1:[0-9a-f]{32}"
_KEY_ID = r"[A-Za-z0-9._:-]{1,128}"
_DAY = (
    r"(?:[0-9]{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"  # in every month
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"  # in longer months
    r"|(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-02-29)"
)
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]\.[0-9]{3}"
_TIME = f"{_DAY}T{_CLOCK}Z"


def _spelt(pattern: str) -> Meta:
    return Meta(pattern=rf"\A{pattern}\Z")


Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
Seq = Annotated[int, Meta(ge=1, le=MAX_INTEGER)]
Hash = Annotated[str, _spelt(_HASH)]
PublicKey = Annotated[str, _spelt(r"ed25519:[0-9a-f]{64}")]
Signature = Annotated[str, _spelt(_SIGNATURE)]
StreamId = Annotated[str, _spelt(_STREAM)]
EntryId = Annotated[str, _spelt(_ULID)]
Time = Annotated[str, _spelt(_TIME)]
KeyId = Annotated[str, _spelt(_KEY_ID)]
Digest = Annotated[str, _spelt(r"hmac-sha256:[0-9a-f]{64}")]
BodyAddress = Annotated[str, _spelt(r"blob:ct-sha256:[0-9a-f]{64}")]
TraceId = Annotated[str, _spelt(r"[0-9a-f]{32}")]
SpanId = Annotated[str, _spelt(r"[0-9a-f]{16}")]

ENVELOPE = {
    "id": _ULID,
    "prev": _HASH,
    "sig": _SIGNATURE,
    "signer": _KEY_ID,
    "stream": _STREAM,
    "ts": _TIME,
}
"""How the members of every entry are spelt. None of them can hold a space."""

_CROCKFORD = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ" * 8  # a digit for each value of a byte


def format_hash(digest: bytes) -> str:
    return "sha256:" + digest.hex()


def raw(value: str) -> bytes:
    """Return the bytes of a hash, key, signature or address."""
    return bytes.fromhex(value.rpartition(":")[2])


def format_time(millis: int) -> str:
    seconds, fraction = divmod(millis, 1000)
    return "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ" % (*time.gmtime(seconds)[:6], fraction)  # noqa: UP031


def format_id(millis: int, entropy: bytes) -> str:
    """Return the ULID of a time and sixteen random bytes, each of which gives five bits."""
    return (_digits_of(millis) + entropy).translate(_CROCKFORD).decode()


@lru_cache(1)
def _digits_of(millis: int) -> bytes:
    return bytes(millis >> shift & 31 for shift in range(45, -1, -5))


def is_id(text: str) -> bool:
    return re.fullmatch(_ULID, text) is not None


def stream_id(fingerprint: str) -> str:
    return "tnb1:" + fingerprint[7:39]


def parse_pin(text: str) -> str:
    pin = str(text).strip().lower()
    if not re.fullmatch(_HASH, pin):
        raise InvalidRequestError(
            "key: expected the stream's whole fingerprint, 'sha256:' and 64 hex digits"
        )
    return pin


def format_principal(principal: Mapping[str, str]) -> str:
    return "{kind}:{id}".format_map(principal)


def parse_principal(principal: object) -> dict[str, str]:
    """Return `{"kind", "id"}` for `"agent:support"`, or for such a dict."""
    kind = name = None
    if isinstance(principal, str):
        kind, _, name = (part.strip() for part in principal.partition(":"))
    elif isinstance(principal, dict) and len(principal) == 2:
        kind, name = principal.get("kind"), principal.get("id")
    if kind not in PRINCIPAL_KINDS or not name or not isinstance(name, str):
        raise InvalidRequestError(
            f"{principal!r} is not a principal: expected agent:NAME, person:NAME or service:NAME"
        )
    return {"kind": str(kind), "id": name}


def parse_policy(text: str) -> dict[str, str]:
    """Return the `rule` member for `"policy:refund@14"`."""
    # Split from the right: a ref may itself contain "@".
    ref, _, version = (part.strip() for part in text.rpartition("@"))
    if not ref or not version:
        raise InvalidRequestError("expected ref@version, such as 'policy:refund@14'")
    return {"ref": ref, "version": version, "result": "allow"}
