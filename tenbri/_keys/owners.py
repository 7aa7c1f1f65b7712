"""Which process on this machine owns an open intent, and whether that process still lives.

A writing process holds a lock on a file that lists its intents. The kernel drops the lock when
the process dies, however it dies, so a free lock is proof; a process id would not be, across
containers and reboots.
"""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress

from tenbri import _files
from tenbri._locks import LockFile, at_fork

from .directory import PRIVATE_FILE, PRIVATE_FOLDER

_TRIM_AFTER = 4096

# One for each stream, for the life of the process: closing a handle does not abandon its intents.
_OWNERS: dict[str, Owner] = {}
at_fork(after_in_child=_OWNERS.clear)


class Owner:
    """This process's claims. Without a writable keys directory it makes none."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "owners")
        self._guard = threading.Lock()
        self._file: LockFile | None = None
        self._path = ""
        self._claims: list[str] = []
        self._trim_at = _TRIM_AFTER
        self._reach = 0
        """Each claim is at or below this seq. A handle that has read less cannot judge them."""

    @classmethod
    def of(cls, folder: str) -> Owner:
        return _OWNERS.get(folder) or _OWNERS.setdefault(folder, cls(folder))

    def claim(self, ids: list[str], still_open: Collection[str], seq: int, adding: int) -> None:
        """Claim intents that are among the `adding` entries about to follow entry `seq`."""
        with self._guard, suppress(OSError):
            if self._file is None or (len(self._claims) > self._trim_at and seq >= self._reach):
                self._rewrite(still_open)
            self._reach = max(self._reach, seq + adding)
            assert self._file is not None
            os.write(self._file.fd, " ".join(["", *ids]).encode())
            self._claims += ids

    def release(self, still_open: Collection[str], seq: int) -> None:
        """Give the file up if no claim on it is open after entry `seq`."""
        with self._guard:
            if seq >= self._reach and not any(claim in still_open for claim in self._claims):
                self._drop()
                self._claims = []

    def _rewrite(self, still_open: Collection[str]) -> None:
        with suppress(FileExistsError):
            _files.make_inner_directory(self._folder, PRIVATE_FOLDER)
        claims = [claim for claim in self._claims if claim in still_open]
        path = os.path.join(self._folder, os.urandom(8).hex())
        file = LockFile(path + ".new", os.O_RDWR | os.O_CREAT | os.O_APPEND, PRIVATE_FILE)
        try:
            file.try_lock()
            os.write(file.fd, " ".join(claims).encode())
            os.rename(path + ".new", path)  # never seen unlocked
        except OSError:
            os.unlink(path + ".new")
            raise
        self._drop()
        self._file, self._path = file, path
        self._claims, self._trim_at = claims, _TRIM_AFTER + 2 * len(claims)

    def _drop(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.unlink(self._path)
            self._file.close()
            self._file = None


@contextmanager
def survey(folder: str) -> Iterator[tuple[set[str], set[str]]]:
    """Give the intents of live and of dead owners. Forget the dead if the block succeeds."""
    folder = os.path.join(folder, "owners")
    alive: set[str] = set()
    dead: set[str] = set()
    graves = []
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        path = os.path.join(folder, name)
        if "." in name:
            continue
        with suppress(OSError), closing(LockFile(path, os.O_RDONLY)) as file:
            gone = file.try_lock(shared=True)  # or another surveyor would look like its owner
            stat = os.fstat(file.fd)
            # A live owner unlinks a file before it lets go of it.
            if stat.st_nlink:
                ids = os.pread(file.fd, stat.st_size, 0).decode("ascii", "replace").split()
                (dead if gone else alive).update(ids)
                graves += [path] * gone
    yield alive, dead - alive
    for path in graves:
        with suppress(OSError):
            os.unlink(path)
