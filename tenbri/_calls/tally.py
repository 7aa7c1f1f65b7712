"""How many calls ran unrecorded and have no note yet, kept where it outlives the process.

A job can begin and end within one outage, so its count cannot wait in memory for the store. Each
process holds a lock on a file whose *length* is its count, which takes no space on a full disk.
A file whose lock is free was left by a process that has ended, and the next writer takes it over.
"""

import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress

from tenbri import _files
from tenbri._locks import LockFile

from .faults import logger


class UnrecordedTally:
    """`folder()` is the stream's own. If it cannot be written, that is logged once."""

    def __init__(self, folder: Callable[[], str]) -> None:
        self._folder, self._guard = folder, threading.Lock()
        self._file: LockFile | None = None
        self._path, self._count, self._has_warned = "", 0, False

    def add(self, calls: int) -> None:
        """Change the count by `calls`, which may be negative."""
        with self._guard:
            self._count += calls
            try:
                self._store()
            except OSError as error:
                if not self._has_warned:
                    text = "tenbri: the count of unrecorded calls will end with this process: %s"
                    logger.warning(text, error)
                self._has_warned = True

    def take_over(self) -> int:
        """Add the counts that ended processes have left, and return their sum."""
        folder, taken = self._folder(), 0
        with suppress(OSError):
            for name in (name for name in os.listdir(folder) if "." not in name):
                path = os.path.join(folder, name)
                with suppress(OSError), closing(LockFile(path, os.O_RDWR)) as file:
                    if file.try_lock() and (stat := os.fstat(file.fd)).st_nlink:
                        self.add(stat.st_size)
                        taken += stat.st_size
                        os.unlink(path)
        return taken

    def leave(self) -> None:
        """Leave the count to the next writer, which may be in this process."""
        with self._guard:
            if self._file is not None:
                self._file.close()
            self._file, self._count = None, 0

    def _store(self) -> None:
        if self._count <= 0:
            file, self._file, self._count = self._file, None, 0
            if file is not None:
                with closing(file):
                    os.unlink(self._path)
            return
        if self._file is None:
            folder = self._folder()
            _files.make_directories(folder, 0o700, within=os.path.dirname(os.path.dirname(folder)))
            self._path = os.path.join(folder, os.urandom(8).hex())
            file = LockFile(self._path + ".new", mode=0o600)
            file.try_lock()
            os.rename(self._path + ".new", self._path)  # never seen unlocked
            self._file = file
        os.ftruncate(self._file.fd, self._count)
