"""OpenTelemetry metrics. They go nowhere until the application sets a meter provider."""

import sys
import time
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .life import Ending


class _Instruments(NamedTuple):
    calls: Any
    blocked: Any
    unrecorded: Any
    durability: Any


def count_ending(ending: Ending) -> None:
    if (instruments := _instruments()) is not None:
        reason = {"reason": ending.reason} if ending.reason else {}
        instruments.calls.add(1, {"status": ending.status, **reason})
        # Adding nothing still starts the series, so that an alert sees its first rise.
        instruments.blocked.add(int(ending.reason == "blocked"))
        instruments.unrecorded.add(0)


def count_let_through() -> None:
    if (instruments := _instruments()) is not None:
        instruments.unrecorded.add(1)


def time_intent(pending: Future[Any]) -> None:
    """Measure how long an intent that was submitted just now takes to become durable."""
    if (instruments := _instruments()) is None:
        return
    began = time.perf_counter()

    def measure(done: Future[Any]) -> None:
        if done.exception() is None:
            instruments.durability.record((time.perf_counter() - began) * 1000)

    pending.add_done_callback(measure)


def _instruments() -> _Instruments | None:
    # A process that never imported the API has no provider, and need not pay for the import.
    get_meter = getattr(sys.modules.get("opentelemetry.metrics"), "get_meter", None)
    return _create(get_meter) if get_meter else None


@cache
def _create(get_meter: Any) -> _Instruments:
    meter = get_meter("tenbri")
    return _Instruments(
        meter.create_counter("tenbri.calls", "{call}", "Calls that have ended"),
        meter.create_counter(
            "tenbri.calls.blocked", "{call}", "Calls stopped because they could not be recorded"
        ),
        meter.create_counter("tenbri.calls.unrecorded", "{call}", "Calls that ran with no intent"),
        meter.create_histogram(
            "tenbri.intent.duration", "ms", "Time from submitting an intent until it is durable"
        ),
    )
