"""Which release of Claude Code a program is."""

import functools
import os
import re
import subprocess
from collections.abc import Mapping

Version = tuple[int, ...]


def parse_version(text: object) -> Version | None:
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", str(text))
    return tuple(map(int, found.groups())) if found else None


def spelt(version: Version) -> str:
    return ".".join(map(str, version))


def ask_version(path: str, env: Mapping[str, str]) -> str | None:
    """Return what the CLI at `path` says of itself, or None if it cannot be run."""
    try:
        changed = os.stat(path).st_mtime_ns if os.sep in path else 0
        return _ask(path, changed, tuple(env.items()))
    except OSError, subprocess.TimeoutExpired:
        return None


@functools.lru_cache(maxsize=16)
def _ask(path: str, _changed: int, env: tuple[tuple[str, str], ...]) -> str:
    done = subprocess.run(
        [path, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, **dict(env)},
        timeout=10,
    )
    return done.stdout.decode(errors="replace")
