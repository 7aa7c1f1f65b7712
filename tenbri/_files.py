"""The few ways in which a file is read or made durable. Raises `OSError`."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tenbri.errors import StoreUnavailableError

_SMALL = 1 << 16
_NOT_OURS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EINVAL)


@contextmanager
def reporting(doing: str) -> Iterator[None]:
    """Turn an `OSError` into an error that says what was being done."""
    try:
        yield
    except OSError as error:
        raise unavailable(doing, error) from error


def unavailable(doing: str, error: OSError) -> StoreUnavailableError:
    return StoreUnavailableError(f"cannot {doing}: {error.strerror or error}")


def read(path: str, start: int, size: int) -> bytes | None:
    """Return up to `size` bytes from `start`, or None if there is no such file."""
    try:
        # Non-blocking, so that a pipe in a file's place cannot hang the reader.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        # Asking for megabytes allocates them, and most files are small.
        data = os.pread(fd, min(size, _SMALL), start)
        return os.pread(fd, size, start) if len(data) == _SMALL < size else data
    finally:
        os.close(fd)


def sync(fd: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)  # fsync there stops at the drive's cache
    else:
        os.fdatasync(fd)


def sync_path(path: str) -> None:
    """Make a file's content, or the names in a directory, durable."""
    fd = os.open(path, os.O_RDONLY)
    try:
        if sys.platform == "darwin":
            sync(fd)
        else:
            os.fsync(fd)
    finally:
        os.close(fd)


def sync_name(path: str) -> None:
    """Make durable the name of something found in place, whose maker may have died too soon."""
    try:
        sync_path(os.path.dirname(path))
    except OSError as error:
        if error.errno not in _NOT_OURS:  # closed to us or read-only, so no writer made it
            raise


def make_directories(path: str, mode: int = 0o777) -> None:
    """Create `path` and its missing parents durably, each with `mode`."""
    if os.path.isdir(path):
        sync_name(path)
        return
    parent = os.path.dirname(path)
    make_directories(parent, mode)
    with suppress(FileExistsError):
        os.mkdir(path, mode)
    sync_path(parent)


def create(path: str, data: bytes, mode: int = 0o666) -> bool:
    """Make `path` appear with all of `data`, durably. Return False if it exists."""
    with _scratch(path, data, mode) as scratch:
        try:
            os.link(scratch, path)
        except FileExistsError:
            return False
    try:
        sync_path(os.path.dirname(path))
    except OSError:
        with suppress(OSError):
            os.unlink(path)
        raise
    return True


def replace(path: str, data: bytes, mode: int = 0o666, *, durable: bool = True) -> None:
    """Put `data` in the place of `path` in one step."""
    with _scratch(path, data, mode, durable) as scratch:
        os.replace(scratch, path)
    if durable:
        sync_path(os.path.dirname(path))


def write_at(path: str, offset: int, data: bytes, *, cut: bool = False) -> None:
    """Durably write `data` at the end of a file, `offset`, after `cut`ting what lies beyond it.

    On failure the file is cut back, so that nobody builds on bytes that may not be on the disk.
    """
    fd = os.open(path, os.O_WRONLY)
    try:
        if cut:
            os.ftruncate(fd, offset)
        _write_all(fd, data, offset)
        sync(fd)
    except OSError:
        with suppress(OSError):
            os.ftruncate(fd, offset)
        raise
    finally:
        os.close(fd)


def append(path: str, data: bytes, mode: int) -> None:
    """Durably add `data` to a file that other processes may be adding to."""
    fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, mode)
    try:
        os.write(fd, data)
        sync(fd)
    finally:
        os.close(fd)
    sync_path(os.path.dirname(path))


def shred(path: str) -> None:
    """Overwrite a file with zeros, sync it, and delete it."""
    fd = os.open(path, os.O_WRONLY)
    try:
        _write_all(fd, bytes(os.fstat(fd).st_size), 0)
        sync(fd)
    finally:
        os.close(fd)
    os.unlink(path)
    sync_path(os.path.dirname(path))


@contextmanager
def _scratch(path: str, data: bytes, mode: int, durable: bool = True) -> Iterator[str]:
    folder, name = os.path.split(path)
    scratch = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.tmp")
    fd = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        try:
            _write_all(fd, data, 0)
            if durable:
                sync(fd)
        finally:
            os.close(fd)
        yield scratch
    finally:
        with suppress(OSError):
            os.unlink(scratch)


def _write_all(fd: int, data: bytes, offset: int) -> None:
    done = os.pwrite(fd, data, offset)
    while done < len(data):
        done += os.pwrite(fd, memoryview(data)[done:], offset + done)
