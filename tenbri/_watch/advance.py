"""Verifying and reporting the entries that one stream has gained."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from tenbri._format.conformance import Checker
from tenbri._format.entry import Revoke
from tenbri._format.merkle import Frontier
from tenbri._format.pruning import parse_pruning
from tenbri._format.sets import Packed
from tenbri._format.values import Json, format_hash
from tenbri._keys.floor import Floor
from tenbri._log.read.reader import Position, Reader
from tenbri._log.read.signatures import EverySignature, Record
from tenbri._stores.protocol import Store
from tenbri._views.filters import Filters
from tenbri._views.rows import Match, join_call

from . import alerts
from .reread import other_entries
from .selection import select
from .state import StateFolder, StreamState

_decode = msgspec.json.Decoder().decode


@dataclass(frozen=True)
class Duty:
    """What a watcher was asked to do. Periods are in seconds."""

    folder: StateFolder
    report: Callable[[list[Json]], None]
    """Takes lines of output. Once it returns, they are never lost."""
    warn: Callable[[str], None]
    clock: Callable[[], float]
    filters: Filters
    checker: Checker | None
    silence: float
    reread: float
    once: bool


def advance(
    duty: Duty, store: Store, state: StreamState, at: Position | None, verification: str
) -> None:
    """Read on from `at`. Each chunk is reported before `state` is saved, so none is skipped."""
    approvals = state.calls.approval_hashes()

    def is_earlier_approval(entry_hash: str) -> bool:
        if entry_hash not in approvals:
            state.doubted = reader.chain.seq + 1
        return True

    reader = Reader(store, state.pin, Packed(), Packed(is_earlier_approval if at else None), at)
    first = state.seen.seq + 1
    known = state.position if at is None else None
    if known is not None:
        reader.roots[known.seq] = None
    with closing(EverySignature(with_helpers=True)) as checks:
        for chunk in reader.read(state.seen if state.seen.seq else None, checks=checks):
            # Pruned entries are tied to the rest by the tree alone, not by `prev`.
            if known and reader.roots[known.seq] not in (None, Frontier(0, known.peaks).root()):
                raise other_entries(known.seq, store.url)
            if new := [record for record in chunk if record.entry.seq > state.seen.seq]:
                rows = _rows(duty, reader, state, new, verification)
                for pruning in filter(None, (parse_pruning(record.entry) for record in new)):
                    alert = alerts.of_pruning(pruning, first if reader.pruned else None)
                    rows.append(alert.row(state.location, state.pin, duty.clock()))
                duty.report(rows)
                state.seen = Floor(new[-1].entry.seq, format_hash(new[-1].digest))
                state.grew_at = duty.clock()
                if reader.chain.seq == state.seen.seq:  # else the next entry is forged
                    state.position = reader.position()
                duty.folder.save(state)
    if (end := reader.position()) != state.position or state.calls.open.keys() - reader.open:
        state.position = end
        state.calls.keep_only(reader.open)
        duty.folder.save(state)


def _rows(
    duty: Duty, reader: Reader, state: StreamState, records: list[Record], verification: str
) -> list[Json]:
    stories: dict[int, list[Match]] = {}
    for record in records:
        seq = record.entry.seq
        if isinstance(record.entry.key, Revoke):
            state.doubted = seq  # it may void earlier entries
        match = Match(verification, seq, format_hash(record.digest), _decode(record.line))
        if story := state.calls.add(match):
            stories[story[0].seq] = story  # an outcome takes the place of a reconcile

    ended, found = [], list[alerts.Alert]()
    for story in stories.values():
        if story[0].entry["kind"] == "decision":
            call = replace(join_call(story), verification=verification)
            ended.append((call, story))
            found += alerts.of_call(call)
        else:
            found += alerts.of_note(story[0])
        if duty.checker is not None:
            found += alerts.of_schema(duty.checker, story)
    for name in {condition.name for condition in duty.filters.where} - state.names_met:
        if any(call.value(name) is not None for call, _ in ended):
            state.names_met.add(name)
    calls = select(ended, duty.filters, reader.store, reader.keys)
    rows: list[Json] = [
        {"event": "call", "location": state.location, "call": call.row()} for call in calls
    ]
    return rows + [alert.row(state.location, state.pin, duty.clock()) for alert in found]
