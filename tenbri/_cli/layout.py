"""Rows laid out for the width of the terminal."""

import sys
from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tenbri._views.text import visible

from .output import COLOURS, quoted

Row = Mapping[str, object]

_FOLDED = ("target", "action", "stream")
_LEAST_FOLDED = 16
_SHARED = ("stream", "agent", "session", "subagent", "action", "rule", "model", "token")
_OUR_WORDS = ("time", "status", "duration")
_STYLES = {"seq": "dim", "time": "dim", "session": "dim", "action": "bold"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which says that a stream is broken


def print_page(page: Sequence[Row]) -> None:
    """If the columns do not fit, say once what the rows share; failing that, use paragraphs."""
    console = _Console(highlight=False, width=None if sys.stdout.isatty() else 1 << 12)
    names = [name for name in page[0] if any(row.get(name) is not None for row in page)]
    if _least_width(page, names) > console.width:
        shared = [n for n in names if n in _SHARED and all(row[n] == page[0][n] for row in page)]
        differing = [name for name in names if name not in shared]
        if len(page) == 1 or _least_width(page, differing) > console.width:
            for row in page:
                console.print(_paragraph(row, names), end="\n\n")
            return
        console.print(_paragraph(page[0], shared))
        names = differing
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold")
    for name in names:
        table.add_column(Text(visible(name.upper())), overflow="fold", no_wrap=name not in _FOLDED)
    for row in page:
        table.add_row(*(_cell(name, _text(row[name])) for name in names))
    console.print(table)


def _least_width(page: Sequence[Row], names: list[str]) -> int:
    total = len(names) - 1
    for name in names:
        width = max(len(name), *(cell_len(visible(_text(row[name]))) for row in page))
        total += min(width, _LEAST_FOLDED) if name in _FOLDED else width
    return total


def _paragraph(row: Row, names: list[str]) -> Text:
    return Text(" ").join(
        Text.assemble(
            (f"{visible(name)}=", "dim"), _cell(name, text if name in _OUR_WORDS else quoted(text))
        )
        for name in names
        if (text := _text(row[name]))
    )


def _cell(name: str, text: str) -> Text:
    style = COLOURS.get(text.partition(" ")[0]) if name == "status" else _STYLES.get(name)
    return Text(visible(text), style or "")


def _text(value: object) -> str:
    return "" if value is None else str(value)
