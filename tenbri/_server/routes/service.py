"""What the signer says of itself: health, readiness, metrics, and what a token is for."""

import asyncio

from msgspec import Struct
from starlette.responses import Response

from tenbri._format.wire import About
from tenbri._stores.abilities import is_local
from tenbri.errors import TenbriError

from ..routing import STREAM, Route, Service, Visit, as_json
from ..served import ServedStream


class Status(Struct):
    status: str


async def health(signer: Service) -> Status:
    """Answer for as long as the process runs."""
    return Status("ok")


async def ready(signer: Service) -> Response:
    """Answer 200 if every stream can be written, and 503 if not."""
    is_ready = all(await asyncio.gather(*map(_is_ready, signer.streams.values())))
    if is_ready and not signer.is_draining():
        return as_json(Status("ready"))
    response = as_json(Status("not_ready"), 503)
    response.headers["Retry-After"] = "1"
    return response


async def about(visit: Visit) -> About:
    """Say which stream this is, and what the token may do."""
    handle, lease = visit.stream.handle, round(visit.stream.leases.seconds * 1000)
    store = handle.store
    if store.durability == "local":
        return About(handle.id, handle.pin, "local", is_local(store), lease, visit.rights)
    return About(handle.id, handle.pin, "replicated", is_local(store), lease, visit.rights)


async def stream_ready(visit: Visit) -> Status:
    """Answer 200 if this stream can be written, and otherwise say why not."""
    await visit.stream.check_ready()
    return Status("ready")


async def metrics(visit: Visit) -> Response:
    """Return the metrics of the token's stream, for Prometheus."""
    stream = visit.stream
    text = stream.tally.text(
        stream.name,
        ready=await _is_ready(stream),
        open_intents=stream.leases.open_intents,
        queued=sum(share.queued.used for share in stream.shares.values()),
    )
    return Response(text, media_type="text/plain; version=0.0.4")


async def _is_ready(stream: ServedStream) -> bool:
    try:
        await stream.check_ready()
    except TenbriError:
        return False
    return True


ROUTES = [
    Route("GET", "/v1/health", health, None, Status),
    Route("GET", "/v1/ready", ready, None, Status, statuses=(200, 503)),
    Route("GET", "/metrics", metrics, "metrics", media_type="text/plain"),
    Route("GET", STREAM, about, "token", About),
    Route("GET", f"{STREAM}/ready", stream_ready, "token", Status),
]
