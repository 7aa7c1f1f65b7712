"""The order in which the writer's thread takes up its work.

That is the order of submission, with two exceptions. Drafts pass a request that can wait. And a
draft that needs a search of old entries stands aside while another thread searches. Intents pass
it at once, and other drafts after a moment. Whatever names a waiting draft stays behind that draft,
and so does every request.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from tenbri.errors import DeadlineExceededError, StoreRefusedError, StreamBrokenError

from .composer import to_look_up
from .drafts import Write
from .exits import start_or_run
from .ledger import Ledger
from .loader import Loader
from .pending import Pending

if TYPE_CHECKING:
    from .history import History

BATCH_ENTRIES = 1000
_HOLD_SECONDS = 0.25


class Request(NamedTuple):
    """Work other than a write, such as a flush. It is done after all that came before it."""

    work: Callable[[], Any]
    pending: Pending[Any]
    can_wait: bool = False
    """Later writes may share a commit with earlier ones, and so pass it."""


class _Search:
    """One search on a thread of its own."""

    def __init__(
        self, history: History | None, ledger: Ledger, wanted: set[str], wake: Callable[[], None]
    ) -> None:
        reader = ledger.reader
        self.history, self.ledger, self.seq = history, ledger, reader.chain.seq
        self.wanted = wanted
        self.found: dict[str, bytes | None] | Exception | None = None
        self._wake, self._marks = wake, ledger.marks
        self._end = (*reader.tip, reader.batch, reader.end)
        start_or_run(self._run, "tenbri-search")

    def _run(self) -> None:
        try:
            from .history import End, History  # most writers never need SQLite

            self.history = self.history or History(self.ledger.reader.store)
            self.found = self.history.find(self.wanted, End(*self._end), self._marks)
        except Exception as error:
            self.found = error
        self._wake()


class Backlog:
    """Any thread may add to `queue`. All else is for the writer's thread."""

    def __init__(self, loader: Loader, wake: Callable[[], None]) -> None:
        self.queue: deque[Write | Request] = deque()
        self.review_at = math.inf
        """When (monotonic) what stands aside must be looked at again, if no search ends first."""
        self._loader, self._wake = loader, wake
        self._aside: list[Write | Request] = []
        self._aside_ids: set[str] = set()
        self._hold_until = 0.0
        self._search: _Search | None = None
        self._last_search: _Search | None = None

    def next_request(self) -> Request | None:
        """Take the request that leads the queue, if one does and its turn has come."""
        if self._aside and (self._has_answer() or time.monotonic() >= self.review_at):
            self._review()
        while self.queue and isinstance(request := self.queue[0], Request):
            self.queue.popleft()
            if not self._aside:
                return request
            self._aside.append(request)
        return None

    def idle_until(self) -> float:
        """Return when (monotonic) the queue needs a commit, if nothing is added to it."""
        if not self.queue:
            return math.inf
        if not _waits_until(self.queue[0]):
            return 0.0
        return min(map(_waits_until, self.queue.copy()))

    def next_writes(self) -> list[Write]:
        """Take the writes that lead the queue."""
        queue, writes, passed = self.queue, list[Write](), list[Request]()
        while queue and len(writes) < BATCH_ENTRIES:
            if isinstance(item := queue[0], Write):
                writes.append(item)
            elif item.can_wait:
                passed.append(item)
            else:
                break
            queue.popleft()
        queue.extendleft(reversed(passed))
        return writes

    def put_back(self, writes: list[Write]) -> None:
        self.queue.extendleft(reversed(writes))

    def sift(self, ledger: Ledger, writes: list[Write]) -> list[Write]:
        """Return those of `writes` that can be committed now. The others stand aside."""
        ready, wanted = [], set[str]()
        for write in writes:
            if names := to_look_up(ledger, write):
                wanted.update(names)
                if self._search is None and not self._aside:
                    self._hold_until = time.monotonic() + _HOLD_SECONDS
                self._stand_aside(write, write.deadline)
            elif not self._aside:
                ready.append(write)
            elif self._follows(write):
                self._stand_aside(write, math.inf)
            elif write.draft.get("phase") != "intent" and time.monotonic() < self._hold_until:
                self._stand_aside(write, self._hold_until)
            else:
                ready.append(write)
        if wanted and self._search is None:
            last = self._last_search
            history = last.history if last is not None and last.ledger is ledger else None
            self._search = _Search(history, ledger, wanted, self._wake)
        return ready

    def close(self) -> None:
        if self._search is None and self._last_search and self._last_search.history:
            self._last_search.history.close()

    def _has_answer(self) -> bool:
        return self._search is not None and self._search.found is not None

    def _follows(self, write: Write) -> bool:
        return write.pending.id in self._aside_ids or write.draft.get("intent") in self._aside_ids

    def _stand_aside(self, write: Write, until: float) -> None:
        self._aside.append(write)
        self._aside_ids.add(write.pending.id)
        self.review_at = min(self.review_at, until)

    def _review(self) -> None:
        """Put all that stands aside back at the head of the queue, with any answers."""
        aside, self._aside, self._aside_ids, self.review_at = self._aside, [], set(), math.inf
        writes = [item for item in aside if isinstance(item, Write)]
        if self._search is not None and self._search.found is not None:
            search, self._search = self._search, None
            self._answer(search, writes)
        now, ledger = time.monotonic(), self._loader.loaded
        for write in writes:
            is_late = write.deadline <= now and not write.pending.done()
            if is_late and ledger is not None and to_look_up(ledger, write):
                message = "the stream's older entries are still being searched: try again"
                write.pending.set_exception(DeadlineExceededError(message))
        self.queue.extendleft(item for item in reversed(aside) if not item.pending.done())

    def _answer(self, search: _Search, writes: list[Write]) -> None:
        found = search.found
        askers = [w for w in writes if not search.wanted.isdisjoint(to_look_up(search.ledger, w))]
        if isinstance(found, dict):
            self._last_search = search
            for write in askers:
                names = search.wanted.intersection(to_look_up(search.ledger, write))
                write.found = (write.found or {}) | {n: (found[n], search.seq) for n in names}
            return
        self._last_search = None
        if search.history is not None:
            search.history.close()
        if isinstance(found, StreamBrokenError):
            found = self._loader.doubt(found)
        else:
            found = StoreRefusedError(str(found))
        for write in askers:
            write.pending.set_exception(found)


def _waits_until(item: Write | Request) -> float:
    return item.waits_until if isinstance(item, Write) else 0.0
