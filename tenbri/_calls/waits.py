"""How a call waits: on an event loop, or by blocking its thread. The gate is the same for both."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import Recorder

from .content import off_loop, off_loop_if_large


class Waits:
    """For a call on an asyncio or trio loop, which stays free meanwhile."""

    def lock(self) -> AbstractAsyncContextManager[object]:
        import anyio  # sync programs and the CLI never need it

        return anyio.Lock(fast_acquire=True)

    async def work[T](self, value: Any, work: Callable[[], T]) -> T:
        """Return `work()`, whose cost grows with the size of `value`."""
        return await off_loop_if_large(value, work)

    async def enclose[T](
        self, recorder: Recorder, subject: str | None, value: Any, work: Callable[[], T]
    ) -> T:
        """Like `work`, where that may first have to make the key of `subject` durable."""
        if subject is not None and recorder.would_sync(subject):
            return await off_loop(work)
        return await self.work(value, work)

    async def durable[T](self, pending: Pending[T], timeout: float) -> T:
        return await pending.wait(timeout)


class Blocks(Waits):
    """For a call that one thread sees through. Nothing suspends, so `run_through` can drive it."""

    def lock(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def work[T](self, value: Any, work: Callable[[], T]) -> T:
        return work()

    async def enclose[T](
        self, recorder: Recorder, subject: str | None, value: Any, work: Callable[[], T]
    ) -> T:
        return work()

    async def durable[T](self, pending: Pending[T], timeout: float) -> T:
        return pending.result(timeout)


ON_LOOP, BLOCKING = Waits(), Blocks()


def run_through[T](steps: Coroutine[Any, Any, T]) -> T:
    """Return the result of `steps`, which wait only by `BLOCKING`."""
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    steps.close()
    raise RuntimeError("a step that was to block has suspended")
