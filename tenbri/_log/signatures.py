"""Checking the signatures of a run of entries: all of them on every core, or just enough."""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from msgspec import Struct

from tenbri._format.entry import Entry, is_signed

_BEFORE_THREADS = 16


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
    """Checks signatures on the other cores while the caller parses.

    libsodium runs without the GIL. The caller takes a share whenever the helpers fall behind,
    which also keeps it from holding the GIL for long.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Record | None] = SimpleQueue()
        self._helpers: list[threading.Thread] = []
        self._forged: list[int] = []
        self._added = 0
        self._backlog = _BEFORE_THREADS

    def add(self, record: Record) -> None:
        self._jobs.put(record)
        self._added += 1
        if self._added == _BEFORE_THREADS:
            self._start_helpers()
        if self._jobs.qsize() > self._backlog:
            self._help()

    def first_forged(self) -> int | None:
        """Finish the checks, and return the lowest seq that failed."""
        while self._help():
            pass
        for _ in self._helpers:
            self._jobs.put(None)
        while self._helpers:
            self._helpers.pop().join()
        self._added = 0
        return min(self._forged, default=None)

    def _start_helpers(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with suppress(RuntimeError):  # no thread to be had: the caller does it all
            for _ in range(min(cores or 1, 8) - 1):
                helper = threading.Thread(target=self._work, name="tenbri-verify", daemon=True)
                helper.start()
                self._helpers.append(helper)

    def _help(self) -> bool:
        try:
            record = self._jobs.get_nowait()
        except Empty:
            return False
        assert record is not None
        self._check(record)
        return True

    def _work(self) -> None:
        while (record := self._jobs.get()) is not None:
            self._check(record)

    def _check(self, record: Record) -> None:
        signed = False
        try:
            signed = _is_signed(record)
        finally:  # a helper that dies must not leave an entry passed
            if not signed:
                self._forged.append(record.entry.seq)


def _is_signed(record: Record) -> bool:
    return is_signed(record.entry, record.line, record.public)
