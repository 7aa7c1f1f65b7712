"""Requests to one stream of a signer, over connections that are kept alive.

No proxy is used and no redirect is followed, so the token goes to the named host alone.
"""

import http.client
import os
import select
import socket
import ssl
import time
from collections import deque
from functools import cached_property

import msgspec

from tenbri._format.wire import Failure, error_of
from tenbri.errors import (
    StoreRefusedError,
    StoreUnavailableError,
    TenbriError,
)

from .bearer import find_bearer
from .signer_address import SignerAddress

_MAX_ANSWER_BYTES = 1 << 26
_CONNECT_SECONDS = 3.0
_IDLE_SECONDS = 20.0
_KEPT = 32


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost", timeout=_CONNECT_SECONDS)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class SignerClient:
    """Any thread may use it, and so may a forked child."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self._address = SignerAddress.parse(url)
        self.url, self._base = self._address.url, self._address.path
        self.bearer = find_bearer(token, self.url)
        self._pid = os.getpid()
        self._idle: deque[tuple[http.client.HTTPConnection, float]] = deque()

    def ask[T](self, path: str, kind: type[T], body: object = None, *, timeout: float) -> T:
        """Like `request`, with JSON both ways."""
        data = self.request(path, None if body is None else msgspec.json.encode(body), timeout)
        try:
            return msgspec.json.decode(data, type=kind)
        except ValueError, RecursionError:
            raise StoreUnavailableError(f"{self.url} does not answer as a signer does") from None

    def request(self, path: str, body: bytes | None, timeout: float) -> bytes:
        """GET `path` below the stream, or POST `body` to it. Raise what the signer reports.

        A `StoreUnavailableError` that is no `StoreRefusedError` leaves the effect in doubt.
        """
        status, data = self._exchange(path, body, timeout)
        if status == 401 and self.bearer.reload():
            status, data = self._exchange(path, body, timeout)
        if status != 200:
            raise self._error(status, data)
        return data

    def close(self) -> None:
        while self._idle:
            try:
                self._idle.pop()[0].close()
            except IndexError:  # another thread took the last
                return

    def _exchange(self, path: str, body: bytes | None, timeout: float) -> tuple[int, bytes]:
        connection = self._reused() or self._connect()
        headers = {"Authorization": "Bearer " + self.bearer.token}
        if body is not None:
            headers["Content-Type"] = "application/json"
        try:
            connection.sock.settimeout(timeout)
            connection.request("GET" if body is None else "POST", self._base + path, body, headers)
            response = connection.getresponse()
            data = response.read(_MAX_ANSWER_BYTES)
            if response.length or (not response.isclosed() and response.read(1)):
                raise http.client.HTTPException
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            cause = _cause(error) if isinstance(error, OSError) else "the reply was cut short"
            raise StoreUnavailableError(f"no answer from the signer {self.url}: {cause}") from None
        if response.will_close or len(self._idle) >= _KEPT:
            connection.close()
        else:
            self._idle.append((connection, time.monotonic()))
        return response.status, data

    def _reused(self) -> http.client.HTTPConnection | None:
        if self._pid != os.getpid():  # the parent goes on using them
            self._pid = os.getpid()
            self.close()
        while True:
            try:
                connection, since = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - since < _IDLE_SECONDS and not _is_readable(connection.sock):
                return connection
            connection.close()

    def _connect(self) -> http.client.HTTPConnection:
        connection: http.client.HTTPConnection
        scheme, host, port, _, _ = address = self._address
        if address.socket is not None:
            connection = _UnixConnection(address.socket)
        elif scheme == "https":
            connection = http.client.HTTPSConnection(
                host, port or 443, timeout=_CONNECT_SECONDS, context=self._tls
            )
        else:
            connection = http.client.HTTPConnection(host, port or 80, _CONNECT_SECONDS)
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise StoreRefusedError(
                f"the certificate of {self.url} is not trusted: {error.verify_message} "
                "(SSL_CERT_FILE names a private authority)"
            ) from None
        except (OSError, UnicodeError) as error:
            connection.close()
            message = f"cannot reach the signer {self.url}: {_cause(error)}"
            raise StoreRefusedError(message, reason="unreachable") from None
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _error(self, status: int, data: bytes) -> TenbriError:
        try:
            fault = msgspec.json.decode(data, type=Failure).error
        except ValueError, RecursionError:  # a proxy's page, which may quote our request
            kind = StoreUnavailableError if status >= 500 else StoreRefusedError
            reason = "busy" if status == 429 else None
            return kind(f"{self.url} answered HTTP {status}, and not as a signer", reason=reason)
        fault.message = f"{self.url}: {fault.message.replace(self.bearer.token, '...')[:2000]}"
        return error_of(fault)


def _is_readable(sock: socket.socket) -> bool:
    """An idle connection has something to read only if the other end has closed it."""
    if not hasattr(select, "poll"):
        return bool(select.select([sock], [], [], 0)[0])
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
