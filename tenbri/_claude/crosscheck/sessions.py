"""Where each session's rows are, so that sessions can be compared one at a time.

A first pass notes only the places. A fork holds copies of its parent's calls, so the two
are read together, as a family.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Protocol

from msgspec import Struct

from tenbri._format.values import Json

from .endings import as_object, as_text

_OWNER = ("sessionId", "requestSessionId", "forkedFrom")


class Span(Struct, gc=False, order=True):
    """Lines of one transcript, all of one session. `offset` is where the first begins."""

    source: int
    first: int
    last: int
    offset: int


class Source(Protocol):
    """One transcript. Lines count from 1."""

    @property
    def name(self) -> str: ...

    @property
    def was_named(self) -> bool: ...

    def skim(self) -> Iterator[tuple[int, int, Json | None]]:
        """Give each row's line, its offset and its object, or None if it is unreadable."""

    def rows(self, spans: Iterable[Span]) -> Iterator[tuple[int, Json]]:
        """Give each readable row of `spans`, with its line."""


def session_of(row: Json) -> str | None:
    return as_text(row.get("sessionId")) if isinstance(row.get("type"), str) else None


def origin_of(row: Json) -> str | None:
    """Return the session that first wrote `row`, if it says."""
    origin = row.get("requestSessionId")
    if not origin and "forkedFrom" in row:
        origin = as_object(row["forkedFrom"]).get("sessionId")
    return as_text(origin) if origin else None


class Sessions:
    def __init__(self) -> None:
        self._sources: list[Source] = []
        self.spans: dict[str, list[Span]] = defaultdict(list)
        self._parents: dict[str, str] = {}

    def add(self, source: Source) -> tuple[bool, int, int]:
        """Return whether it is a transcript, how many lines are unreadable, and the first."""
        span, current, previous, unreadable, first = None, None, None, 0, 0
        for line, offset, row in source.skim():
            if row is None:
                unreadable, first = unreadable + 1, first or line
                continue
            owner = tuple(map(row.get, _OWNER))
            if span is not None and owner == previous:
                span.last = line
            elif session := session_of(row):
                if span is None or session != current:
                    span, current = Span(len(self._sources), line, line, offset), session
                    self.spans[session].append(span)
                span.last, previous = line, owner
                if (origin := origin_of(row)) and origin != session:
                    self._parents[self._root(session)] = self._root(origin)
        self._sources.append(source)
        return span is not None, unreadable, first

    def families(self) -> Iterator[list[str]]:
        families: dict[str, list[str]] = defaultdict(list)
        for session in self.spans:
            families[self._root(session)].append(session)
        return iter(families.values())

    def read(self, family: list[str]) -> Iterator[tuple[str, Iterator[tuple[int, Json]]]]:
        """Give the name of each transcript of `family`, and the family's rows in it."""
        spans = sorted(span for session in family for span in self.spans[session])
        for number, some in groupby(spans, lambda span: span.source):
            yield self._sources[number].name, self._sources[number].rows(list(some))

    def _root(self, session: str) -> str:
        while (parent := self._parents.get(session, session)) != session:
            self._parents[session] = self._parents.get(parent, parent)
            session = parent
        return session
