"""The recorder of an agent that fails open, and whose signer was down when it started."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._log.write.exits import add_callback, call_back
from tenbri._log.write.pending import Pending
from tenbri._stores.signer import SignerStore
from tenbri.errors import StoreUnavailableError, TenbriError

from .protocol import NOTHING, Content, Enclosure, Folders, Recorder
from .remote import RemoteRecorder


class AwaitedRecorder:
    """A `Recorder`. It refuses everything, at once, until `handle` has reached the signer."""

    def __init__(self, handle: Handle, store: SignerStore) -> None:
        self._handle, self._store = handle, store
        self._made: dict[None, Recorder] = {}
        self._callbacks: dict[int, dict[object, Callable[[], None]]] = {}
        """By process: a forked child must not run its parent's."""

    @property
    def stream(self) -> str:
        return self._handle.id if self._handle.is_named else self._store.url

    @property
    def writable(self) -> bool:
        with suppress(TenbriError):
            return self._remote().writable
        return False

    @property
    def closed(self) -> bool:
        return self._made[None].closed if self._made else self._handle.closed

    @property
    def folders(self) -> Folders:
        return Folders(token_file=self._store.client.bearer.file)

    def enclose(
        self,
        subject: str | None,
        contents: Sequence[Content] = (),
        body: bytes | None = None,
        *,
        make_key: bool = True,
    ) -> Enclosure:
        return self._remote().enclose(subject, contents, body, make_key=make_key)

    def would_sync(self, subject: str) -> bool:
        return False

    def submit(
        self,
        draft: Mapping[str, Any],
        enclosure: Enclosure = NOTHING,
        *,
        timeout: float | None = None,
    ) -> Pending[Json]:
        return self._remote().submit(draft, enclosure, timeout=timeout)

    def digest(self, data: bytes, subject: str | None) -> str:
        return self._remote().digest(data, subject)

    def has_key(self, subject: str | None) -> bool:
        return self._remote().has_key(subject)

    def on_close(self, callback: Callable[[], None]) -> Callable[[], None]:
        if self._made:
            return self._made[None].on_close(callback)
        return add_callback(self._callbacks.setdefault(os.getpid(), {}), callback)

    def probe(self) -> Pending[None]:
        return self._remote().probe()

    def drain(self) -> None:
        if self._made:
            self._made[None].drain()

    def flush(self) -> Pending[Any] | None:
        return self._made[None].flush() if self._made else None

    def close(self) -> Pending[None] | None:
        try:
            self._call_back()
        finally:
            self._handle.close()
        return self._made[None].close() if self._made else None

    def _call_back(self) -> None:
        call_back(self._callbacks.get(os.getpid(), {}), self._store.url)

    def _remote(self) -> Recorder:
        if not self._made:
            if self._handle.closed:
                raise StoreUnavailableError("the stream is closed", reason="closed")
            self._handle.check_is_open()
            remote = RemoteRecorder(self._store, self._handle.timeout)
            remote.on_close(self._call_back)  # at exit
            self._made.setdefault(None, remote)  # of two threads' recorders, the first is kept
        return self._made[None]
