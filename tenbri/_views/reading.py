"""One set of filters, put to one stream or to several."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from tenbri._format.facts import split_name, unrecorded_in
from tenbri.errors import InvalidRequestError

from .filters import Filters
from .rows import COLUMNS, Call, Match

if TYPE_CHECKING:
    from .view import View

_NAMES_SHOWN = 20


class Gap(NamedTuple):
    """The note, at entry `seq`, that some calls before it ran unrecorded."""

    url: str
    seq: int
    time: str
    calls: int


class Reading:
    """Raises `InvalidRequestError` at once if the filters name something that no call has."""

    def __init__(self, views: Sequence[View], filters: Filters) -> None:
        self.views, self.filters = views, filters
        for view in views:
            view.seq_after(filters)
        for condition in filters.where:
            self._check_name(condition.name)

    def matches(self) -> Iterator[Match]:
        each = [view.matches(self.filters) for view in self.views]
        return islice(heapq.merge(*each, key=lambda match: match.entry["ts"]), self.filters.limit)

    def calls(self) -> Iterator[Call]:
        each = [view.calls(self.filters) for view in self.views]
        if len(each) == 1:
            return each[0]
        return islice(heapq.merge(*each, key=lambda call: call.time), self.filters.limit)

    def labels(self) -> list[str]:
        """Return the columns of context and arguments that any call has, chosen or not."""
        return sorted({label for view in self.views for label in view.labels()})

    def gaps(self) -> list[Gap]:
        """Return the gaps that may hide a call which the filters would choose.

        A note says nothing of its calls but that they came before it, so only `since` and
        `after_seq` can rule one out.
        """
        by_hash = {  # two copies of a stream have the same notes
            note.hash: Gap(view.store.url, note.seq, note.entry["ts"], unrecorded_in(note.entry))
            for view in self.views
            for note in view.gap_notes(view.seq_after(self.filters))
            if note.entry["ts"] >= (self.filters.since or "")
        }
        return list(by_hash.values())

    def caveats(self) -> Iterator[str]:
        """Say what may belong among the rows, and is not there."""
        if gaps := self.gaps():
            last = max(gaps, key=lambda gap: gap.time)
            where = f"entry {last.seq}" + f" of {last.url}" * (len(self.views) > 1)
            yield (
                f"{tell_unrecorded(sum(gap.calls for gap in gaps))}, which no row shows: "
                f"the last note of it is {where}, at {last.time}"
            )
        since, until = self.filters.since or "", self.filters.until
        for view in self.views:
            for pruning in view.prunings():
                is_in_period = pruning.newest >= since and (not until or pruning.oldest < until)
                if is_in_period and pruning.through > view.seq_after(self.filters):
                    yield f"{view.store.url}: no row shows {pruning}"
        for name in self.not_all_numbers():
            yield (
                f"some values of {name} are not numbers, and were left out: "
                f"--where '{name}=*' shows them all"
            )

    def not_all_numbers(self) -> list[str]:
        """Return the names that `where` ranks as numbers, and of which some call has other text."""
        compared = [c for c in self.filters.where if c.number is not None and c.operator[0] in "<>"]
        names = sorted({each.name for each in compared}.difference(COLUMNS))
        return [n for n in names if any(view.has_text_in(split_name(n)[1]) for view in self.views)]

    def _check_name(self, name: str) -> None:
        if name in COLUMNS:
            return
        labels, (source, bare) = self.labels(), split_name(name)
        if name in labels or (source is not None and bare in labels):
            return
        for view in self.views:
            view.check()  # the name may be past a break
        from difflib import get_close_matches  # only a mistake needs it

        if near := get_close_matches(name, [*labels, *COLUMNS], 1):
            hint = f"did you mean {near[0]}?"
        elif labels:
            hint = "their context and arguments are " + ", ".join(labels[:_NAMES_SHOWN])
        else:
            hint = "an argument is stored only if `record` in tenbri.toml lists it"
        raise InvalidRequestError(f"where: no call has {name}; {hint}")


def tell_unrecorded(calls: int) -> str:
    return f"{calls} call{'s' * (calls != 1)} ran unrecorded"
