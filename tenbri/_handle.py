"""One opened stream: its store, the pin that it is held to, its keys and its writer."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import TYPE_CHECKING

from . import _files
from ._format.keyring import Keyring
from ._format.values import parse_pin, stream_id
from ._keys.data import DataKeys, read_only
from ._keys.directory import KeysDirectory
from ._log.read.verifier import Progress, advise, locate
from ._log.witness.client import Witness
from ._log.write import genesis
from ._log.write.outage import Outage
from ._log.write.pending import Pending
from ._log.write.reconcile import Owners
from ._log.write.writer import Writer
from ._stores.abilities import is_local
from ._stores.location import holds_stream
from ._stores.protocol import Store
from .errors import NoSessionKeyError, NotFoundError, StoreUnavailableError, StreamBrokenError

if TYPE_CHECKING:
    from ._views.view import View

logger = logging.getLogger("tenbri")


class Handle:
    """With `create`, a stream that could not be written refuses to open.

    Otherwise a broken stream opens, so that it can be examined, and only writing to it raises.
    Nothing is then stored, not even a reconcile or a checkpoint, until the caller writes.
    With `is_idle` that holds for `create` too.
    With `may_be_down` it opens even if the store cannot be reached, and writes fail until it can.
    """

    def __init__(
        self,
        store: Store,
        home: KeysDirectory,
        key: str | None,
        *,
        create: bool,
        read_only: bool,
        timeout: float,
        may_be_down: bool = False,
        is_idle: bool = False,
        owners: Owners | None = None,
        witnesses: Sequence[Witness] = (),
    ) -> None:
        self.store, self.home, self.timeout = store, home, timeout
        self.key = None if key is None else parse_pin(key)
        """The pin that the caller gave. Only this one makes an entry `verified`."""
        self._read_only, self._closed, self._witnesses = read_only, False, witnesses
        if create and not read_only:
            _files.check_can_write()
        if is_local(store) and not read_only:
            home.check_apart_from(store.url)
        # Before the stream is looked at: a creator writes its pin last.
        self._pin = self.key or home.pin_at(store.url)
        self._owners, self._is_idle = owners, is_idle
        self._claimed: Keyring | None = None
        self._writer: Writer | None = None
        self._outage: Outage | None = None
        try:
            self._writer = self._open(create)
        except StoreUnavailableError as error:
            if not may_be_down:
                raise
            logger.warning("tenbri: starting without %s (fail-open): %s", store.url, error)
            if self._has_keys():
                self._writer = self._new_writer()  # each write tries the store
            else:
                self._outage = Outage(store, timeout, error, partial(self._open, create))

    @property
    def writer(self) -> Writer | None:
        return self._writer if self._outage is None else self._outage.writer

    @property
    def before_close(self) -> dict[object, Callable[[], None]]:
        """The callbacks that run before the stream closes."""
        keeper = self.writer or self._outage
        return {} if keeper is None else keeper.before_close

    @property
    def is_named(self) -> bool:
        """False if entry 1 is unreadable and no pin says which stream this was."""
        return self._pin is not None

    @property
    def pin(self) -> str:
        if self._pin is None:
            self.check_is_open()
            error = StreamBrokenError("it names no key", reason="bad_genesis", seq=1)
            raise locate(error, self.store)
        return self._pin

    @property
    def id(self) -> str:
        return stream_id(self.pin)

    @property
    def folder(self) -> str:
        return self.home.folder(self.id)

    @cached_property
    def data_keys(self) -> DataKeys:
        return DataKeys(self.folder, self.id, may_create=not self._read_only)

    @property
    def closed(self) -> bool:
        return self._closed if self.writer is None else self.writer.closed

    def close(self) -> Pending[None] | None:
        """Return a future for the last seal, if there is one to make."""
        self._closed = True
        if self._outage is not None:
            return self._outage.close()
        return None if self.writer is None else self.writer.close()

    def flush(self) -> Pending[None] | None:
        """Return a future for sealing all that was submitted, if anything can have been."""
        if self.writer is None or self.closed:
            return None
        return self.writer.flush()

    def need_writer(self) -> Writer:
        if (writer := self._writer) is not None:
            return writer
        self.check_is_open()
        if (writer := self.writer) is not None:
            return writer
        if self._read_only:
            raise NoSessionKeyError(f"read-only: {self.store.url} was opened with read_only=True")
        _files.check_can_write()
        raise read_only(self.id, self.folder)

    def drain(self) -> None:
        """Wait until what this process has submitted is stored or has failed."""
        if self.writer is not None and (pending := self.writer.drained()) is not None:
            pending.result(self.timeout + 1)

    def view(self, progress: Progress | None = None) -> View:
        """Return the verified entries as they are now. The caller closes it."""
        from ._views.view import View  # a process that only writes never needs SQLite

        pin, floor = self.home.recall(self.store.url, self._pin)
        return View(self.store, pin, floor, pinned=self.key is not None, progress=progress)

    @property
    def began_in_outage(self) -> bool:
        return self._outage is not None

    def check_is_open(self) -> None:
        """Raise if the store was down at the start, and has not answered since."""
        if self._outage is not None and self._outage.error is not None:
            raise self._outage.refusal()

    def _open(self, create: bool) -> Writer | None:
        self._claimed = self._find(create and not self._read_only)
        self._pin = self._pin or (self._claimed.fingerprint if self._claimed else None)
        if self._has_keys():
            return self._open_writer(create)
        if create and (self._claimed is None or self._claimed.fingerprint != self._pin):
            with closing(self.view()) as view:
                view.check()
        return None

    def _has_keys(self) -> bool:
        may_write = self._pin is not None and not self._read_only and _files.IS_POSIX
        return may_write and os.path.isdir(self.folder)

    def _find(self, create: bool) -> Keyring | None:
        store = self.store
        claimed = genesis.read_genesis(store, if_pruned=False)
        if claimed is not None:
            return claimed
        if create and self._pin is None:
            return genesis.create(store, self.home, self.timeout) or genesis.read_genesis(store)
        if holds_stream(store):
            return genesis.read_genesis(store)  # it is pruned or damaged, or was created just now
        if self._pin is not None and self._pin == self.home.pin_at(store.url):
            if create:
                message = "this machine wrote a stream here, and it is gone"
                gone = StreamBrokenError(message, reason="missing_batch", seq=1)
                raise advise(locate(gone, store), store, self.home)
            return None
        raise NotFoundError(f"no stream at {store.url}")

    def _new_writer(self) -> Writer:
        return Writer(self.store, self.home, self.pin, self.timeout, self._owners, self._witnesses)

    def _open_writer(self, to_write: bool) -> Writer:
        writer = self._new_writer()
        try:
            try:
                writer.load()
            except StreamBrokenError as error:
                if error.reason != "bad_head" or self._claimed is None:
                    raise
                genesis.finish(self.store, self.home, self._claimed, self.timeout)
                writer.load()
        except StreamBrokenError:
            if to_write:
                raise
            return writer
        writer.start(to_write=to_write and not self._is_idle)
        return writer
