"""A tool's input or output as canonical bytes, made off the event loop when it is large."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio.to_thread

import tenbri

T = TypeVar("T")

LARGE = 1 << 17
"""About as many bytes as can be digested in the time that a hop to a thread takes."""
_ITEM = 128


@dataclass(frozen=True, slots=True)
class Content:
    data: bytes
    fingerprint: bytes
    """Tells two inputs apart in memory. It has no key, so it is never stored."""

    @classmethod
    def of(cls, value: Any) -> Content:
        data = tenbri.canonical_json(value)
        return cls(data, hashlib.sha256(data).digest())


async def off_loop_if_large(value: Any, work: Callable[[], T]) -> T:
    """Return `work()`, whose cost grows with the size of `value`."""
    return await anyio.to_thread.run_sync(work) if _is_large(value) else work()


def _is_large(value: Any) -> bool:
    room, stack = LARGE, [value]
    while stack:
        item = stack.pop()
        if isinstance(item, (str, bytes)):
            room -= len(item)
        elif isinstance(item, (dict, list)):
            room -= _ITEM * len(item)
            if room >= 0:
                stack += [*item, *item.values()] if isinstance(item, dict) else item
        if room < 0:
            return True
    return False
