"""`tenbri report`."""

from typing import Any

import click

from .evidence_options import quorum_option, witness_option
from .fleet import Fleet
from .options import many_streams, with_filters
from .output import count, say
from .saved import writing
from .succession import Succession
from .verifying import Verification


@click.command("report")
@many_streams
@with_filters
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    required=True,
    help="The page to write.",
)
@click.option("--title", help="The page's heading. The default is the stream's name.")
@click.option("--full", is_flag=True, help="Keep signatures and whole digests: a larger file.")
@witness_option
@quorum_option
def command(
    fleet: Fleet,
    filters: dict[str, Any],
    out: str,
    title: str | None,
    full: bool,
    witnesses: tuple[str, ...],
    quorum: int | None,
) -> None:
    """Verify the streams, and write one HTML page that opens offline."""
    from tenbri._report.page import write_page  # --help need not load jinja2

    fleet.check_outside(out)
    succession, faults = Succession(fleet.logs), list(fleet.faults)
    with (
        fleet.reading(filters, merges_copies=True) as reading,
        writing(out) as file,
        Verification(fleet.config.keys, witnesses, quorum).begun(fleet.logs, reading.views) as wait,
    ):
        calls, verdicts = write_page(
            file,
            fleet.logs,
            reading,
            schema=fleet.config.schema,
            title=title,
            full=full,
            faults=faults,
            caveats=succession.unchecked,
            verify=lambda log: succession.apply(log, wait(log)),
        )
    fleet.caveats += succession.unchecked
    # The verdicts hold each break that the reading met, or an earlier one.
    fleet.faults = faults
    for verdict in verdicts:
        if fault := verdict.report.broken:
            faults.append(
                f"{verdict.log.url} is broken at entry {fault.seq}: {fault.code}: {fault.message}"
            )
        if verdict.copy_of and verdict.is_fork:
            faults.append(
                f"{verdict.copy_of.log.url} and {verdict.log.url} are copies of one stream that "
                f"differ from entry {verdict.shared + 1}: one of them was rewritten"
            )
    if out != "-":
        streams = sum(not verdict.is_repeat for verdict in verdicts)
        say(f"{out}: {count(calls, 'call')} from {count(streams, 'stream')}")
    fleet.warn_unpinned()
    fleet.finish()
