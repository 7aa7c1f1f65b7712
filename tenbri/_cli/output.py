"""Writing to a terminal or a pipe. Whatever a stream holds goes out as text, never as controls."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice

import click

from tenbri._views.text import json_line, visible

GOOD, BROKEN, USAGE, UNPINNED = range(4)

COLOURS = {"ok": "green", "error": "red", "refused": "yellow", "unknown": "magenta", "open": "cyan"}

_PAGE_ROWS = 500
_QUIET_SECONDS = 0.4
_FOLDED = ("target", "action", "stream")


def say(text: str, colour: str | None = None) -> None:
    """Print one line."""
    click.secho(visible(text), fg=colour)


def warn(text: str) -> None:
    click.echo(f"tenbri: {visible(text)}", err=True)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def short_time(ts: str) -> str:
    return f"{ts[:10]} {ts[11:19]}Z"


def print_json(values: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(map(json_line, values))
    sys.stdout.buffer.flush()


def wants_table(output: str | None) -> bool:
    return output == "table" if output else sys.stdout.isatty()


def print_table(rows: Iterable[Mapping[str, object]], if_none: str) -> None:
    """Print `rows` a page at a time, without the columns that are empty on that page."""
    from rich.console import Console  # slow to import, and pipes never need it
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False, width=None if sys.stdout.isatty() else 1 << 12)
    rest, pages = iter(rows), 0
    while page := list(islice(rest, _PAGE_ROWS)):
        pages += 1
        names = [name for name in page[0] if any(row[name] is not None for row in page)]
        cells = [
            [
                Text(visible("" if row[name] is None else str(row[name])), _style(name, row[name]))
                for name in names
            ]
            for row in page
        ]
        widths = [
            max(len(name), *(row[at].cell_len for row in cells)) for at, name in enumerate(names)
        ]
        least = sum(min(w, 16) if n in _FOLDED else w for n, w in zip(names, widths, strict=True))
        if least + len(names) - 1 > console.width:  # too narrow for columns: a paragraph a row
            for row in cells:
                shown = [(name, cell) for name, cell in zip(names, row, strict=True) if cell]
                parts = [Text.assemble((f"{name}=", "dim"), cell) for name, cell in shown]
                console.print(Text(" ").join(parts), end="\n\n")
            continue
        table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold")
        for name in names:
            table.add_column(name.upper(), overflow="fold", no_wrap=name not in _FOLDED)
        for row in cells:
            table.add_row(*row)
        console.print(table)
    if not pages:
        warn(if_none)


def _style(column: str, value: object) -> str:
    if column == "status":
        return COLOURS.get(str(value).split()[0], "")
    return {"seq": "dim", "time": "dim", "session": "dim", "action": "bold"}.get(column, "")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Give a `Progress` that shows a bar once the work proves long, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    began = time.monotonic()
    move: Callable[[int, int], None] | None = None
    with ExitStack() as stack:

        def report(done: int, total: int) -> None:
            nonlocal move
            if done >= total:
                stack.close()
                move = None
            elif move is not None:
                move(done, total)
            elif time.monotonic() - began > _QUIET_SECONDS:
                move = _show_bar(label, stack)
                move(done, total)

        yield report


def _show_bar(label: str, stack: ExitStack) -> Callable[[int, int], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5
    )
    task = stack.enter_context(bar).add_task(label)
    return lambda done, total: bar.update(task, completed=done, total=total)
