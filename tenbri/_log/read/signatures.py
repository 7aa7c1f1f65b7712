"""Checking the signatures of a run of entries: all of them on every core, or just enough."""

import os
import threading
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from tenbri._format.ed25519 import Claim, all_signed
from tenbri._format.entry import Entry, claims, is_signed

if TYPE_CHECKING:
    from .helper_processes import Helper

_LOT_BYTES = 1 << 14
_ENTRIES_A_HELPER = 2000
_KEPT_LOTS = 2
"""At a chunk's end the caller checks these, in the time that the helpers take to finish theirs."""


class Record(Struct, gc=False):
    """An entry, the key that must have signed it, and where it is stored."""

    entry: Entry
    line: bytes
    digest: bytes
    public: bytes
    batch: int
    offset: int


def first_forged(records: list[Record]) -> int | None:
    """Return the seq of the first bad signature, checking as few as authenticate `records`.

    A hash covers everything before it, so the key entries and the last entry of each run by one
    signer vouch for the rest.
    """
    after = None
    for record in reversed(records):
        entry = record.entry
        if (entry.signer != after or entry.key is not None) and not _is_signed(record):
            return next(r.entry.seq for r in records if not _is_signed(r))
        after = entry.signer
    return None


class EverySignature:
    """Checks every signature of the records that it is given, on all cores.

    libsodium runs without the GIL, so threads share the checks well, but not while the caller is
    parsing: each would wait for the GIL after every signature. They work between chunks. In a long
    reading, helper processes take their place, and these do work beside the parser. They are used
    only `with_helpers`, and the caller must then close.
    """

    def __init__(self, *, with_helpers: bool = False) -> None:
        self._filling: list[Record] = []
        self._filled = 0
        self._lots: deque[list[Record]] = deque()
        self._helpers: list[Helper[list[Record]]] | None = None if with_helpers else []

    def expect(self, entries: int) -> None:
        """Start helpers if that many more entries will repay it."""
        if self._helpers is None and entries >= _ENTRIES_A_HELPER:
            from .helper_processes import start_helpers  # most readings are short

            count = min(cores() - 1, entries // _ENTRIES_A_HELPER)
            self._helpers = start_helpers(count, all_signed)

    def add(self, record: Record) -> None:
        self._filling.append(record)
        self._filled += len(record.line)
        if self._filled >= _LOT_BYTES:
            self._end_lot()

    def first_forged(self) -> int | None:
        """Finish the checks, and return the lowest seq that failed."""
        self._end_lot()
        doubted: list[list[Record]] = []
        if self._helpers:
            self._work(doubted)
            doubted += [lot for helper in self._helpers for lot in helper.finish()]
        else:
            self._work_in_threads(doubted)
        return min((r.entry.seq for lot in doubted for r in lot if not _is_signed(r)), default=None)

    def close(self) -> None:
        while self._helpers:
            self._helpers.pop().close()

    def _end_lot(self) -> None:
        self._lots.append(self._filling)
        self._filling, self._filled = [], 0
        self._hand_out()

    def _hand_out(self) -> None:
        for helper in self._helpers or ():
            while len(self._lots) > _KEPT_LOTS and helper.has_room():
                lot = self._lots.popleft()
                helper.give(lot, _claims(lot))

    def _work_in_threads(self, doubted: list[list[Record]]) -> None:
        threads = []
        with suppress(RuntimeError):  # no thread to be had: the caller does it all
            for _ in range(min(cores(), len(self._lots)) - 1):
                thread = threading.Thread(target=self._work, args=[doubted], daemon=True)
                thread.start()
                threads.append(thread)
        self._work(doubted)
        for thread in threads:
            thread.join()

    def _work(self, doubted: list[list[Record]]) -> None:
        while True:
            self._hand_out()
            try:
                lot = self._lots.pop()
            except IndexError:
                return
            signed = False
            try:
                signed = all_signed(_claims(lot))
            finally:  # a thread that dies must not leave an entry passed
                if not signed:
                    doubted.append(lot)


def cores() -> int:
    return min(os.process_cpu_count() or 1, 8)  # the parser cannot feed more


def _claims(records: list[Record]) -> list[Claim]:
    return [claim for r in records for claim in claims(r.entry, r.line, r.public)]


def _is_signed(record: Record) -> bool:
    return is_signed(record.entry, record.line, record.public)
