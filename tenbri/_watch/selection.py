"""Applying the usual filters to a few ended calls, through an index that holds only those."""

from collections.abc import Iterator
from contextlib import closing

from tenbri._format.canonical import canonical_json
from tenbri._format.entry import parse_entry
from tenbri._format.keyring import Keyring
from tenbri._format.values import raw
from tenbri._log.read.signatures import Record
from tenbri._stores.protocol import Store
from tenbri._views import database
from tenbri._views.filters import Filters
from tenbri._views.loading import RowLoader
from tenbri._views.passes import call_passes
from tenbri._views.rows import Call, Match
from tenbri._views.search import search


def select(
    ended: list[tuple[Call, list[Match]]], filters: Filters, store: Store, keys: Keyring
) -> list[Call]:
    if not ended or filters == Filters():
        return [call for call, _ in ended]
    records = [record for _, story in ended for record in _records(story)]
    records.sort(key=lambda record: record.entry.seq)
    with closing(database.connect(None)) as db, db:
        db.execute("BEGIN")
        RowLoader(db, store).add(records, keys.keys)
        database.need_index(db, "call")
        found = {row[0] for row in search(db, filters, records[-1].entry.seq, None, calls=True)}
    return [
        call for call, story in ended if call.seq in found and call_passes(filters, call, story)
    ]


def _records(story: list[Match]) -> Iterator[Record]:
    """Leave out what points beyond the story: this index has nothing else to look up."""
    for match in story:
        line = canonical_json(match.entry)
        entry = parse_entry(line)
        if entry.approval and all(each.hash != entry.approval.entry for each in story):
            entry.approval = None
        if match is story[0]:
            entry.intent = None
        if entry.kind != "reconcile" or match is story[-1]:
            yield Record(entry, line, raw(match.hash), b"", 0, 0)
