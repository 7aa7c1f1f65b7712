"""`tenbri sessions`."""

from typing import Any

import click

from tenbri._views.filters import SHORT_SESSION
from tenbri._views.turns import Turn, by_conversation

from .fleet import Fleet
from .options import many_streams, output_option, with_filters
from .output import print_json, short_time, wants_table
from .table import print_table

_NONE = "no turn matches: turns are recorded with `turns = true` in tenbri.toml"


@click.command("sessions")
@many_streams
@with_filters
@output_option
def command(fleet: Fleet, filters: dict[str, Any], output: str | None) -> None:
    """List each conversation's turns, with their context, tokens and cost."""
    turns = by_conversation(fleet.turns(filters))
    if wants_table(output):
        print_table((_row(turn, len(fleet.logs) > 1) for turn in turns), _NONE)
        fleet.warn_unpinned()
    else:
        print_json(map(Turn.row, turns))
    fleet.finish()


def _row(turn: Turn, several: bool) -> dict[str, object]:
    read = (turn.input_tokens, turn.cache_read_tokens, turn.cache_write_tokens)
    return {
        "stream": turn.stream[:13] if several else None,
        "session": turn.session and turn.session[:SHORT_SESSION],
        "seq": turn.seq,
        "time": short_time(turn.time),
        "agent": turn.agent,
        "context": " ".join(f"{name}={value}" for name, value in turn.context.items()) or None,
        "model": turn.model,
        "status": turn.status + " (unprompted)" * turn.unprompted,
        "reason": turn.reason,
        "tokens in": None if turn.input_tokens is None else sum(filter(None, read)),
        "tokens out": turn.output_tokens,
        "USD": "with the next" if turn.merged_into else turn.cost_usd,
    }
