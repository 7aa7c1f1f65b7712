"""`tenbri export`."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from tenbri._views.cursor import Shipment
from tenbri._views.filters import parse_filters
from tenbri._views.tables import WRITERS

from .fleet import Fleet
from .options import many_streams, with_filters
from .output import warn
from .saved import writing


@click.command("export")
@many_streams
@with_filters
@click.option(
    "--format",
    "kind",
    type=click.Choice(list(WRITERS)),
    help="The default is the ending of FILE, or else jsonl.",
)
@click.option(
    "--out", metavar="FILE", type=click.Path(dir_okay=False), default="-", help="The file to write."
)
def command(fleet: Fleet, filters: dict[str, Any], kind: str | None, out: str) -> None:
    """Write the calls that pass the filters to FILE, or to standard output.

    For one stream, standard error gets "next cursor: SEQ". Give that to --after next time, and
    keep the newest row of each stream and seq: a call that was open comes again with its ending.
    """
    write = WRITERS.get(kind or os.path.splitext(out)[1][1:].lower(), WRITERS["jsonl"])
    if kind == "parquet" and out == "-" and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal: give --out FILE")
    fleet.check_outside(out)
    if len(fleet.logs) == 1:
        parsed = parse_filters(filters)
        with fleet.viewing(fleet.logs[0]) as view, writing(out) as file:
            if parsed.after_seq > view.size:
                warn(f"--after {parsed.after_seq} is past the last sound entry, {view.size}")
            shipment = Shipment(view, parsed)
            write(shipment, file)
            file.flush()  # no cursor for rows that a pipe did not take
        click.echo(f"next cursor: {shipment.cursor}", err=True)
    else:
        with writing(out) as file:
            write(fleet.calls(filters), file)
    fleet.finish()
