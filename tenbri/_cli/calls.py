"""`tenbri calls`."""

from typing import Any

import click

from tenbri._views.filters import SHORT_SESSION
from tenbri._views.rows import Call

from .fleet import Fleet
from .options import many_streams, output_option, with_filters
from .output import print_json, short_time, wants_table
from .table import print_table


@click.command("calls")
@many_streams
@with_filters
@output_option
def command(fleet: Fleet, filters: dict[str, Any], output: str | None) -> None:
    """List tool calls and decisions, with who approved each and how it ended."""
    with fleet.reading(filters) as reading:
        if wants_table(output):
            several, labels = len(fleet.logs) > 1, reading.labels()
            rows = (_row(call, several, labels) for call in reading.calls())
            print_table(rows, "no call matches")
            fleet.warn_unpinned()
        else:
            print_json(map(Call.row, reading.calls()))
    fleet.finish()


def _row(call: Call, several: bool, labels: list[str]) -> dict[str, object]:
    return {
        "stream": call.stream[:13] if several else None,
        "seq": call.seq,
        "time": short_time(call.time),
        "agent": call.agent,
        "session": call.session and call.session[:SHORT_SESSION],
        "subagent": call.subagent,
        "action": call.action,
        "target": call.target,
        **dict.fromkeys(labels),
        **call.named_values(),
        "rule": call.rule,
        "model": call.model,
        "token": call.token,
        "approver": call.approver,
        "refused_by": call.refused_by,
        "status": call.status + " (degraded)" * call.degraded,
        "reason": call.reason,
        "duration": None if call.duration is None else f"{call.duration} ms",
        "keys_in_reach": "yes" if call.keys_in_reach else None,
    }
