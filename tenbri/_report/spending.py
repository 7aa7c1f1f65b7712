"""The turns that the page shows, and what they cost."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec import Struct

from tenbri._format.conditions import as_number
from tenbri._views.filters import Filters
from tenbri._views.reading import Reading
from tenbri._views.turns import Turn, turns

from .verdicts import Verdict

_MOST_DOLLARS = 10**12


class TurnRow(Struct, frozen=True):
    session: str
    time: str
    agent: str | None
    status: str
    reason: str | None
    model: str | None
    duration: int | None
    tokens: int | None
    cost: float | None
    context: dict[str, str]


class Spending(NamedTuple):
    turns: list[TurnRow]
    cost: str


def spending_of(
    verdicts: Sequence[Verdict], filters: Filters, sessions: Container[str]
) -> Spending:
    """Give the turns of the filters' period.

    With any other filter, give only those of `sessions`, and without their context: a turn may be
    for someone whose calls the filters leave out.
    """
    period = Filters(since=filters.since, until=filters.until)
    is_whole = filters == period
    rows = [
        _row(turn, has_context=is_whole)
        for verdict in verdicts
        for turn in turns(Reading([verdict.view], period))
        if verdict.adds(turn.seq, turn.seq) and (is_whole or turn.session in sessions)
    ]
    rows.sort(key=lambda row: row.time)
    total = sum(row.cost or 0 for row in rows)
    return Spending(rows, f"${total:,.{4 if 0 < total < 1 else 2}f}")


def _row(turn: Turn, *, has_context: bool) -> TurnRow:
    cost = as_number(turn.cost_usd or "")
    used = turn.input_tokens, turn.output_tokens, turn.cache_read_tokens, turn.cache_write_tokens
    return TurnRow(
        turn.session or "(no session)",
        turn.time,
        turn.agent,
        turn.status,
        turn.reason,
        turn.model,
        turn.duration,
        sum(filter(None, used)) or None,
        float(cost) if cost is not None and 0 <= cost < _MOST_DOLLARS else None,
        turn.context if has_context else {},
    )
