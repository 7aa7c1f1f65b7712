"""The answer of `health()`."""

import time
from dataclasses import dataclass

from tenbri._calls.waits import Waits
from tenbri._recorder.protocol import Recorder
from tenbri.errors import TenbriError


@dataclass(frozen=True, slots=True)
class Health:
    """True if a write would succeed now. If not, `reason` and `message` are its error's."""

    ok: bool
    seconds: float
    """How long it took to find out."""
    reason: str | None = None
    message: str | None = None

    def __bool__(self) -> bool:
        return self.ok


async def examine(recorder: Recorder, waits: Waits, timeout: float) -> Health:
    from tenbri._calls.options import parse_timeout  # opening a stream need not load it

    timeout, began = parse_timeout(timeout), time.monotonic()
    try:
        await waits.durable(recorder.probe(), timeout)
    except TenbriError as error:
        return Health(False, time.monotonic() - began, error.reason, str(error))
    return Health(True, time.monotonic() - began)
