"""Streams as other people get them: through another store, without keys, or rewritten."""

import os
import shutil
from pathlib import Path

import tenbri


class ProtocolOnly:
    """A directory that offers nothing but the `Store` protocol, so it is written as a bucket is."""

    durability = "replicated"

    def __init__(self, path):
        path.mkdir(exist_ok=True)
        disk = tenbri.DiskStore(path)
        self.url = f"test://{path}"
        self.read, self.create, self.replace = disk.read, disk.create, disk.replace
        self.list = disk.list


def keys_folder(log):
    return Path(os.environ["HOME"], ".config/tenbri/keys", log.id.replace(":", "-"))


def copy_of(log, name):
    """Return a copy of the stream as it is now, which this machine has no memory of."""
    log.flush()
    return Path(shutil.copytree(log.url, name))
