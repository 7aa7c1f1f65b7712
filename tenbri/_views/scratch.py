"""A throwaway database, for a reading that must remember more than memory should hold."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from tenbri.errors import StoreUnavailableError

if TYPE_CHECKING:
    import sqlite3


@contextmanager
def scratch_database(tables: str) -> Iterator[sqlite3.Connection]:
    """SQLite spills it to a private temporary file once it outgrows a few megabytes."""
    import sqlite3  # a process that only writes never needs it

    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.executescript(tables)
            yield db
    except sqlite3.OperationalError as error:
        raise StoreUnavailableError(f"cannot write a temporary file: {error}") from error
