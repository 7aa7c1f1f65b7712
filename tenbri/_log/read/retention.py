"""What a stream's prunings say, and whether they kept to a period of retention."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from tenbri._format.entry import parse_entry
from tenbri._format.pruning import Pruning, parse_pruning
from tenbri.errors import StreamBrokenError

from .pruned import PrunedPart
from .signatures import Record

_CLOCK_SLACK = timedelta(days=1)
"""How far the times of entries may be out of order."""


class PruningNotes:
    """Collects the notes of prunings from a reading that begins at entry 1."""

    def __init__(self) -> None:
        self._found: dict[int, Pruning] = {}

    def see(self, records: list[Record]) -> None:
        for record in records:
            if record.entry.kind == "note" and (pruning := parse_pruning(record.entry)):
                self._found[pruning.seq] = pruning

    def in_effect(self, pruned: PrunedPart | None) -> tuple[Pruning, ...]:
        """Return those that were carried out. Raise unless they account for all that is gone.

        A pruning that crashed after writing its note deleted nothing, and is left out.
        """
        if pruned is None:
            return ()
        notes = tuple(self._found[seq] for seq in pruned.notes if seq in self._found)
        noted, gone = sum(note.entries for note in notes), pruned.count_gone()
        if noted != gone or len({*pruned.notes}) != len(notes):
            message = f"{gone} entries are gone, and the notes of its prunings account for {noted}"
            raise StreamBrokenError(message, reason="missing_batch", seq=1)
        return notes


def check_retention(prunings: Sequence[Pruning], part: PrunedPart, retention: timedelta) -> None:
    """Raise if an entry was younger than `retention` when it was pruned. `part` is verified."""
    for pruning in prunings:
        if (age := _age(pruning.newest, pruning)) < retention:
            message = (
                f"{pruning.by} pruned an entry of {pruning.newest} when it was {_days(age)} old, "
                f"and the retention is {_days(retention)}"
            )
            raise StreamBrokenError(message, reason="pruned_early", seq=pruning.seq)
    # A note can lie. But no entry was stored before those that precede it, and some of them stay.
    if (found := _last_gone(part)) and _age(found[1], part.pruning) + _CLOCK_SLACK < retention:
        message = (
            f"entry {found[0]} is pruned, and was stored after an entry of {found[1]}: "
            f"whatever the note says, it was not kept for {_days(retention)}"
        )
        raise StreamBrokenError(message, reason="pruned_early", seq=part.pruning.seq)


def _last_gone(part: PrunedPart) -> tuple[int, str] | None:
    """Return the last seq that is gone, and the latest time of a kept entry before it."""
    found, latest, passed = None, "", 0
    for segment in part.segments():
        for entry in map(parse_entry, segment.lines):
            if entry.seq > passed + 1:
                found = entry.seq - 1, latest
            latest, passed = max(latest, entry.ts), entry.seq
    return (part.through, latest) if passed < part.through else found


def _age(time: str, pruning: Pruning) -> timedelta:
    # A note that is dated ahead must not make what it deleted seem older.
    return min(_moment(pruning.time), datetime.now(UTC)) - _moment(time)


def _moment(time: str) -> datetime:
    time = max(time, "0001-01-01T00:00:00.000Z")  # the format has a year 0, and Python has none
    return datetime.fromisoformat(time)


def _days(period: timedelta) -> str:
    return f"{int(period / timedelta(days=1) * 100) / 100:g} days"
