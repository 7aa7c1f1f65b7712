"""The future that answers for a write, and how threads, asyncio and trio wait for it."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tenbri.errors import DeadlineExceededError

if TYPE_CHECKING:
    import asyncio


# uvloop rounds to milliseconds. It would end a nap of half of one at once, and so spin.
_SHORTEST_NAP, _LONGEST_NAP, _LOAN = 0.000501, 0.008, 0.001

_THREAD = threading.local()


class Pending[T](Future[T]):
    """Work that the writer has accepted. A timeout or a cancelled wait does not undo it."""

    def __init__(self, id: str = "") -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self.id = id
        """The id of the entry, known before it is stored."""
        self.replayed = False
        """Whether the entry turned out to be stored already."""
        self.delay: Exception | None = None
        """Why the store has not yet confirmed it, if that is known."""

    def settle(self, work: Callable[[], T]) -> None:
        """Do `work`, and end with its result or its exception."""
        try:
            result = work()
        except Exception as error:
            self.set_exception(error)
        else:
            self.set_result(result)

    def result(self, timeout: float | None = None) -> T:
        """Block until it is durable, and return the stored entry."""
        try:
            return super().result(timeout)
        except TimeoutError:
            raise self._late(timeout or 0) from None

    async def wait(self, timeout: float) -> T:
        """Like `result()`, while the asyncio or trio loop goes on."""
        import asyncio  # the caller's loop has paid for it, and the CLI need not

        if not self.done():
            try:
                loop = asyncio.get_running_loop()
            except RuntimeError:
                loop = None
            deadline = time.monotonic() + timeout
            await (
                _wait_trio(self, deadline) if loop is None else _room(loop).enter(self, deadline)
            )
        try:
            return super().result(0)
        except TimeoutError:
            if timeout == math.inf:
                raise  # the work's own TimeoutError
            raise self._late(timeout) from None

    def _late(self, timeout: float) -> DeadlineExceededError:
        cause = f" ({self.delay})" if self.delay else ""
        return DeadlineExceededError(f"not durable within {round(timeout * 1000)} ms{cause}")


class _Lender:
    """Lends the interpreter to the writer's thread when the event loop leaves it no turn.

    A busy loop drops the GIL at each poll and takes it straight back. That restarts the timer by
    which a waiting thread would demand it, so the writer could starve for as long as the loop
    is busy. A loan blocks the loop for a millisecond at most, and less often on a slow store.
    """

    def __init__(self) -> None:
        self.nap = _SHORTEST_NAP
        self.watch()

    def watch(self) -> None:
        self._wall, self._cpu = time.monotonic(), time.thread_time()

    def lend_if_busy(self, pending: Pending[Any]) -> None:
        if time.thread_time() - self._cpu > (time.monotonic() - self._wall) / 2:
            with suppress(TimeoutError):
                pending.exception(_LOAN)
        self.nap = _SHORTEST_NAP if pending.done() else min(self.nap * 2, _LONGEST_NAP)
        self.watch()


class _Room:
    """The tasks of one asyncio loop that wait for writes. They share a timer and a wake-up."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._waiting: dict[asyncio.Future[None], tuple[Pending[Any], float]] = {}
        self._finished: deque[asyncio.Future[None]] = deque()
        self._is_called = False
        self._earliest = math.inf
        self._lender: _Lender | None = None

    def enter(self, pending: Pending[Any], deadline: float) -> asyncio.Future[None]:
        """Return a future that is done when `pending` is, or at `deadline`."""
        woken = self.loop.create_future()
        self._waiting[woken] = pending, deadline
        self._earliest = min(self._earliest, deadline)
        pending.add_done_callback(lambda _: self._call(woken))
        if self._lender is None:
            self._lender = _Lender()
            self.loop.call_later(self._lender.nap, self._tick, self._lender)
        return woken

    def _call(self, woken: asyncio.Future[None]) -> None:
        """Runs on the writer's thread."""
        self._finished.append(woken)
        if not self._is_called:
            self._is_called = True
            with suppress(RuntimeError):  # the loop has ended, and nobody is waiting
                self.loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self._is_called = False
        while self._finished:
            woken = self._finished.popleft()
            self._waiting.pop(woken, None)
            if not woken.done():
                woken.set_result(None)

    def _tick(self, lender: _Lender) -> None:
        if self._waiting:
            lender.lend_if_busy(next(iter(self._waiting.values()))[0])
        if (now := time.monotonic()) >= self._earliest:
            self._finished += [woken for woken, (_, end) in self._waiting.items() if end <= now]
            ahead = (end for _, end in self._waiting.values() if end > now)
            self._earliest = min(ahead, default=math.inf)
        self._wake()
        if self._waiting:
            self.loop.call_later(lender.nap, self._tick, lender)
        else:
            self._lender = None


def _room(loop: asyncio.AbstractEventLoop) -> _Room:
    room: _Room | None = getattr(_THREAD, "room", None)
    if room is None or room.loop is not loop:
        room = _THREAD.room = _Room(loop)
    return room


async def _wait_trio(pending: Pending[Any], deadline: float) -> None:
    import trio

    woken, token, lender = trio.Event(), trio.lowlevel.current_trio_token(), _Lender()

    def call(_: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(woken.set)

    pending.add_done_callback(call)
    while not pending.done() and time.monotonic() < deadline:
        with trio.move_on_after(lender.nap):
            await woken.wait()
        lender.lend_if_busy(pending)
