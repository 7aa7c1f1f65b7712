"""The thread that carries drafts to a signer: one request at a time, with all that is queued.

A request that gets no answer may have been stored. So the same drafts are offered again, and no
others, until the signer has decided. Their ids make that safe, and the order is kept.
"""

import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tenbri._format.values import Json
from tenbri._format.wire import MAX_WAIT_MILLIS, Answers, Delivery, Parcel, error_of, is_passing
from tenbri._log.write import exits
from tenbri._log.write.pending import Pending
from tenbri._stores.protocol import Store
from tenbri._stores.signer import SignerStore
from tenbri.errors import InvalidEntryError, StoreRefusedError, StoreUnavailableError, TenbriError

from .protocol import may_have_landed
from .renewer import Renewer

_REQUEST_DRAFTS = 250
_REQUEST_BYTES = 1 << 20
_SLACK_SECONDS = 3.0
_SHORTEST_NAP, _LONGEST_NAP = 0.002, 0.25


@dataclass(slots=True)
class Consignment:
    parcel: Parcel
    size: int
    pending: Pending[Json]
    deadline: float
    """Monotonic. If the signer has not been reached by then, the draft fails unsent."""
    is_intent: bool


@dataclass(slots=True)
class _Errand:
    work: Callable[[], object]
    pending: Pending[Any]


class Courier:
    """Any thread may call it. What it returns a future for is done after all that was queued."""

    def __init__(self, store: SignerStore, timeout: float) -> None:
        self.store: Store = store
        self.timeout, self.closed = timeout, False
        self._client, self._about = store.client, store.about
        self.reset()
        exits.watch(self)

    def reset(self) -> None:
        """Start from nothing: at first, and in a forked child, whose parent keeps the rest."""
        self.before_close: dict[object, Callable[[], None]] = {}
        self.progress, self._nap = 0, _SHORTEST_NAP
        self._renewer = Renewer(self._client, self._about.lease_ms / 4000)
        self._queue: deque[Consignment | _Errand] = deque()
        self._news = threading.Condition()  # re-entrant: a signal handler may close in a submit
        self._thread: threading.Thread | None = None
        self._closing: Pending[None] | None = None
        self._give_up_at = math.inf

    def send(self, item: Consignment | _Errand) -> None:
        with self._news:
            if self.closed:
                raise StoreUnavailableError("the stream is closed", reason="closed")
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="tenbri-courier")
                self._thread.daemon = True
                self._thread.start()
                self._renewer.start()
                exits.watch_in_worker(self)
            self._queue.append(item)
            self._news.notify()

    def run(self, work: Callable[[], object]) -> Pending[Any]:
        self.send(errand := _Errand(work, Pending()))
        return errand.pending

    def drained(self) -> Pending[Any] | None:
        """Return a future for the end of what is queued, or None if nothing can be."""
        with self._news:
            return self._closing if self.closed or self._thread is None else self.run(bool)

    def close(self) -> Pending[None] | None:
        try:
            exits.call_back(self.before_close, self.store.url)
        finally:
            with self._news:
                if not self.closed and self._thread is not None:
                    self._closing = self.run(self._renewer.finish)
                    self._give_up_at = time.monotonic() + self.timeout
                self.closed = True
        if self._closing is None or self._closing.done():
            self._client.close()
            return None
        return self._closing

    def _work(self) -> None:
        while True:
            with self._news:
                while not self._queue:
                    self._news.wait()
                errand = self._queue.popleft() if isinstance(self._queue[0], _Errand) else None
            if isinstance(errand, _Errand):
                try:
                    errand.work()
                    errand.pending.set_result(None)
                except Exception as error:
                    errand.pending.set_exception(error)
                if errand.pending is self._closing:
                    return self._client.close()
            elif batch := self._next_batch():
                try:
                    self._deliver(batch)
                except Exception as error:
                    self._fail(batch, error)

    def _next_batch(self) -> list[Consignment]:
        queue, batch, size = self._queue, list[Consignment](), 0
        while queue and isinstance(item := queue[0], Consignment):
            size += item.size
            if batch and (len(batch) == _REQUEST_DRAFTS or size > _REQUEST_BYTES):
                break
            queue.popleft()
            batch.append(item)
        return batch

    def _deliver(self, batch: list[Consignment]) -> None:
        """Answer for `batch`, or queue it again if the signer certainly has none of it."""
        in_doubt = False
        while True:
            try:
                return self._offer(batch, in_doubt)
            except TenbriError as caught:
                error = caught
            if not in_doubt and (in_doubt := may_have_landed(error)):
                self._renewer.hold(item.pending.id for item in batch if item.is_intent)
            if not is_passing(error) or time.monotonic() > self._give_up_at:
                return self._fail(batch, error, in_doubt)
            for item in batch:
                item.pending.delay = error
            if not in_doubt:
                with self._news:
                    self._queue.extendleft(reversed(batch))
            self._expire(error)
            self._nap = min(self._nap * 2, _LONGEST_NAP)
            time.sleep(random.uniform(0.5, 1) * self._nap)
            if not in_doubt:
                return None

    def _offer(self, batch: list[Consignment], in_doubt: bool) -> None:
        now, longest = time.monotonic(), 0
        for item in batch:
            left = self.timeout if in_doubt else item.deadline - now
            item.parcel.timeout_ms = int(min(max(left, 0) * 1000, MAX_WAIT_MILLIS))
            longest = max(longest, item.parcel.timeout_ms)
        delivery = Delivery(self._about.stream, [item.parcel for item in batch])
        patience = longest / 1000 + _SLACK_SECONDS
        answers = self._client.ask("/parcels", Answers, delivery, timeout=patience).answers
        if len(answers) != len(batch):
            raise StoreUnavailableError(f"{self.store.url} does not answer as a signer does")
        self.progress, self._nap = self.progress + 1, _SHORTEST_NAP
        if self._give_up_at < math.inf:
            self._give_up_at = time.monotonic() + self.timeout
        for item, answer in zip(batch, answers, strict=True):
            entry = answer.entry or {}
            if (entry.get("id"), entry.get("stream")) == (item.pending.id, self._about.stream):
                self._renewer.note(entry)
                item.pending.set_result(entry)
            elif answer.error is None:
                message = f"{self.store.url} answered with another entry"
                self._fail([item], StoreUnavailableError(message))
            else:
                # A draft that breaks a rule broke it the first time too. But a repeat conflicts
                # with itself if its subject's key has changed since.
                error = error_of(answer.error, of_draft=True)
                self._fail([item], error, in_doubt and not isinstance(error, InvalidEntryError))

    def _expire(self, cause: Exception) -> None:
        """Fail the queued drafts whose time is up. They were never sent."""
        now = time.monotonic()
        with self._news:
            waiting = [item for item in self._queue if isinstance(item, Consignment)]
            late = [item for item in waiting if item.deadline <= now]
            if late:
                kept = [i for i in self._queue if isinstance(i, _Errand) or i.deadline > now]
                self._queue.clear()
                self._queue += kept
        for item in waiting:
            item.pending.delay = cause
        self._fail(late, StoreRefusedError(str(cause), reason="unreachable"))

    def _fail(self, batch: list[Consignment], error: Exception, in_doubt: bool = False) -> None:
        if in_doubt and not may_have_landed(error):
            error = StoreUnavailableError(f"{error}; an earlier try may be stored")
        for item in (item for item in batch if not item.pending.done()):
            if not may_have_landed(error):
                self._renewer.drop(item.pending.id)
            elif item.is_intent:
                self._renewer.hold([item.pending.id])
            item.pending.set_exception(error)
