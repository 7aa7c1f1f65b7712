"""Calls over time, as the bars of a chart."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

MAX_BARS = 72

_DAY = 86_400
_STEPS = {
    **{1: "second", 5: "5 seconds", 15: "15 seconds"},
    **{60: "minute", 300: "5 minutes", 900: "15 minutes"},
    **{3600: "hour", 3 * 3600: "3 hours", 6 * 3600: "6 hours", 12 * 3600: "12 hours"},
    **{_DAY: "day", 2 * _DAY: "2 days", 7 * _DAY: "week", 28 * _DAY: "4 weeks"},
}
_LEAST_BARS = 12
_SECOND = timedelta(seconds=1)
_LAST = (datetime.max - datetime.min) // _SECOND


@dataclass(frozen=True)
class Bar:
    """`since` and `last` are its first second and its last, as a stream spells times."""

    since: str
    last: str
    counts: Counter[str]


@dataclass(frozen=True)
class Activity:
    bars: list[Bar]
    step: int
    step_name: str
    top: int
    """An even, round number that no bar exceeds."""

    def labels(self) -> Iterator[tuple[int, str]]:
        """Give a few bars, at round times, each with its place and its start in short."""
        every = next(n for n in (2, 4, 6, 8, 12) if len(self.bars) <= 8 * n)
        shown = slice(10) if self.step * every % _DAY == 0 else slice(5, 16)
        for at, bar in enumerate(self.bars[: len(self.bars) - every // 2]):
            if _seconds(bar.since) // self.step % every == 0:
                yield at, bar.since[slice(11, 19) if self.step < 60 else shown].replace("T", " ")


def chart(seen: Mapping[tuple[str, str], int]) -> Activity:
    """`seen` counts calls by their time, cut to the second, and their status. It is not empty."""
    first, last = _seconds(min(seen)[0]), _seconds(max(seen)[0])
    years = (last - first) // (365 * _DAY * (MAX_BARS - 1)) + 1
    steps = {**_STEPS, 365 * _DAY * years: f"{365 * years} days"}
    step = next(step for step in steps if last // step - first // step < MAX_BARS)
    start = first // step
    bars = [
        Bar(_time(number * step), _time((number + 1) * step - 1), Counter())
        for number in range(start, max(last // step + 1, start + _LEAST_BARS))
    ]
    for (time, status), count in seen.items():
        bars[_seconds(time) // step - start].counts[status] += count
    most = max(bar.counts.total() for bar in bars)
    unit = 2 * 10 ** max(len(str(most // 4)) - 1, 0)
    return Activity(bars, step, steps[step], -(-most // unit) * unit)


def _seconds(time: str) -> int:
    """Count from the year 1, which begins on a Monday. The format also allows the year 0."""
    return (datetime.fromisoformat(max(time, "0001-01-01T00:00:00")) - datetime.min) // _SECOND


def _time(seconds: int) -> str:
    return (datetime.min + min(seconds, _LAST) * _SECOND).isoformat()
