"""What a signer and its clients say to each other, and how an error crosses between them."""

from hashlib import sha256
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from tenbri.errors import (
    DeadlineExceededError,
    IdempotencyConflictError,
    InvalidEntryError,
    InvalidRequestError,
    NotFoundError,
    StoreRefusedError,
    StoreUnavailableError,
    StreamBrokenError,
    TenbriError,
)

from .values import Count, EntryId, Hash, Json, StreamId

STREAM_NAME = r"[A-Za-z0-9_][A-Za-z0-9._-]{0,127}"
MAX_DRAFTS = 1000
MAX_ENCLOSED_BYTES = 1 << 26
"""The contents and the body that travel with one draft, before base64."""
MAX_READ_BYTES = 1 << 22
MAX_RENEWED = 10_000
MAX_WAIT_MILLIS = 30_000
MAX_PASSES = 8
PASS_HEADER, PASS_VARIABLE = "Tenbri-Pass", "TENBRI_PASS"


class Rights(Struct, frozen=True):
    """What a token may do. In a principal or an approver, `*` matches anything."""

    name: str
    principals: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    read: bool = False
    digest: bool = False
    metrics: bool = False


class About(Struct):
    stream: StreamId
    pin: Hash
    durability: Literal["local", "replicated"]
    appends: bool
    """Whether the last batch can grow, as it does on disk."""
    lease_ms: int
    token: Rights


class HookRights(Struct):
    principal: str
    person: str | None
    """Whose answers those at the terminal's permission prompt are taken to be."""


class Enclosed(Struct, forbid_unknown_fields=True):
    ref: str
    version: str
    data: bytes


class Parcel(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A draft, with the contents to digest and the body to encrypt under its subject's key."""

    draft: Raw
    contents: Annotated[list[Enclosed], Meta(max_length=64)] = []
    body: bytes | None = None
    make_key: bool = True
    timeout_ms: Annotated[int, Meta(ge=0, le=MAX_WAIT_MILLIS)] = 10_000


class Delivery(Struct, forbid_unknown_fields=True):
    stream: StreamId
    parcels: Annotated[list[Parcel], Meta(min_length=1, max_length=MAX_DRAFTS)]


class Fault(Struct, omit_defaults=True):
    code: str
    message: str
    reason: str | None = None
    seq: int | None = None
    stored: Literal["no", "maybe"] | None = None


class Failure(Struct):
    error: Fault


class Answer(Struct, omit_defaults=True):
    """The stored entry, or why there is none."""

    entry: Json | None = None
    error: Fault | None = None


class Answers(Struct):
    answers: list[Answer]


class Renewal(Struct, forbid_unknown_fields=True):
    intents: Annotated[dict[EntryId, Count], Meta(max_length=MAX_RENEWED)]
    """The seq of each intent, or 0 if it is not known to be stored."""


class Renewed(Struct):
    ended: list[str]


class ObjectTag(Struct):
    size: int
    etag: str


class Listing(Struct):
    names: list[str]
    more: bool
    tags: list[ObjectTag] = []
    """One for each of `names`, if the stream is in a bucket."""


class DigestRequest(Struct, forbid_unknown_fields=True):
    content: bytes
    subject: str | None = None


class Digested(Struct):
    digest: str


class KeyPresence(Struct):
    has_key: bool


_STATUSES = {"unauthenticated": 401, "forbidden": 403, "too_large": 413, "busy": 429}
_CODES: list[tuple[type[TenbriError], str, int]] = [
    (InvalidEntryError, "TENBRI_INVALID_ENTRY", 400),
    (InvalidRequestError, "TENBRI_INVALID_REQUEST", 400),
    (NotFoundError, "TENBRI_NOT_FOUND", 404),
    (IdempotencyConflictError, "TENBRI_IDEMPOTENCY_CONFLICT", 409),
    (StreamBrokenError, "TENBRI_STREAM_BROKEN", 500),
    (DeadlineExceededError, "TENBRI_DEADLINE_EXCEEDED", 503),
    (StoreUnavailableError, "TENBRI_STORE_UNAVAILABLE", 503),
]


def fault_of(error: BaseException) -> tuple[int, Fault]:
    """Return the HTTP status and the body for `error`. Only our own messages are passed on."""
    if not isinstance(error, TenbriError):
        return 500, Fault("TENBRI_INTERNAL", "the signer failed: see its log", stored="maybe")
    found = ((code, status) for kind, code, status in _CODES if isinstance(error, kind))
    code, status = next(found, ("TENBRI_INTERNAL", 500))
    if error.reason in ("unauthenticated", "forbidden"):
        code = f"TENBRI_{error.reason.upper()}"
    is_doubt = isinstance(error, StoreUnavailableError) and not isinstance(error, StoreRefusedError)
    seq = error.seq if isinstance(error, StreamBrokenError) else None
    fault = Fault(code, str(error), error.reason, seq, "maybe" if is_doubt else "no")
    return _STATUSES.get(error.reason, status), fault


def error_of(fault: Fault, *, of_draft: bool = False) -> TenbriError:
    """Return the error that `fault` stands for. A draft that is forbidden is an invalid one."""
    kind = next((kind for kind, code, _ in _CODES if code == fault.code), StoreUnavailableError)
    if kind is StreamBrokenError:
        return StreamBrokenError(fault.message, reason=fault.reason, seq=fault.seq or 0)
    if of_draft and fault.reason == "forbidden":
        kind = InvalidEntryError
    elif kind is StoreUnavailableError and fault.stored == "no":
        kind = StoreRefusedError
    return kind(fault.message, reason=fault.reason)


def is_passing(error: BaseException) -> bool:
    """Say whether the same request may succeed in a moment."""
    if isinstance(error, StoreRefusedError):
        return error.reason in ("unreachable", "busy")
    return isinstance(error, StoreUnavailableError)


def pass_for(name: str, token_sha256: str) -> str:
    """Return what a CLI shows in place of the token, when the Python adapter records its calls.

    The token must not reach that CLI, and yet its settings may hold hooks that call the signer.
    A pass writes and reads nothing. It only asks whether the adapter's intent has arrived.
    """
    return f"{name}:{sha256(f'pass:{token_sha256}'.encode()).hexdigest()}"
