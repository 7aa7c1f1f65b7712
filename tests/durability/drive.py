"""A file layer beneath `tenbri._files` that fails on demand and knows what a power cut would leave.

It promises only what POSIX does: a file's bytes are durable once that file is synced, and a name
once its directory is.
"""

import os
import stat
from pathlib import Path

_STEPS = {"mkdir", "link", "replace", "rename", "unlink", "pwrite", "write", "ftruncate"}
SYNCS = {"fsync", "fdatasync"}


class Drive:
    """Stands in for the `os` module. Before each step that changes the disk it asks `fault`."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir()
        self.steps = []
        self.fault = lambda number, name: None
        self._synced = {}  # by inode: a file's bytes, or a directory's {name: (inode, is_folder)}
        self._held = []  # open, so that no inode's number is used twice
        self._paths = {}

    def __getattr__(self, name):
        real = getattr(os, name)
        if name not in _STEPS | SYNCS:
            return real

        def step(*args):
            self._step(name)
            return self._sync(*args) if name in SYNCS else real(*args)

        return step

    def open(self, path, flags, mode=0o777):
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._step("open")
        fd = os.open(path, flags, mode)
        self._paths[fd] = path
        if flags & os.O_CREAT:
            self._held.append(os.dup(fd))
        return fd

    def cut_power(self):
        """Leave under the root only what was synced."""
        inode = self.root.stat().st_ino
        self.root.rename(f"{self.root}-before-{os.urandom(4).hex()}")
        self._restore(self.root, inode, True)
        self.close_all()

    def close_all(self):
        while self._held:
            os.close(self._held.pop())

    def _step(self, name):
        self.steps.append(name)
        self.fault(len(self.steps) - 1, name)

    def _sync(self, fd):
        about = os.fstat(fd)
        if stat.S_ISDIR(about.st_mode):
            names = {it.name: (it.stat().st_ino, it.is_dir()) for it in os.scandir(fd)}
            self._synced[about.st_ino] = names
        else:
            self._synced[about.st_ino] = Path(self._paths[fd]).read_bytes()

    def _restore(self, path, inode, is_folder):
        if is_folder:
            path.mkdir(0o700)
            for name, child in self._synced.get(inode, {}).items():
                self._restore(path / name, *child)
        else:
            path.touch(0o600)
            path.write_bytes(self._synced.get(inode, b""))
