"""Limits on a connection before its token is known, which uvicorn does not have."""

import asyncio
from http import HTTPStatus
from typing import Any

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tenbri._format.wire import Failure, fault_of
from tenbri.errors import StoreRefusedError, TenbriError

from . import limits


class Connection(HttpToolsProtocol):
    """At the limit, a new connection takes the place of the one that has been idle the longest.

    So connections that are only held open shut nobody out, and those at work are limited by token.
    """

    most = limits.CONNECTIONS
    _head_bytes = _heads = 0
    """How much has come of a request's head, and how many heads and bodies have ended."""
    _in_body = False
    _timer: asyncio.TimerHandle | None = None
    _unread: asyncio.TimerHandle | None = None
    _idle_since = 0.0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._idle_since = self.loop.time()
        self._expect(limits.HEADER_SECONDS)
        if len(self.connections) > self.most:
            idle = [each for each in self.connections if isinstance(each, Connection)]
            idle = [each for each in idle if each is not self and (each._is_idle or each._unread)]
            if idle:
                oldest = min(idle, key=lambda each: each._idle_since)
                self.connections.discard(oldest)
                oldest.transport.abort()
            else:
                message = f"the signer is at its limit of {self.most:,} connections: try again"
                self._refuse(StoreRefusedError(message, reason="busy"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._expect(None)
        self.resume_writing()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        heads = self._heads
        super().data_received(data)
        if self._heads == heads and not self._in_body and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEADER_BYTES:
                self._refuse(limits.too_large("the request's head", limits.HEADER_BYTES))
        if self._timer is None and self._is_idle:  # uvicorn's own timer stops at the first byte
            self._expect(limits.HEADER_SECONDS)

    def on_headers_complete(self) -> None:
        self._heads, self._in_body = self._heads + 1, True
        self._expect(None)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._heads, self._head_bytes, self._in_body = self._heads + 1, 0, False
        super().on_message_complete()

    def pause_writing(self) -> None:
        """A client that does not read its answers holds memory, so it is not waited for long."""
        super().pause_writing()
        self._unread = self.loop.call_later(limits.BODY_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._unread is not None:
            self._unread.cancel()
            self._unread = None

    def on_response_complete(self) -> None:
        self._idle_since = self.loop.time()
        super().on_response_complete()

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _expect(self, seconds: float | None) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        if seconds is not None:
            self._timer = self.loop.call_later(seconds, self.transport.abort)

    def _refuse(self, error: TenbriError) -> None:
        status, fault = fault_of(error)
        body = msgspec.json.encode(Failure(fault))
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()
