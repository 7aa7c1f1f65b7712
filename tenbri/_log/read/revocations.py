"""Finding the entries that a revocation reaches back to."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from tenbri._format.keyring import Keyring

from .signatures import Record

_signer = attrgetter("entry.signer")


class SignedRuns:
    """Which entries each key signed, as the first and last seq of each run of them."""

    def __init__(self) -> None:
        self._runs: dict[str, array[int]] = defaultdict(lambda: array("q"))

    def see(self, records: list[Record]) -> None:
        # The entries that a pruning kept have gaps between them.
        has_gaps = records[-1].entry.seq - records[0].entry.seq >= len(records)
        for part in [[record] for record in records] if has_gaps else [records]:
            for signer, group in groupby(part, _signer):
                run, runs = list(group), self._runs[signer]
                first, last = run[0].entry.seq, run[-1].entry.seq
                if runs and runs[-1] == first - 1:
                    runs[-1] = last
                else:
                    runs.extend((first, last))

    def first_from(self, start: int, key_id: str) -> int | None:
        """Return the first seq, from `start` on, that the key signed."""
        runs = self._runs.get(key_id, ())
        at = bisect_left(runs, start)
        return max(start, runs[at - at % 2]) if at < len(runs) else None

    def voids(self, keys: Keyring) -> Iterator[tuple[int, str]]:
        """Give the first entry that each revocation voids, with its signer."""
        for key in keys.keys.values():
            if key.revoked_from is not None and (seq := self.first_from(key.revoked_from, key.id)):
                yield seq, key.id
