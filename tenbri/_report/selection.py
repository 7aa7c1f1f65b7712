"""Which calls go into the page, and what the page must say of those that do not."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple

from tenbri._format.conditions import Condition
from tenbri._views.filters import Filters
from tenbri._views.rows import Call

from .concerns import Inspector
from .verdicts import Verdict


class WholeSession(NamedTuple):
    """A session as the streams have it, whichever of its calls are in the page."""

    calls: int
    concerning: int
    first: str
    last: str
    last_duration: int | None


def chosen_calls(verdicts: Sequence[Verdict], filters: Filters) -> Iterator[tuple[int, Call]]:
    """Give each call once, oldest first, with the place in `verdicts` of its location."""

    def of(source: int, verdict: Verdict) -> Iterator[tuple[int, Call]]:
        for call in verdict.view.calls(filters):
            if verdict.adds(call.seq, call.entries[-1]["seq"]):
                yield source, call

    each = [of(*numbered) for numbered in enumerate(verdicts)]
    if len(each) == 1:
        return zip(repeat(0), verdicts[0].view.calls(filters))
    return islice(heapq.merge(*each, key=lambda found: found[1].time), filters.limit)


def whole_sessions(
    verdicts: Sequence[Verdict], sessions: Iterable[str], inspector: Inspector
) -> Iterator[tuple[str, WholeSession]]:
    for session in sessions:
        calls = concerning = 0
        first, last = "A", None
        exactly = Filters(where=(Condition("session", "=", session),))
        for source, call in chosen_calls(verdicts, exactly):
            calls += 1
            concerning += bool(inspector.remarks(call, is_broken=not verdicts[source].report.ok))
            first = min(first, call.time)
            last = call if last is None or call.time >= last.time else last
        if last is not None:
            yield session, WholeSession(calls, concerning, first, last.time, last.duration)


def spell_filters(filters: Filters) -> str:
    """Say which filters are set, with ages as times: the page is read later."""
    names = {"until": "before", "after_seq": "after seq", "inputs": "input"}
    words = []
    for name in Filters.__struct_fields__:
        if (value := getattr(filters, name)) != getattr(Filters(), name):
            label = names.get(name, name)
            values = value if isinstance(value, tuple) else (value,)
            words += [label if each is True else f"{label} {each}" for each in values]
    return ", ".join(words)
