"""Making packs, on a thread of its own, whenever a commit to a bucket completes a span.

`.packed` says how far that has come, so that whichever writer is next goes on from there.
"""

import logging
import math
import threading
import time
from contextlib import suppress

from tenbri._format import names, packs
from tenbri._log.read.fetch import PIECE_BYTES, spans_of
from tenbri._log.read.pruned import is_pruned
from tenbri._stores.abilities import Listed, list_tagged
from tenbri._stores.prefetch import WINDOW, prefetch
from tenbri._stores.protocol import Store

_GENTLE = 4
"""Requests at once while the stream is open, so that intents keep the connections and the CPU."""
_SMALL_BYTES = 1 << 16
_NOTE_SECONDS = 2.0  # R2 takes one write a second to a name

logger = logging.getLogger("tenbri")


class PackMaker:
    """The writer's thread calls it. A failure costs only speed, and the next span tries again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._own: dict[str, bytes] = {}
        """This writer's latest small batches, which need not be read back."""
        self._own_bytes = 0
        self._complete = 0
        """No batch can be added to the spans that begin before this seq."""
        self._guard = threading.Lock()
        self._thread: threading.Thread | None = None
        self._is_closing = False
        self._done, self._noted_at = 1, -math.inf

    def committed(self, batch: int, data: bytes, last: int) -> None:
        """Note a batch of ours, which ends at entry `last`."""
        if last - batch >= packs.SPAN // packs.WORTHWHILE or len(data) > _SMALL_BYTES:
            return  # a busy writer's batches are large enough as they are
        own = self._own
        own[names.batch(batch)] = data
        self._own_bytes += len(data)
        while len(own) > 2 * packs.SPAN or self._own_bytes > packs.MAX_CONTENT_BYTES:
            self._own_bytes -= len(own.pop(next(iter(own))))
        if (complete := packs.span_start(last + 1)) > batch:
            with self._guard, suppress(RuntimeError):  # the interpreter is exiting
                self._complete = complete
                if self._thread is None:
                    thread = threading.Thread(target=self._work, name="tenbri-packer", daemon=True)
                    thread.start()
                    self._thread = thread

    def close(self, timeout: float) -> None:
        """Finish the pack in hand at full speed. A process may never live long enough otherwise."""
        self._is_closing = True
        if (thread := self._thread) is not None:
            thread.join(timeout)

    def _work(self) -> None:
        while True:
            complete = self._complete
            try:
                self._pack_up_to(complete)
            except Exception as error:
                logger.info("tenbri: %s could not be packed: %s", self._store.url, error)
            with self._guard:
                if self._complete == complete:
                    self._thread = None
                    return

    def _pack_up_to(self, complete: int) -> None:
        noted = self._store.read(names.PACKED, 0, 32)
        if noted and noted.isdigit():
            self._done = max(self._done, int(noted))
        if self._done >= complete:
            return
        listed = list_tagged(self._store, names.BATCHES, names.batch(self._done - 1))
        for start, batches in spans_of(listed):
            if start >= complete:
                return
            is_packed = self._pack(start, batches)
            self._done = start + packs.SPAN
            if time.monotonic() > self._noted_at + _NOTE_SECONDS:
                noted = self._note(noted)
            if self._done >= complete or (is_packed and self._is_closing):
                return

    def _note(self, old: bytes | None) -> bytes:
        new = b"%d" % self._done
        if old is None:
            self._store.create(names.PACKED, new)
        else:
            self._store.replace(names.PACKED, old, new)
        self._noted_at = time.monotonic()
        return new

    def _pack(self, start: int, batches: list[Listed]) -> bool:
        left = [batch for batch in batches if (batch.size or 0) <= _SMALL_BYTES]
        if len(left) < packs.WORTHWHILE or self._store.read(names.pack(start), 0, 1):
            return False
        copies, room = [], packs.MAX_CONTENT_BYTES
        while left:
            width = WINDOW if self._is_closing else _GENTLE
            some, left = left[:width], left[width:]
            is_known = all(batch.name in self._own for batch in some)
            for copy in map(self._copy, some) if is_known else prefetch(self._copy, some):
                if 0 < len(copy.data) <= min(room, _SMALL_BYTES):
                    copies.append(copy)
                    room -= len(copy.data)
        # Last of all, so that a pack never brings back what a pruning has deleted.
        if is_pruned(self._store, start):
            return False
        return self._store.create(names.pack(start), packs.encode_pack(copies))

    def _copy(self, batch: Listed) -> packs.Copy:
        data = self._own.get(batch.name) or self._store.read(batch.name, 0, PIECE_BYTES)
        return packs.Copy(batch.name, batch.tag, data or b"")
