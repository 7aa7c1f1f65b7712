"""Getting batches out of a store: in bounded pieces, and many at once where requests are slow."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from tenbri._format import names
from tenbri._stores.protocol import Store

T = TypeVar("T")
R = TypeVar("R")

PIECE_BYTES = 1 << 21
WINDOW = 32


def prefetch(fetch: Callable[[T], R], items: Iterable[T]) -> Generator[R]:
    """Give `fetch(item)` for each item in order, with up to `WINDOW` under way."""
    from concurrent.futures import ThreadPoolExecutor  # local streams never need it

    pool = ThreadPoolExecutor(WINDOW, "tenbri-fetch")
    ahead: deque[Future[R]] = deque()
    try:
        for item in items:
            try:
                ahead.append(pool.submit(fetch, item))
            except RuntimeError:  # the interpreter is exiting, and starts no more threads
                ahead.append(Future())
                ahead[-1].set_result(fetch(item))
            if len(ahead) >= WINDOW:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class ListedBatches:
    """The first piece of each batch after entry `seq`, fetched ahead of the reader."""

    def __init__(self, store: Store, seq: int) -> None:
        listed = store.list(names.BATCHES, names.batch(seq))
        self._pieces = prefetch(
            lambda name: (name, store.read(name, 0, PIECE_BYTES)), filter(names.number, listed)
        )

    def first_piece(self, wanted: str) -> bytes | None:
        for name, piece in self._pieces:
            if name >= wanted:
                return piece if name == wanted else None
        return None
