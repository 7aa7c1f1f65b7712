"""Locks between processes, which the kernel releases when their holder dies."""

from __future__ import annotations

import fcntl
import os
import weakref

# flock belongs to the open file, which fork() shares. A child that kept its copy would keep the
# lock of a dead parent alive.
_OPEN: weakref.WeakSet[LockFile] = weakref.WeakSet()


class LockFile:
    """An open file that can be locked. In a forked child it is closed: `fd` is -1."""

    fd = -1

    def __init__(self, path: str, flags: int = os.O_RDWR | os.O_CREAT, mode: int = 0o666) -> None:
        self.fd = os.open(path, flags, mode)
        _OPEN.add(self)

    def try_lock(self) -> bool:
        try:
            fcntl.flock(self.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        """Close the file, which releases the lock."""
        fd, self.fd = self.fd, -1
        if fd >= 0:
            os.close(fd)

    __del__ = close


def _close_inherited() -> None:
    for file in list(_OPEN):
        file.close()


os.register_at_fork(after_in_child=_close_inherited)
