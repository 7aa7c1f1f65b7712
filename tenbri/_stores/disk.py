"""A stream in a local directory."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from stat import S_ISGID

from tenbri import _files
from tenbri._locks import LockFile
from tenbri.errors import DeadlineExceededError, StreamBrokenError

_CLOCK_TICK_NS = 50_000_000  # file times come from a coarse clock


class DiskStore:
    """A `Store` that can also append to an object, under a lock that all its writers take."""

    durability = "local"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.url = os.path.abspath(path)
        self._root = os.path.join(self.url, "")
        self._durable_folders: set[str] = set()

    def read(self, name: str, start: int, size: int) -> bytes | None:
        try:
            return _files.read(self._root + name, start, size)
        except OSError as error:
            raise _files.unavailable(f"read {self._root}{name}", error) from error

    def create(self, name: str, data: bytes) -> bool:
        path = self._root + name
        folder = os.path.dirname(path)
        with _files.reporting(f"write {path}"):
            if folder not in self._durable_folders or not os.path.isdir(folder):
                _files.make_directories(folder, within=self.url)
                self._durable_folders.add(folder)
            return _files.create(path, data)

    def replace(self, name: str, old: bytes, new: bytes) -> bool:
        path = self._root + name
        with closing(self.lock(time.monotonic() + 10, ".swap")), _files.reporting(f"write {path}"):
            if self.read(name, 0, len(old) + 1) != old:
                return False
            _files.replace(path, new)
            return True

    def list(self, folder: str, after: str = "") -> Iterator[str]:
        for name in self._children(folder):
            if name.endswith("/"):
                yield from self.list(name, after)
            elif name > after:
                yield name

    def folders(self) -> Iterator[DiskStore]:
        """Give a store for each directory in this one."""
        return (DiskStore(self._root + name) for name in self._children("") if name.endswith("/"))

    def stamp(self, name: str, read_at: int) -> str:
        """Return a text that changes whenever the object does.

        It is empty if the object may have changed since it was read, at `read_at` (`time_ns`).
        """
        try:
            stat = os.stat(self._root + name)
        except OSError:
            return ""
        # On Windows, `st_ctime` is when the file was created.
        if stat.st_ctime_ns > read_at - _CLOCK_TICK_NS or not _files.IS_POSIX:
            return ""
        return f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}"

    def append(self, name: str, offset: int, data: bytes, *, cut: bool) -> None:
        try:
            _files.write_at(self._root + name, offset, data, cut=cut)
        except OSError as error:
            raise _files.unavailable(f"write {self._root}{name}", error) from error

    def sync(self, name: str) -> None:
        """Make durable an object that a process may have died before syncing."""
        with _files.reporting(f"sync {self._root}{name}"):
            _files.sync_path(self._root + name)
            _files.sync_path(os.path.dirname(self._root + name))

    def make(self) -> None:
        """Create the directory. While it is empty, close it to other users and hide it from git."""
        with _files.reporting(f"create {self.url}"):
            _files.make_directories(self.url)
            if next(self._children(""), None) is None:
                # A mode that shuts out the world already was chosen, perhaps to admit a group.
                if (mode := os.stat(self.url).st_mode) & 0o007:
                    with suppress(OSError):  # it is another user's, or its mount has no modes
                        os.chmod(self.url, mode & (0o7770 if mode & S_ISGID else 0o7700))
                _files.hide_from_git(self.url)

    def set_aside(self, names: tuple[str, ...], folder: str) -> None:
        """Move those of `names` that exist into the scratch `folder`."""
        with _files.reporting(f"move the old stream to {self._root}{folder}"):
            for name in names:
                if os.path.lexists(self._root + name):
                    _files.make_directories(self._root + folder, within=self.url)
                    os.rename(self._root + name, os.path.join(self._root + folder, name))
            _files.sync_path(self.url)

    def check_removable(self) -> None:
        """Whoever can store the note of a pruning can delete here too."""

    def remove(self, names: Iterable[str]) -> None:
        folders = set()
        for name in names:
            with _files.reporting(f"delete {self._root}{name}"), suppress(FileNotFoundError):
                os.unlink(self._root + name)
                folders.add(os.path.dirname(self._root + name))
        for folder in folders:
            with _files.reporting(f"sync {folder}"):
                _files.sync_path(folder)

    def remove_range(self, folder: str, is_doomed: Callable[[str], bool], last: str) -> None:
        found = ((file, folder + _files.intended_name(file)) for file in self._files_in(folder))
        self.remove(folder + file for file, name in found if name <= last and is_doomed(name))

    def remove_remains(self, name: str) -> None:
        left = (file for file in self._files_in("") if _files.intended_name(file) == name)
        self.remove(file for file in left if file != name)

    def _files_in(self, folder: str) -> Iterator[str]:
        """Give the files in no order, with those that a crash left half written."""
        listing = _files.reporting(f"list {self._root}{folder}")
        with listing, suppress(FileNotFoundError), os.scandir(self._root + folder) as found:
            yield from (item.name for item in found if not item.is_dir())

    def lock(self, deadline: float, name: str = ".lock") -> LockFile:
        """Take the writers' lock by `deadline` (monotonic). Closing the result releases it."""
        try:
            file = LockFile(self._root + name)
            if not file.wait(deadline):
                file.close()
                raise DeadlineExceededError(
                    f"timed out waiting for the lock {self._root}{name}: "
                    "another process holds it, and may be stopped"
                )
        except FileNotFoundError:
            raise StreamBrokenError("the directory is gone", reason="truncated", seq=1) from None
        except OSError as error:
            raise _files.unavailable(f"lock {self._root}{name}", error) from error
        return file

    def _children(self, folder: str) -> Iterator[str]:
        with _files.reporting(f"list {self._root}{folder}"):
            try:
                with os.scandir(self._root + folder) as found:
                    names = [item.name + "/" * item.is_dir() for item in found]
            except FileNotFoundError:
                names = []
        return (folder + name for name in sorted(names) if name[0] != "." and name != "lost+found/")
