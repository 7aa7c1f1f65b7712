"""Waiting for a store that was down at the start, on a machine that does not know the stream yet.

Only the store can say which stream it holds, and so which keys to use. Until it answers there is
no writer, and every draft is refused.
"""

import threading
from collections.abc import Callable

from tenbri._stores.protocol import Store
from tenbri.errors import StoreRefusedError, StoreUnavailableError

from . import exits
from .pending import Pending
from .writer import Writer

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0


class Outage:
    progress = 0

    def __init__(
        self, store: Store, timeout: float, error: Exception, connect: Callable[[], Writer | None]
    ) -> None:
        """`connect` opens the stream. It gives no writer if the stream's keys are not here."""
        self.store, self.timeout = store, timeout
        self.writer: Writer | None = None
        self.error: Exception | None = error
        """Why the last try failed. It is None once the stream is open."""
        self._connect, self._closed = connect, False
        self.reset()
        exits.watch(self)
        self._try_now()

    def reset(self) -> None:
        self.before_close: dict[object, Callable[[], None]] = {}
        self._guard = threading.RLock()
        self._hurry = threading.Event()
        self._is_trying = False
        self._closing: Pending[None] | None = None

    def refusal(self) -> StoreRefusedError:
        """Return the error for a draft that comes now, and have the store tried again at once."""
        self._try_now()
        return StoreRefusedError(f"the stream is not open yet: {self.error}")

    def close(self) -> Pending[None] | None:
        """Give up, after one more try if a callback has something to write."""
        with self._guard:
            was_closed, self._closed = self._closed, True
            if self.writer is None and not was_closed and self.before_close:
                self._closing = Pending()
                self._try_now()
            self._hurry.set()
            if self._closing is not None or self.writer is None:
                return self._closing
        return self.writer.close()

    def _try_now(self) -> None:
        with self._guard:
            self._hurry.set()
            was_trying, self._is_trying = self._is_trying, True
        if not was_trying:
            exits.start_or_run(self._keep_trying, "tenbri-outage")
            exits.watch_in_worker(self)

    def _keep_trying(self) -> None:
        pause, writer = _SHORTEST_PAUSE, None
        while self.error is not None and (not self._closed or self._closing is not None):
            self._hurry.clear()
            is_last = self._closed
            try:
                writer = self._connect()
                break
            except Exception as error:
                self.error = error
            if is_last or not isinstance(self.error, StoreUnavailableError):
                return self._end(None, is_open=False)
            self._hurry.wait(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)
        return self._end(writer, is_open=writer is not None or not self._closed)

    def _end(self, writer: Writer | None, *, is_open: bool) -> None:
        with self._guard:
            if writer is not None:
                writer.before_close, self.writer = self.before_close, writer
            if is_open:
                self.error = None
            if not self._closed:
                self._is_trying = False
                return
        try:
            if writer is None:
                exits.call_back(self.before_close, self.store.url)  # each warns of what it loses
            else:
                exits.finish(writer)
        finally:
            if self._closing is not None:
                self._closing.set_result(None)
