"""The streams and keys that releases wrote."""

import shutil
from pathlib import Path


def thaw(sample):
    """Copy the folder `sample` into the current one."""
    shutil.copytree(sample, ".", dirs_exist_ok=True)
    for path in Path().glob("keys/**/*"):  # git does not keep modes
        path.chmod(0o700 if path.is_dir() else 0o600)
