"""The recorder of a process that holds the stream's keys itself."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tenbri._format import secrecy
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._log.write.drafts import new_write, parse_draft
from tenbri._log.write.exits import add_callback
from tenbri._log.write.pending import Pending
from tenbri._views.folder import index_folder
from tenbri.errors import TenbriError

from .protocol import NOTHING, Content, Enclosure, Folders


class LocalRecorder:
    """A `Recorder`. Its enclosures hold digests and an encrypted body, and no plain text."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @property
    def stream(self) -> str:
        # While its store is down, a stream that is new to this machine has only its location.
        return self._handle.id if self._handle.is_named else self._handle.store.url

    @property
    def writable(self) -> bool:
        return self._handle.writer is not None

    @property
    def closed(self) -> bool:
        return self._handle.closed

    @property
    def folders(self) -> Folders:
        url = self._handle.store.url
        return Folders(self._handle.home.path, url if os.path.isabs(url) else None, index_folder())

    def enclose(
        self,
        subject: str | None,
        contents: Sequence[Content] = (),
        body: bytes | None = None,
        *,
        make_key: bool = True,
    ) -> Enclosure:
        handle = self._handle
        handle.need_writer()
        if not make_key and subject is not None and not self.has_key(subject):
            return NOTHING
        inputs = tuple(
            {"ref": ref, "version": version, "digest": self.digest(data, subject)}
            for ref, version, data in contents
        )
        if body is not None:
            secrecy.check_body(body)
            key, nonce = handle.data_keys.current(subject), os.urandom(secrecy.NONCE_BYTES)
            body = secrecy.seal_body(key, handle.id, nonce, body)
        return Enclosure(inputs, body)

    def would_sync(self, subject: str) -> bool:
        with suppress(TenbriError):  # `enclose` raises it
            return not self._handle.data_keys.is_ready(subject)
        return False

    def submit(
        self,
        draft: Mapping[str, Any],
        enclosure: Enclosure = NOTHING,
        *,
        timeout: float | None = None,
    ) -> Pending[Json]:
        return self._queue(parse_draft(draft, self._handle.store.durability), enclosure, timeout)

    def _queue(
        self, fields: Json, enclosure: Enclosure, timeout: float | None, waits_until: float = 0.0
    ) -> Pending[Json]:
        handle = self._handle
        writer = handle.need_writer()
        if enclosure.inputs:
            fields["inputs"] = [*enclosure.inputs, *fields.get("inputs", ())]
        write = new_write(fields, handle.timeout if timeout is None else timeout)
        write.waits_until = waits_until
        if enclosure.body is not None:
            write.blob, fields["body"] = enclosure.body, secrecy.body_address(enclosure.body)
        writer.submit(write)
        return write.pending

    def digest(self, data: bytes, subject: str | None) -> str:
        return secrecy.digest(self._handle.data_keys.digest_key(subject), data)

    def has_key(self, subject: str | None) -> bool:
        return bool(self._handle.data_keys.epochs(subject))

    def on_close(self, callback: Callable[[], None]) -> Callable[[], None]:
        return add_callback(self._handle.before_close, callback)

    def probe(self) -> Pending[None]:
        return self._handle.need_writer().probe()

    def drain(self) -> None:
        self._handle.drain()

    def flush(self) -> Pending[Any] | None:
        return self._handle.flush()

    def close(self) -> Pending[None] | None:
        return self._handle.close()
