"""What a chain remembers of earlier entries, at the cost that each of its users can afford."""

from collections.abc import Callable, Container
from typing import Protocol


class Seen(Protocol):
    def __contains__(self, item: str, /) -> bool: ...

    def add(self, item: str, /) -> None: ...


class Members(Seen, Protocol):
    def discard(self, item: str, /) -> None: ...


class Packed:
    """An exact set of equally long ASCII strings, at one byte more than their length each.

    A `set` of a million ids takes 110 MB; this takes 30. `earlier` finds members kept elsewhere.
    """

    def __init__(self, earlier: Callable[[str], bool] | None = None) -> None:
        self._earlier = earlier
        self._buckets = [""] * 256
        self._mask = 255
        self._room = 4096

    def __contains__(self, item: str) -> bool:
        if item in self._buckets[hash(item) & self._mask]:
            return True
        return self._earlier is not None and self._earlier(item)

    def add(self, item: str) -> None:
        self._buckets[hash(item) & self._mask] += item + " "
        self._room -= 1
        if not self._room:
            self._grow()

    def _grow(self) -> None:
        old, size = self._buckets, len(self._buckets) * 16
        self._buckets, self._mask, self._room = [""] * size, size - 1, size * 15
        while old:
            for item in old.pop().split():
                self._buckets[hash(item) & self._mask] += item + " "


class Assumed:
    """Remembers nothing and gives one answer, for entries that their writer has checked."""

    def __init__(self, answer: bool) -> None:
        self._answer = answer

    def __contains__(self, item: str) -> bool:
        return self._answer

    def add(self, item: str) -> None:
        pass


class Overlay:
    """Changes to a set that leave the set itself alone, until they are known to be stored."""

    def __init__(self, base: Container[str] | Seen) -> None:
        self._base = base
        self._changes: dict[str, bool] = {}

    def __contains__(self, item: str) -> bool:
        changed = self._changes.get(item)
        return item in self._base if changed is None else changed

    def add(self, item: str) -> None:
        self._changes[item] = True

    def discard(self, item: str) -> None:
        self._changes[item] = False
