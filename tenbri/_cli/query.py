"""`tenbri query`."""

from typing import Any

import click

from tenbri._views.rows import Match

from .fleet import Fleet
from .options import many_streams, output_option, with_filters
from .output import print_json, short_time, wants_table
from .table import print_table


@click.command("query")
@many_streams
@with_filters
@output_option
def command(fleet: Fleet, filters: dict[str, Any], output: str | None) -> None:
    """List the entries that pass every filter."""
    matches = fleet.matches(filters)
    if wants_table(output):
        print_table((_row(match, len(fleet.logs) > 1) for match in matches), "no entry matches")
        fleet.warn_unpinned()
    else:
        print_json(matches)
    fleet.finish()


def _row(match: Match, several: bool) -> dict[str, object]:
    entry = match.entry
    action, principal, key = entry.get("action") or {}, entry.get("principal"), entry.get("key")
    return {
        "stream": entry["stream"][:13] if several else None,
        "seq": match.seq,
        "time": short_time(entry["ts"]),
        "kind": entry.get("phase") or entry["kind"],
        "principal": principal and f"{principal['kind']}:{principal['id']}",
        "action": key["op"] if key else action.get("type"),
        "target": key["id"] if key else action.get("target"),
        "status": entry.get("status"),
    }
