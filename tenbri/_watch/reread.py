"""Reading a stream again from entry 1, to see that what was verified is still stored."""

import threading
from collections.abc import Iterable

from tenbri._format.merkle import Frontier
from tenbri._format.sets import Packed
from tenbri._log.read.reader import Reader
from tenbri._log.read.verifier import check_stream
from tenbri._stores.protocol import Store
from tenbri.errors import StreamBrokenError

from .state import StreamState


class Reread(threading.Thread):
    """When it has run, `error` is what it found. `copies` are of the same stream, elsewhere."""

    def __init__(self, store: Store, state: StreamState, copies: Iterable[StreamState]) -> None:
        super().__init__(name="tenbri-reread", daemon=True)
        self._store, self._pin, self.seen = store, state.pin, state.seen
        self._roots = [
            (each.location, at.seq, Frontier(at.seq, at.peaks).root())
            for each in (state, *copies)
            if (at := each.position) is not None
        ]
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self._check()
        except Exception as error:
            self.error = error.with_traceback(None)

    def _check(self) -> None:
        reader = Reader(self._store, self._pin, Packed(), Packed())
        # Every signature up to `seen` was checked once, and its hash shows the same bytes.
        check_stream(reader, self.seen, quick=True, sizes=[size for _, size, _ in self._roots])
        for location, size, root in self._roots:
            if reader.roots[size] not in (None, root):
                raise other_entries(size, location)


def other_entries(size: int, location: str) -> StreamBrokenError:
    message = f"the first {size} entries are not those that were verified in {location}"
    return StreamBrokenError(message, reason="fork", seq=size)
