"""Bringing a stream's index up to date, with a progress bar if that takes long."""

import sys

from tenbri._stream import Tenbri, view_of
from tenbri._views.view import View

from .output import progress_bar


def open_view(log: Tenbri) -> View:
    """Return the entries that verify. The caller closes it."""
    with progress_bar("Indexing") as progress:
        return view_of(log, progress)


def index_first(log: Tenbri) -> None:
    """On a terminal, index now, because the method that is called next shows no progress."""
    if sys.stderr.isatty():
        open_view(log).close()
