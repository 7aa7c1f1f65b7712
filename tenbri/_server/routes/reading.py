"""Queries that the signer answers itself. These are its word, which `objects` lets anyone check."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from tenbri._format.values import Count, Json, is_id
from tenbri._format.wire import Failure, fault_of
from tenbri._views.filters import parse_filters
from tenbri.errors import InvalidRequestError, NotFoundError, TenbriError

from ..limits import JSON_BYTES, Quota
from ..routing import STREAM, Route, Visit, identify

_POLL_SECONDS = 0.25
_QUIET_POLLS = 60


class EntriesQuery(Struct):
    action: str | None = None
    principal: str | None = None
    target: str | None = None
    subject: str | None = None
    input: list[str] = []
    rule: str | None = None
    status: Literal["ok", "error", "refused", "unknown", "open"] | UnsetType = UNSET
    since: str | None = None
    until: str | None = None
    trace_id: str | None = None
    after_seq: Count = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class TailQuery(Struct):
    after_seq: Count | UnsetType = UNSET


class Found(Struct):
    verification: str
    seq: int
    hash: str
    entry: Json


class AsOf(Struct):
    stream: str
    seq: int
    hash: str


class Results(Struct, omit_defaults=True):
    entries: list[Found]
    as_of: AsOf
    next_after_seq: int | None = None


class Break(Struct):
    seq: int
    code: str
    message: str


class Verified(Struct, omit_defaults=True):
    stream: str
    entries: int
    pinned_key: str
    broken: Break | None = None


async def query(visit: Visit) -> Results:
    """Return the entries that pass every filter, oldest first. `next_after_seq` goes on."""
    given = msgspec.to_builtins(visit.query)
    if len(given["input"]) > 16:
        raise InvalidRequestError("input can be given at most 16 times")
    given["trace"] = given.pop("trace_id")
    return await visit.share.study(partial(_search, visit, given))


async def entry(visit: Visit) -> Found:
    """Return the entry with this id."""

    def find() -> Found:
        with closing(visit.stream.handle.view()) as view:
            (match,) = view.at([view.seq_of(_entry_id(visit))])
        return Found("verified", match.seq, match.hash, match.entry)

    return await visit.share.study(find)


async def receipt(visit: Visit) -> Response:
    """Return a proof of the call that this entry belongs to, which can be checked offline."""
    data = await visit.share.study(partial(visit.stream.log.receipt, _entry_id(visit)))
    return Response(data, media_type="application/json")


async def verify(visit: Visit) -> Verified:
    """Have the signer check every hash and signature of the stream."""
    log = visit.stream.log
    report = await visit.share.study(partial(log.verify, log.fingerprint))
    broken = report.broken
    fault = None if broken is None else Break(broken.seq, broken.code, broken.message)
    return Verified(log.id, report.entries, log.fingerprint, fault)


async def tail(visit: Visit) -> Response:
    """Send each entry after `after_seq`, or each new one, as an `entry` event with its seq."""
    after = visit.query.after_seq
    if (last := visit.request.headers.get("last-event-id")) is not None:
        if not (last.isascii() and last.isdigit() and len(last) < 16):
            raise InvalidRequestError("Last-Event-ID is the seq of an entry")
        after = int(last)
    if after is UNSET:
        after = (await visit.share.study(partial(_search, visit, {"limit": 1}))).as_of.seq
    visit.share.tails.take()
    return _Tail(_events(visit, after), visit.share.tails)


class _Tail(StreamingResponse):
    def __init__(self, events: AsyncIterator[bytes], quota: Quota) -> None:
        super().__init__(events, 200, {"Cache-Control": "no-store"}, "text/event-stream")
        self._quota = quota

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._quota.give()


async def _events(visit: Visit, after: int) -> AsyncIterator[bytes]:
    quiet = _QUIET_POLLS
    try:
        while not visit.signer.is_draining():
            filters = {"after_seq": after, "limit": 1000}
            page = await visit.share.study(partial(_search, visit, filters))
            identify(visit.signer, visit.request)  # it may have been revoked since
            for found in page.entries:
                after, quiet = found.seq, 0
                yield b"event: entry\nid: %d\ndata: %b\n\n" % (after, msgspec.json.encode(found))
            if (quiet := quiet + 1) > _QUIET_POLLS:
                quiet = 0
                yield b": waiting\n\n"
            if page.next_after_seq is None:
                await asyncio.sleep(_POLL_SECONDS)
    except TenbriError as error:
        yield b"event: error\ndata: %b\n\n" % msgspec.json.encode(Failure(fault_of(error)[1]))


def _search(visit: Visit, given: dict[str, Any]) -> Results:
    """A page ends at its limit, or once it holds a few megabytes."""
    filters = parse_filters({**given, "limit": given["limit"] + 1})
    found: list[Found] = []
    size, following = 0, None
    with closing(visit.stream.handle.view()) as view:
        end = view.position
        for match in view.matches(filters):
            if len(found) == given["limit"] or size > JSON_BYTES:
                following = found[-1].seq
                break
            found.append(Found("verified", match.seq, match.hash, match.entry))
            size += len(msgspec.json.encode(match.entry))
    return Results(found, AsOf(visit.stream.handle.id, end.seq, end.hash), following)


def _entry_id(visit: Visit) -> str:
    if not is_id(text := visit.request.path_params["id"]):
        raise NotFoundError("no such entry: an id is a ULID")
    return str(text)


ROUTES = [
    Route("GET", f"{STREAM}/entries", query, "read", Results, EntriesQuery),
    Route("GET", f"{STREAM}/entries/{{id}}", entry, "read", Found),
    Route("GET", f"{STREAM}/entries/{{id}}/receipt", receipt, "read", Json),
    Route("GET", f"{STREAM}/verify", verify, "read", Verified),
    Route(
        "GET",
        f"{STREAM}/tail",
        tail,
        "read",
        query=TailQuery,
        media_type="text/event-stream",
        headers={"Last-Event-ID": "The seq to go on after. It wins over `after_seq`."},
    ),
]
