"""The floor: the last entry that this machine knows a stream to have held."""

import os
import re
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from tenbri import _files

from .places import names_of

_RECORD = re.compile(rb"(([0-9]{16}) (sha256:[0-9a-f]{64})) ([0-9a-f]{8})\n")
_LENGTH = 98


class Floor(NamedTuple):
    seq: int
    hash: str


class FloorFile:
    """The floor of one location, so that a backup kept elsewhere may lag.

    It is kept under each of the location's names, so that no other path leads round it.
    """

    def __init__(self, folder: str, url: str) -> None:
        self._copies = [_Copy(os.path.join(folder, "floor-" + name)) for name in {*names_of(url)}]

    def read(self) -> Floor | None:
        return max(filter(None, [copy.read() for copy in self._copies]), default=None)

    def write(self, floor: Floor) -> None:
        record = b"%016d %b" % (floor.seq, floor.hash.encode())
        line = b"%b %08x\n" % (record, crc32(record))
        for copy in self._copies:
            copy.write(line, floor)

    def close(self) -> None:
        for copy in self._copies:
            copy.close()


class _Copy:
    """One file. In a read-only keys directory there is none.

    It is overwritten in place and never synced: after a power cut it is merely lower, and a torn
    record fails its checksum.
    """

    _fd = -1

    def __init__(self, path: str) -> None:
        self._path = path
        self._written: tuple[bytes, Floor] | None = None

    def read(self) -> Floor | None:
        try:
            held = self._fd >= 0
            data = os.pread(self._fd, _LENGTH, 0) if held else _files.read(self._path, 0, _LENGTH)
        except OSError:
            return None
        if self._written is not None and data == self._written[0]:
            return self._written[1]
        match = _RECORD.fullmatch(data or b"")
        if match is None or crc32(match[1]) != int(match[4], 16):
            return None
        return Floor(int(match[2]), match[3].decode())

    def write(self, line: bytes, floor: Floor) -> None:
        self._written = line, floor
        with suppress(OSError):
            if self._fd < 0:
                self._fd = _files.open_or_make(self._path, os.O_RDWR, 0o600)
            os.pwrite(self._fd, line, 0)

    def close(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            os.close(fd)

    __del__ = close
