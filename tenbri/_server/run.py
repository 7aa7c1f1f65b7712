"""Running the signer until it is told to stop, then draining it."""

import asyncio
import gc
import re
import resource
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import uvicorn
import uvloop

from tenbri._format.wire import STREAM_NAME
from tenbri._stores.abilities import is_served
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidRequestError

from . import limits
from .app import make_app
from .connection import Connection
from .listener import Listener
from .routing import Service
from .served import ServedStream

DRAIN_SECONDS = 15
_SPARE_FILES = 256
_TAKEN = ("v1", "metrics", "openapi.json")


def name_streams(stores: Sequence[Store]) -> dict[str, Store]:
    """Name each stream by the last part of its location."""
    named: dict[str, Store] = {}
    for store in stores:
        name = store.url.rstrip("/").rpartition("/")[2]
        if is_served(store):
            raise InvalidRequestError(f"{store.url} is a signer: give a directory or a bucket")
        if not re.fullmatch(STREAM_NAME, name) or name in _TAKEN:
            raise InvalidRequestError(
                f"{store.url} cannot be served as {name!r}: a name is letters, digits, "
                f"'.', '_' and '-', and is none of {', '.join(_TAKEN)}"
            )
        if named.setdefault(name, store) is not store:
            raise InvalidRequestError(f"{named[name].url} and {store.url} would both be {name}")
    return named


class _DrainingServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's, this does not raise the signal again: a drained signer exits with 0."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self.handle_exit)
        yield


def serve(
    streams: Mapping[str, ServedStream], listener: Listener, started: Callable[[], None]
) -> None:
    """Return after SIGTERM or SIGINT, once the requests under way are answered."""
    signer = Service(streams)
    config = uvicorn.Config(
        make_app(signer),
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_certfile=listener.certificate,
        ssl_keyfile=listener.private_key,
    )
    server = _DrainingServer(config)
    signer.is_draining = lambda: server.should_exit
    Connection.most = min(limits.CONNECTIONS, max(_open_files() - _SPARE_FILES, 16))
    sys.setswitchinterval(0.001)  # a query's thread holds up a write for this long at a time
    gc.freeze()

    async def run() -> None:
        chores = [asyncio.ensure_future(stream.keep()) for stream in streams.values()]
        try:
            with server.capture_signals():
                started()
                await server.serve([listener.socket])
        finally:
            for chore in chores:
                chore.cancel()
            for stream in streams.values():
                stream.leases.share()

    uvloop.run(run())


def _open_files() -> int:
    """Raise the limit on open files as far as the connections need, and return it."""
    wanted = 2 * limits.CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(OSError, ValueError):
        raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
