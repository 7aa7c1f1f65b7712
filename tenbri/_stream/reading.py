"""The methods that read a stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from tenbri._evidence.checkpoints import Checkpoint, parse_held
from tenbri._format.values import parse_pin
from tenbri._log import verifier
from tenbri._log.verifier import Progress, VerifyReport
from tenbri._views.filters import parse_filters
from tenbri._views.rows import Call, Match

from .base import Stream

if TYPE_CHECKING:
    from tenbri._views.view import View


class Reading(Stream):
    """Each of these sees everything that this process has submitted so far."""

    def query(self, /, **filters: Any) -> list[Match]:
        """Return the entries that pass every filter, oldest first. Raise if it is broken."""
        return list(self.iter_query(**filters))

    def calls(self, /, **filters: Any) -> list[Call]:
        """Return one row for each tool call that passes every filter, oldest first."""
        return list(self.iter_calls(**filters))

    def iter_query(self, *, progress: Progress | None = None, **filters: Any) -> Iterator[Match]:
        """Like `query()`, in bounded memory. What precedes a break comes before the error."""
        parsed = parse_filters(filters)
        with closing(self._view(progress)) as view:
            yield from view.matches(parsed)
            view.check()

    def iter_calls(self, *, progress: Progress | None = None, **filters: Any) -> Iterator[Call]:
        """Like `calls()`, in bounded memory. What precedes a break comes before the error."""
        parsed = parse_filters(filters)
        with closing(self._view(progress)) as view:
            yield from view.calls(parsed)
            view.check()

    def story(self, entry: int | str) -> list[Match]:
        """Return the entry with this seq or id, and the other entries of its call."""
        with closing(self._view()) as view:
            view.check()
            return view.story(entry)

    def verify(
        self,
        key: str | None = None,
        *,
        quick: bool = False,
        checkpoints: Sequence[Checkpoint | bytes | str] = (),
        progress: Progress | None = None,
    ) -> VerifyReport:
        """Check the whole stream against the pin `key`, and against `checkpoints` held elsewhere.

        `quick` checks only the signatures that, with the hash chain, authenticate the rest.
        """
        handle = self._handle
        key = handle.key if key is None else parse_pin(key)
        held = [parse_held(note) for note in checkpoints]
        handle.drain()
        return verifier.verify(
            handle.store, key, handle.home, quick=quick, held=held, progress=progress
        )

    def _view(self, progress: Progress | None = None) -> View:
        self._handle.drain()
        return self._handle.view(progress)
