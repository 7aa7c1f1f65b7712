"""Locks between processes, which the kernel releases when their holder dies."""

import os
import struct
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from tenbri import _files

if _files.IS_POSIX:
    import fcntl

_POLL = 0.0005
_PATIENCE = 0.01
_TURN_LAPSES = 0.02
_TURN = struct.Struct("<dd")  # when the longest waiter began, and when it last looked

# flock belongs to the open file, which fork() shares. A child that kept its copy would keep the
# lock of a dead parent alive, so no fork may come between opening a file and listing it here.
_OPEN: weakref.WeakSet[LockFile] = weakref.WeakSet()
_OPENING = threading.RLock()


class LockFile:
    """An open file that can be locked. In a forked child it is closed: `fd` is -1."""

    fd = -1

    def __init__(self, path: str, flags: int = os.O_RDWR | os.O_CREAT, mode: int = 0o666) -> None:
        _files.check_can_write()
        self._pid = os.getpid()
        with _OPENING:
            if flags & os.O_CREAT:
                self.fd = _files.open_or_make(path, flags & ~os.O_CREAT, mode)
            else:
                self.fd = os.open(path, flags)
            _OPEN.add(self)

    def try_lock(self, *, shared: bool = False) -> bool:
        try:
            fcntl.flock(self.fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def wait(self, deadline: float) -> bool:
        """Take the lock in turn, and say whether that happened by `deadline` (monotonic).

        A blocking flock cannot time out, and mere polling favours whoever has just let go. So the
        longest waiter says so in the file, and the others stand back. That is only advice, and it
        lapses unless repeated: a waiter that dies or is stopped holds nobody up.
        """
        began = now = time.monotonic()
        while True:
            first, seen = _TURN.unpack(os.pread(self.fd, _TURN.size, 0).ljust(_TURN.size, b"\0"))
            is_next = not (first < began and abs(now - seen) < _TURN_LAPSES)
            if (is_next or now > deadline) and self.try_lock():
                if first == began:
                    self._ask_for_turn(0, 0)
                return True
            if now > deadline:
                return False
            if is_next and now - began > _PATIENCE:
                self._ask_for_turn(began, now)
            time.sleep(_POLL)
            now = time.monotonic()

    def close(self) -> None:
        """Release the lock and close the file."""
        if self.fd >= 0 and self._pid == os.getpid():
            # Closing is not enough while a child that is just starting still has its copy.
            with suppress(OSError):
                fcntl.flock(self.fd, fcntl.LOCK_UN)
        fd, self.fd = self.fd, -1
        if fd >= 0:
            os.close(fd)

    __del__ = close

    def _ask_for_turn(self, began: float, now: float) -> None:
        with suppress(OSError):
            os.pwrite(self.fd, _TURN.pack(began, now), 0)


def at_fork(**handlers: Callable[[], object]) -> None:
    """`os.register_at_fork`, on systems that can fork."""
    if _files.IS_POSIX:
        os.register_at_fork(**handlers)


def _close_inherited() -> None:
    _OPENING.release()
    for file in list(_OPEN):
        file.close()


at_fork(before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_close_inherited)
