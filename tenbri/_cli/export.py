"""`tenbri export`."""

import os
import sys
from typing import Any

import click

from tenbri._keys.directory import PRIVATE_FILE
from tenbri._views.rows import Call
from tenbri._views.shipment import Shipment
from tenbri._views.tables import WRITERS, ExtraColumns, write_jsonl

from .bodies import REVEALED_LABELS, RevealedColumns, find_openers
from .evidence_options import body_key_option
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
@click.option("--reveal", is_flag=True, help="Add each call's captured input and output, opened.")
@body_key_option
def command(
    fleet: Fleet,
    filters: dict[str, Any],
    kind: str | None,
    out: str,
    reveal: bool,
    body_keys: list[str],
) -> None:
    """Write the calls that pass the filters to FILE, or to standard output.

    For one stream, standard error gets "next cursor: NUMBER". Give that to --after next time, and
    keep the newest row of each stream and seq: a call that has changed comes again.
    """
    write = WRITERS.get(kind or os.path.splitext(out)[1][1:].lower(), write_jsonl)
    if kind == "parquet" and out == "-" and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal: give --out FILE")
    fleet.check_outside(out)
    openers = find_openers(fleet.logs, reveal, body_keys)
    revealed = RevealedColumns(openers, as_json=write is write_jsonl)
    with fleet.reading(filters) as reading, writing(out, PRIVATE_FILE if reveal else 0o666) as file:
        shipment = Shipment(reading.views[0], reading.filters) if len(fleet.logs) == 1 else None
        extra = ExtraColumns(reading.labels(), Call.named_values)
        if reveal:
            labels = dict.fromkeys([*extra.labels, *REVEALED_LABELS])
            extra = ExtraColumns(list(labels), revealed.values)
        write(shipment or reading.calls(), extra, file)
        file.flush()  # no cursor for rows that a pipe did not take
    if reveal:
        fleet.caveats += revealed.caveats()
        fleet.faults += revealed.faults
    if shipment is not None:
        if shipment.may_be_of_predecessor:
            warn("this stream follows another: if --after came from that one, calls were skipped")
        click.echo(f"next cursor: {shipment.cursor}", err=True)
    fleet.finish()
