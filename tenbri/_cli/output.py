"""Writing to a terminal or a pipe. Whatever a stream holds goes out as text, never as controls."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import click

from tenbri._views.text import json_line, visible

GOOD, BROKEN, USAGE, UNPINNED = range(4)

COLOURS = {"ok": "green", "error": "red", "refused": "yellow", "unknown": "magenta", "open": "cyan"}

_QUIET_SECONDS = 0.4


def say(text: str, colour: str | None = None) -> None:
    """Print one line."""
    click.secho(visible(text), fg=colour)


def warn(text: str) -> None:
    click.echo(f"tenbri: {visible(text)}", err=True)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def quoted(text: str) -> str:
    """Put in quotes recorded text that could pass for the words around it."""
    return json.dumps(text, ensure_ascii=False) if re.search(r'[\s="]', text) else text


def short_time(ts: str) -> str:
    return f"{ts[:10]} {ts[11:19]}Z"


def print_json(values: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(map(json_line, values))
    sys.stdout.buffer.flush()


def wants_table(output: str | None) -> bool:
    return output == "table" if output else sys.stdout.isatty()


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
