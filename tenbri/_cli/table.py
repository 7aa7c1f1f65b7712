"""Printing rows as a table, a page at a time."""

from collections.abc import Iterable, Mapping
from itertools import batched

from .output import warn

_PAGE_ROWS = 500


def print_table(rows: Iterable[Mapping[str, object]], if_none: str) -> None:
    """Print `rows`, without the columns that are empty on a page."""
    from .layout import print_page  # rich is slow to import, and pipes never need it

    pages = 0
    for page in batched(rows, _PAGE_ROWS, strict=False):
        pages += 1
        print_page(page)
    if not pages:
        warn(if_none)
