"""The signer's limits. All but the connections are counted for each token apart."""

import asyncio
from collections.abc import Callable
from functools import partial

from anyio import CapacityLimiter, to_thread

from tenbri.errors import InvalidRequestError, StoreRefusedError

CONNECTIONS = 4096
HEADER_BYTES = 1 << 16
HEADER_SECONDS = 10
IDLE_SECONDS = 30
BODY_SECONDS = 30
JSON_BYTES = 1 << 22
"""A request without contents, and the drafts of one with contents."""
ENCLOSING_BYTES = 96 << 20
"""A request with contents, in base64."""
JSON_VALUES = 1 << 20
CLOCK_LEAD_SECONDS = 300
REPORT_CALLS = 200_000


class Quota:
    """So much at once, and a quick refusal of more. Only the event loop's thread uses it."""

    def __init__(self, most: int, what: str) -> None:
        self.most, self.used, self._what = most, 0, what

    def take(self, amount: int = 1) -> None:
        if self.used + amount > self.most:
            message = f"this token is at its limit of {self.most:,} {self._what}: try again"
            raise StoreRefusedError(message, reason="busy")
        self.used += amount

    def give(self, amount: int = 1) -> None:
        self.used -= amount


class Share:
    """One token's part of the signer. A token that uses it up holds up no other."""

    def __init__(self) -> None:
        self.requests = Quota(256, "requests at once")
        self.received = Quota(2 * ENCLOSING_BYTES, "bytes in requests at once")
        self.queued = Quota(2000, "entries waiting to be stored")
        self.queued_bytes = Quota(2 * ENCLOSING_BYTES, "bytes waiting to be stored")
        self.tails = Quota(4, "tails at once")
        self.enclose = partial(_in_thread, CapacityLimiter(4))
        """Runs work on keys and contents in a thread."""
        self.fetch = partial(_in_thread, CapacityLimiter(8))
        """Runs one request to the store in a thread."""
        self.study = partial(_in_thread, CapacityLimiter(1))
        """Runs a query, a verification or a report in a thread."""


async def _in_thread[T](limiter: CapacityLimiter, work: Callable[[], T]) -> T:
    return await to_thread.run_sync(work, limiter=limiter, abandon_on_cancel=True)


def too_large(what: str, most: int, unit: str = "bytes") -> InvalidRequestError:
    return InvalidRequestError(f"{what} is over the limit of {most:,} {unit}", reason="too_large")


def later(loop: asyncio.AbstractEventLoop, work: Callable[[], object]) -> None:
    """Have the event loop do `work`, from any thread, unless the loop has ended."""
    try:
        loop.call_soon_threadsafe(work)
    except RuntimeError:
        return
