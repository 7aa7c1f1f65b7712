"""The few ways in which a file is read or made durable. Raises `OSError`.

Reading works on any system. Writing needs POSIX.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tenbri.errors import InvalidRequestError, StoreUnavailableError

IS_POSIX = hasattr(os, "pwrite")

_SMALL = 1 << 16
# Non-blocking, so that a pipe in a file's place cannot hang the reader.
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_NO_FULL_SYNC = (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL)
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


def check_can_write() -> None:
    if not IS_POSIX:
        raise InvalidRequestError(
            "writing a stream needs a POSIX system, such as Linux, macOS or WSL. "
            "On Windows, Tenbri can only read and verify",
            reason="unsupported_system",
        )


def read(path: str, start: int, size: int) -> bytes | None:
    """Return up to `size` bytes from `start`, or None if there is no such file."""
    try:
        fd = os.open(path, _READING)
    except FileNotFoundError, NotADirectoryError:
        return None
    try:
        # Asking for megabytes allocates them, and most files are small.
        data = _read_at(fd, min(size, _SMALL), start)
        if len(data) == _SMALL < size:
            return _read_at(fd, min(size, max(os.fstat(fd).st_size - start, _SMALL)), start)
        return data
    finally:
        os.close(fd)


def _seek_and_read(fd: int, size: int, start: int) -> bytes:
    os.lseek(fd, start, os.SEEK_SET)
    return os.read(fd, size)


_read_at = os.pread if IS_POSIX else _seek_and_read


def open_or_make(path: str, flags: int, mode: int) -> int:
    """Open a file, making it if it is absent."""
    try:
        return os.open(path, flags)
    except FileNotFoundError:
        try:
            return _make(path, flags, mode)
        except FileExistsError:
            return os.open(path, flags)


def sync(fd: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)  # fsync there stops at the drive's cache
        except OSError as error:
            if error.errno not in _NO_FULL_SYNC:  # after a real failure, fsync could claim success
                raise
            os.fsync(fd)  # all that SMB, WebDAV and some external drives offer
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


def make_directories(path: str, mode: int = 0o777, *, within: str | None = None) -> None:
    """Create `path` and its missing parents durably, each with `mode`.

    Those below `within`, a stream or a keys directory, are made by `make_inner_directory`.
    """
    if os.path.isdir(path):
        sync_name(path)
        return
    check_can_write()
    parent = os.path.dirname(path)
    make_directories(parent, mode, within=within)
    with suppress(FileExistsError):
        is_inner = within is not None and path.startswith(os.path.join(within, ""))
        (make_inner_directory if is_inner else os.mkdir)(path, mode)
    sync_path(parent)


def hide_from_git(folder: str) -> None:
    """Have git ignore all of `folder`, so that `git add` and `git clean -fd` both leave it."""
    with suppress(OSError):
        create(os.path.join(folder, ".gitignore"), b"*\n")


def make_inner_directory(path: str, mode: int) -> None:
    """Create a directory inside a stream or a keys directory, for the owner of its parent."""
    os.mkdir(path, mode)
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    _hand_over(fd, path)
    os.close(fd)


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


def append_line(path: str, line: bytes, mode: int) -> None:
    """Durably add `line` to a file that other processes may be adding to."""
    fd = open_or_make(path, os.O_RDWR | os.O_APPEND, mode)
    try:
        size = os.fstat(fd).st_size
        is_cut_short = size > 0 and os.pread(fd, 1, size - 1) != b"\n"
        os.write(fd, b"\n" * is_cut_short + line + b"\n")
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
    fd = _make(scratch, os.O_WRONLY, mode)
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


def intended_name(name: str) -> str:
    """Return the name that a scratch file was to get. Any other name is returned as it is."""
    is_scratch = name.startswith(".") and name.endswith(".tmp") and name.count(".") > 2
    return name[1:].rsplit(".", 2)[0] if is_scratch else name


def _make(path: str, flags: int, mode: int) -> int:
    check_can_write()
    fd = os.open(path, flags | os.O_CREAT | os.O_EXCL, mode)
    _hand_over(fd, path)
    return fd


def _hand_over(fd: int, path: str) -> None:
    """Give what root has just made to the owner of its folder, who could not use it otherwise."""
    if os.geteuid() == 0:
        with suppress(OSError):  # root may lack the right, as on NFS
            folder = os.stat(os.path.dirname(path))
            if folder.st_uid != 0:
                os.fchown(fd, folder.st_uid, folder.st_gid)


def _write_all(fd: int, data: bytes, offset: int) -> None:
    done = os.pwrite(fd, data, offset)
    while done < len(data):
        done += os.pwrite(fd, memoryview(data)[done:], offset + done)
