"""Exporting a stream piece by piece, so that every row that was shipped ends up true."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tenbri.errors import InvalidRequestError

from .filters import Filters
from .passes import call_passes
from .rows import Call, join_call
from .search import search

if TYPE_CHECKING:
    from .view import View


class Shipment:
    """The calls past `filters.after_seq`, after the earlier ones that have changed since then.

    Once they are read, `cursor` is the next `after_seq`.
    """

    def __init__(self, view: View, filters: Filters) -> None:
        self._view, self._filters = view, filters
        self._after = view.seq_after(filters)
        self.cursor = filters.after_seq
        is_bare_seq = self._after == filters.after_seq > 0
        self.may_be_of_predecessor = is_bare_seq and any(m.entry.get("links") for m in view.at([1]))
        if self._after > view.size:
            view.check()
            message = f"--after {self._after} is past the stream's last entry, {view.size}"
            raise InvalidRequestError(message)

    def __iter__(self) -> Iterator[Call]:
        view, filters, after = self._view, self._filters, self._after
        yield from self._corrections()
        calls = view.calls(replace(filters, limit=filters.limit + 1))
        yield from islice(calls, filters.limit)
        end = min([call.seq - 1 for call in calls] or [view.size])
        if filters.until:  # a later export may have a later `until`
            later = view.calls(Filters(since=filters.until, after_seq=after, limit=1))
            end = min([end, *(call.seq - 1 for call in later)])
        if after <= end <= view.size:  # a break that the reading met has shortened the view
            self.cursor = view.cursor_at(end)

    def _corrections(self) -> Iterator[Call]:
        """Give each changed call that passed the filters at any time, even if it no longer does."""
        view = self._view
        filters = replace(self._filters, since=None)  # an age has moved on since the last export
        found = "SELECT call FROM entries NOT INDEXED WHERE seq > ? AND seq <= ? AND call <= ?"
        span = [self._after, view.size if self._after else 0, self._after]
        for seq in sorted({call for (call,) in view.index.db.execute(found, span)}):
            if self._ever_passed(seq, filters):
                yield from view.calls(Filters(after_seq=seq - 1, limit=1))

    def _ever_passed(self, call: int, filters: Filters) -> bool:
        """Say whether a call passes `filters`, or did before its later entries were written."""
        story, only = self._view.story(call), replace(filters, after_seq=call - 1)
        for size in (match.seq for match in story if match.seq >= call):
            if search(self._view.index.db, only, size, None, calls=True, last=call).fetchall():
                so_far = [match for match in story if match.seq <= size]
                if call_passes(filters, join_call(so_far), so_far):
                    return True
        return False
