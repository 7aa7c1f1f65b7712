"""Drawing calls for an audit, so that anyone can check the draw.

A call's rank is the SHA-256 of `SEED:STREAM:SEQ`, and the lowest ranks are drawn. That depends on
no random number generator, and a larger sample with the same seed contains the smaller one.
"""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from hashlib import sha256

from tenbri._handle import Handle
from tenbri._log.read.verifier import newest_checkpoint
from tenbri._views.rows import Call
from tenbri.errors import NoSessionKeyError, NotFoundError

from .checkpoints import seal


class Draw:
    """Keeps the `size` calls of lowest rank among those that pass through `count`."""

    def __init__(self, size: int, seed: str) -> None:
        self._size, self._seed = size, seed
        self._kept: list[tuple[int, Call]] = []
        self.population = 0

    def count(self, calls: Iterable[Call]) -> Iterator[Call]:
        for call in calls:
            self.population += 1
            text = f"{self._seed}:{call.stream}:{call.seq}"
            ranked = -int.from_bytes(sha256(text.encode()).digest(), "big"), call
            keep = heapq.heappush if len(self._kept) < self._size else heapq.heappushpop
            keep(self._kept, ranked)
            yield call

    def drawn(self) -> list[Call]:
        return sorted((call for _, call in self._kept), key=lambda call: call.seq)


def widest_checkpoint(handle: Handle) -> bytes:
    """Return a checkpoint of the whole stream if one can be had without adding an entry.

    Otherwise return the newest stored one.
    """
    stored = newest_checkpoint(handle.store)
    with closing(handle.view()) as view:
        view.check()
        is_behind = stored is None or stored[1] < view.size
    if is_behind and handle.writer is not None:
        with suppress(NoSessionKeyError):
            return seal(handle, may_certify=False)
    if stored is None:
        raise NotFoundError(
            "there is no checkpoint yet: run `tenbri checkpoint` where the stream's keys are"
        )
    return stored[0]
