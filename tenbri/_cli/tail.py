"""`tenbri tail`."""

from contextlib import closing

import click

from tenbri._stream import Tenbri
from tenbri._views.filters import Filters
from tenbri._views.follow import follow

from .indexing import open_view
from .options import one_stream
from .output import print_json, warn


@click.command("tail")
@one_stream()
@click.option(
    "-n", "--lines", default=10, type=click.IntRange(0), help="How many entries to begin with."
)
@click.option("--follow/--no-follow", "-f", "following", default=True, help="Wait for new entries.")
def command(log: Tenbri, lines: int, following: bool) -> None:
    """Print the last entries as JSON lines, then each new one."""
    with closing(open_view(log)) as view:
        last = view.matches(Filters(after_seq=max(view.size - lines, 0)))
        print_json(match.entry for match in last)
    position = view.position
    if following:
        for entries in follow(view.store, position, warn):
            print_json(entries)
