"""The routes that store entries, renew leases and use the data keys."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from tenbri._format import wire
from tenbri._format.values import Json
from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import Content
from tenbri.errors import InvalidRequestError, StoreRefusedError

from .. import limits
from ..intake import Offer, take
from ..routing import STREAM, Route, Visit, as_json, parse_json


class Drafts(Struct, forbid_unknown_fields=True):
    entries: Annotated[list[Json], Meta(min_length=1, max_length=wire.MAX_DRAFTS)]


class Stored(Struct):
    entry: Json
    replayed: bool


class AllStored(Struct):
    entries: list[Stored]


class Sealed(Struct):
    status: str = "sealed"


class SubjectQuery(Struct):
    subject: str | None = None


async def parcels(visit: Visit) -> wire.Answers:
    """Store drafts in order, with the contents to digest and bodies to encrypt. Answer for each.

    The client renews the leases of these intents. The same request is safe to send again.
    """
    delivery: wire.Delivery = visit.body
    if delivery.stream != (stream := visit.recorder.stream):
        message = f"it now serves the stream {stream}, and not {delivery.stream}"
        raise InvalidRequestError(message, reason="wrong_stream")
    if sum(len(parcel.draft) for parcel in delivery.parcels) > limits.JSON_BYTES:
        raise limits.too_large("the JSON of the drafts", limits.JSON_BYTES)
    offers = [
        Offer(
            parse_json(parcel.draft, Json),
            [Content(each.ref, each.version, each.data) for each in parcel.contents],
            parcel.body,
            parcel.make_key,
            parcel.timeout_ms / 1000,
        )
        for parcel in delivery.parcels
    ]
    return wire.Answers([_answer(each) for each in await take(visit, offers, renewed=True)])


async def append(visit: Visit) -> AllStored:
    """Store drafts in order. Each has an `id`, so the same request is safe to send again.

    A draft that the token may not write refuses them all. After any other error, some of the
    others may be stored.
    """
    if not all("id" in draft for draft in visit.body.entries):
        raise InvalidRequestError("each draft needs an `id`, so that it can be sent again")
    offers = [Offer(draft) for draft in visit.body.entries]
    pendings = await take(visit, offers, renewed=False, all_or_none=True)
    return AllStored([Stored(each.result(), each.replayed) for each in pendings])


async def intent(visit: Visit) -> Response:
    """Store an intent. It is durable when the answer comes."""
    return await _store_one(visit, kind="decision", phase="intent")


async def outcome(visit: Visit) -> Response:
    """End an intent that this token wrote."""
    return await _store_one(visit, kind="decision", phase="outcome")


async def approval(visit: Visit) -> Response:
    """Store an approval by an approver whom this token may name."""
    return await _store_one(visit, kind="approval")


async def renew(visit: Visit) -> wire.Renewed:
    """Keep these intents open for one more lease, and say which of them have ended."""
    return wire.Renewed(visit.recorder.renew(visit.body.intents))


async def checkpoint(visit: Visit) -> Sealed:
    """Move HEAD to the stream's end, and store a checkpoint of it."""
    if not visit.rights.principals and not visit.rights.read:
        raise StoreRefusedError("this token neither writes nor reads", reason="forbidden")
    await visit.stream.checkpoint()
    if visit.rights.read:  # it may be about to make a receipt
        await visit.stream.await_witnesses()
    return Sealed()


async def digest(visit: Visit) -> wire.Digested:
    """Return the keyed digest of some content. The first use of a subject makes its key."""
    work = partial(visit.recorder.digest, visit.body.content, visit.body.subject)
    return wire.Digested(await visit.share.enclose(work))


async def has_key(visit: Visit) -> wire.KeyPresence:
    """Say whether a subject has a data key: not before its first use, nor once it is erased."""
    work = partial(visit.recorder.has_key, visit.query.subject)
    return wire.KeyPresence(await visit.share.enclose(work))


async def _store_one(visit: Visit, **implied: str) -> Response:
    if (key := visit.request.headers.get("idempotency-key")) is not None:
        implied["id"] = key
    for name, value in implied.items():
        if visit.body.setdefault(name, value) != value:
            source = "Idempotency-Key" if name == "id" else "this route"
            raise InvalidRequestError(f"the draft's `{name}` is not that of {source}")
    (pending,) = await take(visit, [Offer(visit.body)], renewed=False, all_or_none=True)
    return as_json(
        Stored(pending.result(), pending.replayed),
        200 if pending.replayed else 201,
    )


def _answer(pending: Pending[Json]) -> wire.Answer:
    error = pending.exception()
    return wire.Answer(error=wire.fault_of(error)[1]) if error else wire.Answer(pending.result())


_one = partial(
    Route,
    need="write",
    answer=Stored,
    body=Json,
    statuses=(201, 200),
    headers={"Idempotency-Key": "The entry's id, a ULID. A repeat is answered with 200."},
)
_enclosing = partial(Route, "POST", most_bytes=limits.ENCLOSING_BYTES)

ROUTES = [
    _enclosing(f"{STREAM}/parcels", parcels, "write", wire.Answers, body=wire.Delivery),
    Route("POST", f"{STREAM}/entries", append, "write", AllStored, body=Drafts),
    _one("POST", f"{STREAM}/intents", intent),
    _one("POST", f"{STREAM}/outcomes", outcome),
    _one("POST", f"{STREAM}/approvals", approval),
    Route("POST", f"{STREAM}/leases", renew, "write", wire.Renewed, body=wire.Renewal),
    Route("POST", f"{STREAM}/checkpoint", checkpoint, "token", Sealed),
    _enclosing(f"{STREAM}/digest", digest, "digest", wire.Digested, body=wire.DigestRequest),
    Route("GET", f"{STREAM}/key", has_key, "digest", wire.KeyPresence, SubjectQuery),
]
