"""Sharing the first reading of a long stream with a helper process.

This process hashes the lines, follows the chain and checks the signatures. The helper vouches
that each line is a well-formed entry, and files its row in a database of its own. The rows are
copied only if it has vouched for every line. On any doubt, the reading is done again without it,
so a helper that fails costs time and never changes a verdict.
"""

import os
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from tenbri._format.entry import parse_entry, skim_entry
from tenbri._format.keyring import Key
from tenbri._log.read.helper_processes import Helper, start_helpers
from tenbri._log.read.reader import Reader
from tenbri._log.read.signatures import Record
from tenbri._stores.disk import DiskStore

from . import database
from .loading import HelperError, RowLoader

_Lot = tuple[list[tuple[bytes, bytes, int, int]], dict[str, Key], bool]
"""Each line with its hash, batch and offset; their keys; whether they have been parsed in full."""


class HelpedLoader:
    """Stands in for a `RowLoader` on an empty index, in a transaction. The caller must close it."""

    def __init__(self, db: sqlite3.Connection, reader: Reader, folder: str) -> None:
        self._db, self._reader, self._folder = db, reader, folder
        self._helper: Helper[None] | None = None
        self._path = ""

    def add(self, chunk: list[Record], keys: Mapping[str, Key]) -> None:
        """While the helper is behind, the reader parses in full, and leaves it only the rows."""
        stored = [(each.line, each.digest, each.batch, each.offset) for each in chunk]
        signers = {name: keys[name] for name in {each.entry.signer for each in chunk}}
        keeps_up = self._helper is not None and self._helper.has_room(2)
        self._give((stored, signers, self._reader.parse is parse_entry))
        self._reader.parse = skim_entry if keeps_up else parse_entry

    def finish(self) -> None:
        if self._give(None).finish():
            raise HelperError
        database.copy_staged(self._db)

    def close(self) -> None:
        if self._helper is not None:
            self._helper.close()
        with suppress(OSError):
            os.unlink(self._path)

    def _give(self, lot: _Lot | None) -> Helper[None]:
        helper = self._helper or self._start()
        if not helper.wait_for_room():
            raise HelperError
        helper.give(None, lot)
        return helper

    def _start(self) -> Helper[None]:
        descriptor, self._path = tempfile.mkstemp(".rows", dir=self._folder)
        os.close(descriptor)
        database.attach_staged(self._db, self._path)
        if not (helpers := start_helpers(1, _Staging(self._reader.store.url, self._path))):
            raise HelperError
        self._helper = helpers[0]
        return self._helper


class _Staging:
    """The helper's job. A lot of None ends it, and so does a line that it cannot vouch for."""

    def __init__(self, url: str, path: str) -> None:
        self._url, self._path = url, path

    def __call__(self, lot: _Lot | None) -> bool:
        db, loader = self._opened
        if lot is None:
            db.commit()
        else:
            stored, keys, is_parsed = lot
            parse = skim_entry if is_parsed else parse_entry
            chunk = [
                Record(parse(line), line, digest, b"", batch, offset)
                for line, digest, batch, offset in stored
            ]
            loader.add(chunk, keys)
        return True

    @cached_property
    def _opened(self) -> tuple[sqlite3.Connection, RowLoader]:
        db = database.connect_staged(self._path)
        os.unlink(self._path)  # both processes have it open, and a crash now leaves nothing
        return db, RowLoader(db, DiskStore(self._url))
