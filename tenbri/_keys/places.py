"""Where a local stream really is, whatever path leads to it.

A path does not identify a directory. A symlink or a second mount gives one directory two paths,
and containers mount different volumes at one path. So this machine also remembers each stream by
its *place*: a file system, and the path within it. An inode number would not do, as a new directory
often gets the number of one that was just deleted.
"""

import os
import re
import sys
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from tenbri import _files

_MOUNTS = "/proc/self/mountinfo"
_VISIT = re.compile(rb"^([0-9a-f]{16}) ([0-9a-f]{16}) ([0-9a-f]{16}) (sha256:[0-9a-f]{64})$", re.M)
_MAX_BYTES = 1 << 26


class PlaceNames(NamedTuple):
    """Short hashes of the three names of a location. For a bucket they are all the same."""

    given: str
    resolved: str
    """Without symlinks."""
    place: str


def names_of(url: str) -> PlaceNames:
    resolved = place = url
    if os.path.isabs(url):
        resolved = place = os.path.realpath(url)
        if sys.platform == "linux":
            with suppress(OSError):
                place = _place(resolved)
    return PlaceNames(
        *(sha256(os.fsencode(name)).hexdigest()[:16] for name in (url, resolved, place))
    )


def read_visits(path: str) -> list[tuple[PlaceNames, str]]:
    """Return each location and the pin of the stream written there, the latest first."""
    with _files.reporting(f"read {path}"):
        data = _files.read(path, 0, _MAX_BYTES) or b""
    lines = [[word.decode() for word in line] for line in _VISIT.findall(data)]
    return [(PlaceNames(*names), pin) for *names, pin in reversed(lines)]


def expected_pin(
    here: PlaceNames, named: str | None, visits: list[tuple[PlaceNames, str]]
) -> str | None:
    """Return the pin of the stream that belongs `here`. `named` was last written by this path."""
    before = next((names for names, _ in visits if names.given == here.given), None)
    if named and here.resolved != (before.resolved if before else here.given):
        return named  # anyone can point a symlink elsewhere, so that excuses no other stream
    by_place = [(names, pin) for names, pin in visits if names.place == here.place]
    candidates = [
        # Some file systems go by their device's number, which is not unique across hosts.
        *(pin for names, pin in by_place if names.resolved == here.resolved),
        *(pin for _, pin in by_place),
        # On an unknown volume the path decides: the right volume may have failed to mount.
        named,
        *(pin for names, pin in visits if names.resolved == here.resolved),
    ]
    return next(filter(None, candidates), None)


def _place(path: str) -> str:
    """Name the file system that `path` is on, and the path within it."""
    point = root = source = ""
    with open(_MOUNTS, "rb") as mounts:  # proc_pid_mountinfo(5); a later line covers an earlier
        for line in mounts:
            fields = line.split(b" ")
            at = os.path.join(_unescape(fields[4]), "")
            if f"{path}/".startswith(at) and len(at) >= len(point):
                point, root, source = at, _unescape(fields[3]), _unescape(fields[-2])
    volume = os.statvfs(point).f_fsid or f"{source} {os.stat(point).st_dev}"
    return f"{volume} {os.path.normpath(os.path.join(root, path[len(point) :]))}"


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field))
