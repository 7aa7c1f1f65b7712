"""Work on a tool's input or output, kept off the event loop when that is large."""

from collections.abc import Callable
from typing import Any

LARGE = 1 << 17
"""About as many bytes as can be digested in the time that a hop to a thread takes."""
_ITEM = 128
_FEW = 64


async def off_loop_if_large[T](value: Any, work: Callable[[], T]) -> T:
    """Return `work()`, whose cost grows with the size of `value`."""
    return await off_loop(work) if _is_large(value) else work()


async def off_loop[T](work: Callable[[], T]) -> T:
    from anyio import to_thread  # sync programs and the CLI never need it

    return await to_thread.run_sync(work)


def detached(value: Any) -> Any:
    """Return a copy of a JSON value, however deep it is."""
    root = [value]
    stack: list[Any] = [root]
    while stack:
        parent = stack.pop()
        for key, item in parent.items() if isinstance(parent, dict) else enumerate(parent):
            if isinstance(item, (dict, list)):
                parent[key] = item.copy()
                stack.append(parent[key])
    return root[0]


def parts_of(value: Any) -> list[object] | None:
    """Return a list that is equal only for equal JSON, if `value` is a few long texts.

    Comparing those texts is many times cheaper than encoding them again.
    """
    values = [value]
    parts: list[object] = []
    for item in values:
        if not isinstance(item, (dict, list)):
            if not isinstance(item, (str, int, float, type(None))):
                return None
            parts.append((type(item), item))  # True == 1
        elif len(values) + len(item) > _FEW:
            return None
        else:
            parts.append((type(item), list(item) if isinstance(item, dict) else len(item)))
            values += item.values() if isinstance(item, dict) else item
    return parts if sum(len(item) for item in values if isinstance(item, str)) > LARGE else None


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
