"""How writers that share a bucket take turns. Time here is counted in round trips.

A writer that loses a put reads the winning batch and tries the next name, in one round trip. Each
loser thus stays the same time behind the stream's end, and they win in the order in which they
came. A winner that knows of rivals rests, which sends it to the back of that queue.

A writer that is never idle never loses, and so cannot know of rivals. It looks now and then at the
object `.waiting`, in which a rival leaves the seq that it could not get. All of this is only
advice: the conditional put alone keeps the stream whole.
"""

import math
import time
from concurrent.futures import Future
from functools import partial

from tenbri._format import names
from tenbri._log.read.fetch import PIECE_BYTES
from tenbri._stores.prefetch import in_background
from tenbri._stores.protocol import Store

WAITING = ".waiting"

_REST_TRIPS = 3
_STALE_TRIPS = 5
"""A writer that has read nothing for so long catches up faster by a listing than batch by batch."""
_RELIST_LOSSES = 16
_POLITE_SECONDS = 3.0
_LOOK_SECONDS = 0.25


class Turns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._trip = 0.0
        self._losses = 0
        self._won_at = self._read_at = self._rival_at = self._asked_at = -math.inf
        self._was_overtaken = False
        """Others wrote during this writer's last idle time, so they probably do in the next."""
        self._look_at = math.inf
        self._looking: Future[None] | None = None
        self._heeded = 0
        """A rival that asked at or below this seq has had its turn."""

    @property
    def rest_until(self) -> float:
        """When (monotonic) this writer may next put a batch."""
        if self._won_at - self._rival_at > _POLITE_SECONDS:
            return 0
        return self._won_at + min(_REST_TRIPS * self._trip, 1.0)

    @property
    def is_stale(self) -> bool:
        is_long_wait = self._losses % _RELIST_LOSSES == _RELIST_LOSSES - 1
        return is_long_wait or time.monotonic() - self._read_at > _STALE_TRIPS * self._trip

    @property
    def should_read_first(self) -> bool:
        return self._was_overtaken and not self._losses and self.is_stale

    def caught_up(self, found_any: bool) -> None:
        self._read_at, self._was_overtaken = time.monotonic(), found_any
        if found_any:
            self._rival_at = self._read_at

    def read_beside_put(self, batch: int) -> Future[bytes | None] | None:
        """If the put that is about to be sent may well lose, start to read the winner."""
        if time.monotonic() - self._rival_at > _POLITE_SECONDS:
            return None
        return in_background(partial(self._read_soon, names.batch(batch)))

    def won(self, batch: int, began: float) -> None:
        now = time.monotonic()
        self._measure(now - began)
        if self._losses or began - self._won_at > _REST_TRIPS * self._trip:
            self._heeded, self._look_at = batch - 1, now + _LOOK_SECONDS  # a new run begins
        elif now >= self._look_at and (self._looking is None or self._looking.done()):
            self._look_at = now + _LOOK_SECONDS
            self._looking = in_background(self._look)
        self._won_at = self._read_at = now
        self._losses = 0

    def refused(self, began: float) -> None:
        self._measure(time.monotonic() - began)

    def lost(self, seq: int) -> None:
        """Note that other writers have taken the stream to entry `seq`."""
        now = self._rival_at = self._read_at = time.monotonic()
        self._losses += 1
        # Whoever has lately lost to this writer knows of it already.
        if self._losses > 1 and now - max(self._won_at, self._asked_at) > _POLITE_SECONDS / 2:
            self._asked_at = now
            in_background(partial(self._ask, seq))

    def _measure(self, seconds: float) -> None:
        self._trip = min(seconds, self._trip * 1.25 or seconds)  # one stall is not the norm

    def _read_soon(self, name: str) -> bytes | None:
        time.sleep(self._trip / 8)  # so that a put which only just beats ours has landed
        return self._store.read(name, 0, PIECE_BYTES)

    def _ask(self, seq: int) -> None:
        old, new = self._store.read(WAITING, 0, 64), b"%d" % seq
        if old is None:
            self._store.create(WAITING, new)
        elif old != new:
            self._store.replace(WAITING, old, new)

    def _look(self) -> None:
        asked = self._store.read(WAITING, 0, 64) or b""
        if asked.isdigit() and int(asked) > self._heeded:
            self._heeded, self._rival_at = int(asked), time.monotonic()
