"""What Tenbri needs of a store."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable


@runtime_checkable
class Store(Protocol):
    """Named objects with atomic conditional writes. Methods are called from several threads.

    A write is durable, and seen by every reader, when it returns. Raise `StoreRefusedError` if a
    request certainly had no effect, and `StoreUnavailableError` if a write may yet be applied.
    """

    @property
    def url(self) -> str:
        """Names the stream's location in messages, pins and the cache. Holds no secret."""

    @property
    def durability(self) -> str:
        """What intents claim: `local` or `replicated`."""

    def read(self, name: str, start: int, size: int) -> bytes | None:
        """Return `size` bytes from `start`, fewer only at the end, or None if it is absent."""

    def create(self, name: str, data: bytes) -> bool:
        """Store `data` if `name` is free. Return False, changing nothing, if it is taken."""

    def replace(self, name: str, old: bytes, new: bytes) -> bool:
        """Store `new` if the object holds `old`. Return False, changing nothing, if not."""

    def list(self, folder: str, after: str = "") -> Iterable[str]:
        """Give, in order, the names above `after` that begin with `folder`: "" or "batches/", say.

        Names that begin with a dot may be left out.
        """
