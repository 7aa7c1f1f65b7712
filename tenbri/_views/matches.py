"""Reading the entries that the index has located, alone or with the others of their call."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from .index import Index
from .lines import PLACE, Place, read_lines
from .rows import Match

_LISTED = "(SELECT value FROM json_each(?))"

_Located = tuple[Place, bytes]

_decode = msgspec.json.Decoder().decode


class MatchReader:
    """Raises `StaleError` if the store does not hold what the index says."""

    def __init__(self, index: Index, verification: str) -> None:
        self._index, self._verification = index, verification

    def read(self, places: Iterable[Place]) -> Iterator[Match]:
        return map(self._match, self._lines(places))

    def at(self, seqs: list[int]) -> Iterator[Match]:
        return self.read(self._places(seqs))

    def firsts(self, seqs: list[int]) -> list[int]:
        """Return the first entry of the call of each of `seqs`, or itself if it names no call."""
        found = (
            f"SELECT DISTINCT coalesce(call, seq) FROM entries WHERE seq IN {_LISTED} ORDER BY 1"
        )
        return [seq for (seq,) in self._index.db.execute(found, [json.dumps(seqs)])]

    def stories(self, firsts: list[int]) -> Iterator[list[Match]]:
        """Give the entries of the call that each of `firsts` begins, or else that entry alone.

        A call is decoded only as it is given, so that it stays in the processor's cache.
        """
        stories: dict[int, list[_Located]] = {first: [] for first in firsts}
        claims = {}
        for located in self._lines(self._members(firsts)):
            row: Any = located[0]
            stories[row[5]].append(located)
            if row[6] is not None:
                claims[row[6]] = row[5]
        if others := [*claims, *(first for first, story in stories.items() if not story)]:
            for located in self._lines(self._places(others)):
                if (seq := located[0][0]) in claims:
                    stories[claims[seq]].insert(1, located)
                if seq in stories:
                    stories[seq].append(located)
        match = self._match
        return ([*map(match, story)] for story in stories.values())

    def _members(self, calls: list[int]) -> list[Any]:
        """Return, in order, the place of each entry of `calls`, its call, and what it claims."""
        seqs = f"SELECT seq FROM entries WHERE call IN {_LISTED} AND +seq <= ?"
        found = f"SELECT {PLACE}, call, cites FROM entries WHERE seq IN ({seqs}) ORDER BY seq"
        return self._index.db.execute(found, [json.dumps(calls), self._index.size]).fetchall()

    def _places(self, seqs: list[int]) -> Iterable[Place]:
        listed = f"SELECT {PLACE} FROM entries WHERE seq IN {_LISTED} AND +seq <= ? ORDER BY seq"
        return self._index.db.execute(listed, [json.dumps(seqs), self._index.size])

    def _lines(self, places: Iterable[Place]) -> Iterator[_Located]:
        return read_lines(self._index.store, places, self._index.update.pruned)

    def _match(self, located: _Located) -> Match:
        place, line = located
        return Match(self._verification, place[0], "sha256:" + place[4].hex(), _decode(line))
