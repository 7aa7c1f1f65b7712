"""Forged streams, each with the verdict that the format demands. `tests/interop` uses them too."""

from . import chain, files, members, revocations, spelling
from .case import collect, verdict

CASES = collect(spelling, members, chain, revocations, files)

__all__ = ["CASES", "verdict"]
