"""The index's SQLite file: where it is, and its tables. It is a cache, and safe to delete."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from glob import glob
from hashlib import sha256

from .folder import index_folder

LAYOUT = 3

INTENT, APPROVAL, OUTCOME, RECONCILE, OTHER = range(5)
DOUBTED = ""
"""In the column `approver`: the entry is, or cites, an approval that does not count."""
BUILT_IN, CONTEXT, ARGUMENT, RECONCILED = range(4)
"""Where a fact is from. A late outcome does not replace what a reconcile said."""
NULL = float("nan")
"""SQLite stores a NaN as NULL, and Python binds a float several times faster than None."""

_PAGE_BYTES = 16384
_MAX_VALUES = 999  # the least that any SQLite allows in a statement
_WIDTHS = {"entries": 21, "inputs": 2, "facts": 5, "labels": 1}
_BUSY_SECONDS = 600  # another process may be building it
_TABLES = """
CREATE TABLE IF NOT EXISTS entries (
    seq INTEGER PRIMARY KEY, batch INT, start INT, length INT, hash BLOB,
    id TEXT, kind INT, call INT, cites INT, signer INT, ts TEXT, action TEXT, target TEXT,
    principal TEXT, subject TEXT, rule TEXT, approver TEXT, status TEXT, session TEXT, trace TEXT,
    duration INT
);
CREATE TABLE IF NOT EXISTS inputs (seq INT, pin TEXT);
CREATE TABLE IF NOT EXISTS facts (
    seq INT, name TEXT, source INT, text TEXT, number REAL, PRIMARY KEY (seq, name, source)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS labels (label TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS gaps (seq INTEGER PRIMARY KEY, calls INT);
CREATE TABLE IF NOT EXISTS batches (batch INTEGER PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS nodes (level INT, number INT, hash BLOB, PRIMARY KEY (level, number));
CREATE TABLE IF NOT EXISTS state (only INTEGER PRIMARY KEY, saved BLOB);
"""
_SEARCHED = (
    "id call cites ts action target principal subject rule approver status session trace duration"
)
_INDEXES = {
    **{name: f"entries ({name}) WHERE {name} IS NOT NULL" for name in _SEARCHED.split()},
    "hash": f"entries (hash) WHERE kind = {APPROVAL}",
    "signer": f"entries (signer) WHERE kind = {OTHER}",
    "pin": "inputs (pin, seq)",
    "text": "facts (name, text)",
    "number": "facts (name, number)",
}


def cache_path(url: str) -> str:
    name = sha256(os.fsencode(url)).hexdigest()[:32]
    return os.path.join(index_folder(), f"index{LAYOUT}-{name}.sqlite")


def connect(path: str | None) -> sqlite3.Connection:
    """Open the file at `path`, or without one a temporary database."""
    if path is not None:
        # Targets are in it, so it is as private as the keys.
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        if not os.path.exists(path):  # closing any descriptor of it drops SQLite's locks
            os.close(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600))
    db = sqlite3.connect(
        path or "", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        db.executescript(
            f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL;"
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA threads = 2;" + _TABLES
        )
    except sqlite3.Error:
        db.close()
        raise
    return db


def connect_staged(path: str) -> sqlite3.Connection:
    """Open an empty file for rows that are to be copied into an index, and begin a transaction."""
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript(
        f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
        f"BEGIN; {_TABLES}"
    )
    return db


def attach_staged(db: sqlite3.Connection, path: str) -> None:
    db.execute("ATTACH ? AS staged", [os.fsencode(path)])


def copy_staged(db: sqlite3.Connection) -> None:
    """Fill an empty index. Between tables that are alike, SQLite copies without decoding."""
    for table in (*_WIDTHS, "gaps"):
        db.execute(f"INSERT INTO main.{table} SELECT * FROM staged.{table}")


def detach_staged(db: sqlite3.Connection) -> None:
    db.execute("DETACH staged")


def discard(path: str) -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            os.unlink(path + suffix)


def discard_indexes(url: str, pin: str) -> None:
    """Delete each index of the stream, whatever path it was read by. A copy's is deleted too."""
    folder = index_folder()
    ending = cache_path(url).rpartition("-")[2]
    for name in glob("index*.sqlite", root_dir=folder):
        path = os.path.join(folder, name)
        if name.endswith(ending) or pin.encode() in _saved_state(path):
            discard(path)


def _saved_state(path: str) -> bytes:
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as db:
        for (saved,) in db.execute("SELECT CAST(saved AS BLOB) FROM state"):
            return bytes(saved or b"")
    return b""


def empty(db: sqlite3.Connection) -> None:
    """Remove every row, and the indexes: loading is faster without them."""
    for name in _INDEXES:
        db.execute(f"DROP INDEX IF EXISTS by_{name}")
    for table in ("entries", "inputs", "facts", "labels", "gaps", "batches", "nodes", "state"):
        db.execute(f"DELETE FROM {table}")


def cut_back(db: sqlite3.Connection, size: int) -> None:
    """Remove the rows of the entries past `size`."""
    for table in ("entries", "inputs", "facts", "gaps"):
        db.execute(f"DELETE FROM {table} WHERE seq > ?", [size])
    db.execute("DELETE FROM batches WHERE batch > ?", [size])
    db.execute("DELETE FROM nodes")


def insert(db: sqlite3.Connection, table: str, values: Sequence[object]) -> None:
    """`values` are those of one row after another. Many rows share a statement, for speed."""
    width = _WIDTHS[table]
    step = _MAX_VALUES // width * width
    whole = len(values) // step * step
    for start in range(0, whole, step):
        db.execute(_insertion(table, step // width), values[start : start + step])
    rest = (values[start : start + width] for start in range(whole, len(values), width))
    db.executemany(_insertion(table, 1), rest)


@cache
def _insertion(table: str, rows: int) -> str:
    row = f"({','.join('?' * _WIDTHS[table])})"
    return f"REPLACE INTO {table} VALUES {','.join([row] * rows)}"


def need_index(db: sqlite3.Connection, name: str) -> None:
    """Make an index when a query first uses it: most are never asked for, and each costs time."""
    is_loading = db.in_transaction
    try:
        db.execute(f"CREATE INDEX IF NOT EXISTS by_{name} ON {_INDEXES[name]}")
    except sqlite3.OperationalError:  # with a full cache, a query is only slower
        if is_loading:
            raise


def searchable(text: str) -> str:
    """SQLite's patterns stop at a NUL, so rows and filters have a private-use character for it."""
    return text.replace("\0", "\U0010fffd")
