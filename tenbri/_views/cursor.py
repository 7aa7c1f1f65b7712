"""Exporting a stream piece by piece, without ever missing how a call ended."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from .filters import Filters
from .rows import Call
from .view import View


class Shipment:
    """The calls past `filters.after_seq`. Once they are read, `cursor` is the next `after_seq`."""

    def __init__(self, view: View, filters: Filters) -> None:
        self._view, self._filters = view, filters
        self.cursor = filters.after_seq

    def __iter__(self) -> Iterator[Call]:
        view, filters = self._view, self._filters
        after = filters.after_seq
        end = self._settled()
        # A reconcile lets the cursor pass, and the real outcome may still follow it.
        for seq in view.revised_calls(after):
            again = view.calls(replace(filters, after_seq=seq - 1, limit=1))
            yield from (call for call in again if call.seq == seq)
        rows, last = 0, after
        for call in view.calls(filters):
            rows, last = rows + 1, call.seq
            yield call
        end = min(end, self._settled())  # a break that the reading met has shortened the view
        self.cursor = max(after, min(end, last) if rows == filters.limit else end)

    def _settled(self) -> int:
        """Return the seq before the first call that a later export may tell differently.

        That is one that is open, whatever the filters say of it today, or past `until`.
        """
        view, after, until = self._view, self._filters.after_seq, self._filters.until
        unsettled = [Filters(status="open", after_seq=after, limit=1)]
        if until:
            unsettled.append(Filters(since=until, after_seq=after, limit=1))
        return min([*(call.seq - 1 for each in unsettled for call in view.calls(each)), view.size])
