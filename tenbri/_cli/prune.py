"""`tenbri prune`."""

from contextlib import closing

import click

from tenbri._admin.prune.steps import PruningPlan
from tenbri._stream import Tenbri
from tenbri._stream.synchronous import plan_pruning

from .evidence_options import ask_first, yes_option
from .options import one_stream
from .output import count, progress_bar, say


@click.command("prune")
@one_stream(writes=True)
@click.option(
    "--before", metavar="WHEN", required=True, help="A date, a time (UTC) or an age such as 180d."
)
@click.option(
    "--archive", metavar="DIR", type=click.Path(), help="First copy the stream to this folder."
)
@click.option("--by", metavar="KIND:ID", help="Who asks. The default is person:<your login>.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@yes_option
def command(
    log: Tenbri, before: str, archive: str | None, by: str | None, dry_run: bool, yes: bool
) -> None:
    """Delete old entries and their bodies, leaving a stream that verifies."""
    with progress_bar("Verifying") as progress:
        plan = plan_pruning(log, before, by, archive, progress)
    with closing(plan):
        _preview(plan)
        if dry_run:
            return
        if plan.form.entries:
            ask_first("Delete them for good?", yes)
        is_unfinished = plan.earlier is not None and plan.earlier.has_leftovers()
        pruning = plan.carry_out()
    if is_unfinished:
        say("finished an earlier pruning that was cut short")
    if pruning is not None:
        say(str(pruning), "green")
        if plan.archive is not None:
            say(f"the archive in {plan.archive.store.url} verifies with the same pin")
        say("backups, exports, receipts and other users' indexes are yours to delete")


def _preview(plan: PruningPlan) -> None:
    form, before = plan.form, plan.choice.before
    if form.entries:
        entries, bodies = (
            count(form.entries, "entry", "entries"),
            count(form.bodies, "body", "bodies"),
        )
        say(f"to delete: {entries} ({count(form.calls, 'call')}, {bodies}) from before {before}")
        say(f"the oldest is of {form.oldest}, and the newest of {form.newest}")
    else:
        say(f"nothing to prune from before {before}")
    if spared := plan.choice.calls_spared:
        say(f"to keep whole: {count(spared, 'older call')}, still open or ended after that time")
    if form.entries and plan.archive is None:
        say("no copy is kept: --archive DIR keeps one", "yellow")
