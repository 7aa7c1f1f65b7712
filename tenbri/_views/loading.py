"""Turning verified entries into the index's rows, each with the call that it is part of."""

import sqlite3
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from tenbri._format.approvals import may_claim, named_intent, objection
from tenbri._format.conditions import nearest_float
from tenbri._format.entry import Approval
from tenbri._format.facts import Facts, own, text_or_none, unrecorded
from tenbri._format.keyring import Key
from tenbri._format.values import Json, raw
from tenbri._log.read.signatures import Record
from tenbri._stores.protocol import Store

from .database import (
    APPROVAL,
    BUILT_IN,
    CONTEXT,
    DOUBTED,
    INTENT,
    NULL,
    OTHER,
    OUTCOME,
    RECONCILE,
    RECONCILED,
    insert,
    need_index,
    searchable,
)
from .lines import PLACE, Place, read_lines
from .rows import duration_of, label_facts, subagent_in

_KINDS = {"intent": INTENT, "approval": APPROVAL, "outcome": OUTCOME, "reconcile": RECONCILE}
_OF_ANY_ENTRY = ("refused_by", "reason")
_OF_FIRST_ENTRY = ("model", "token", *_OF_ANY_ENTRY)
_FACTS = frozenset([*_OF_FIRST_ENTRY, "agent_type", "agent_id", "keys_in_reach", *Facts._fields])
_BACKSLASH = ord("\\")
_REMEMBERED = 4096

_decode = msgspec.json.Decoder().decode


class HelperError(Exception):
    """A helper process has not vouched for all that was read. Read it again without one."""


class _Begun(Struct, gc=False):
    """A call that has no outcome yet."""

    seq: int
    session: str | None
    time: str
    """Its intent's, or empty if it has none."""
    first: bytes | Place
    """The line of its first entry, or where that is."""


class _Given(Struct, gc=False):
    """An approval, and the call that it is part of so far."""

    seq: int
    entry: Json
    call: int | None


class RowLoader:
    """Remembers the newest open calls and approvals, and finds older ones in the index."""

    def __init__(self, db: sqlite3.Connection, store: Store) -> None:
        self._db, self._store = db, store
        self._begun: dict[str, _Begun] = {}
        self._given: dict[bytes, _Given] = {}
        self._entries: list[object] = []
        self._inputs: list[object] = []
        self._facts: list[object] = []
        self._labels: set[str] = set()
        self._last_names: tuple[str | None, ...] = ()

    def add(self, chunk: list[Record], keys: Mapping[str, Key]) -> None:
        for record in chunk:
            self._add(record, keys[record.entry.signer].certified)
        self._flush()
        _forget_oldest(self._begun)
        _forget_oldest(self._given)

    def _add(self, record: Record, signer: int) -> None:
        entry = record.entry
        seq, action, rule, actor = entry.seq, entry.action, entry.rule, entry.principal
        kind = _KINDS.get(entry.phase or entry.kind, OTHER)
        ours = own(entry.ext)
        session = text_or_none(ours.get("session")) if ours else None
        principal = f"{actor.kind}:{actor.id}" if actor else None
        begun = approver = cites = None
        if kind == INTENT:
            begun = self._begun[entry.id] = _Begun(seq, session, entry.ts, record.line)
        elif entry.intent is not None and kind != APPROVAL:
            begun = self._begun.pop(entry.intent, None) or self._earlier_call(entry.intent)
        elif kind == APPROVAL:
            begun, counts = self._approve(record)
            approver = principal if counts else DOUBTED
        elif action and (calls := unrecorded(entry.kind, action.type, action.target)):
            self._db.execute("INSERT INTO gaps VALUES (?, ?)", [seq, calls])
        if kind == OUTCOME and begun is None:  # it was ingested, or its intent has been pruned
            begun = _Begun(seq, session, "", record.line)
        if entry.approval is not None and begun is not None:
            approver, cites = self._cite(entry.approval, record, begun)
        call = duration = None
        if begun is not None:
            call, session = begun.seq, session or begun.session
            if entry.status:
                duration = duration_of(ours.get("duration_ms"), entry.status, begun.time, entry.ts)
        if entry.degraded or (ours and not _FACTS.isdisjoint(ours)):
            self._add_facts(record, ours, call or seq)
        for item in entry.inputs or ():
            self._inputs += seq, searchable(f"{item.ref}@{item.version}")
        row = (
            seq, record.batch, record.offset, len(record.line), bytearray(record.digest),
            entry.id, kind, call or NULL, cites or NULL, signer, entry.ts,
            action.type if action else NULL, (action and action.target) or NULL,
            principal or NULL, entry.subject or NULL,
            f"{rule.ref}@{rule.version}" if rule else NULL,
            NULL if approver is None else approver, entry.status or NULL, session or NULL,
            entry.trace.trace_id if entry.trace else NULL, NULL if duration is None else duration,
        )  # fmt: skip
        self._entries += _searchable(row) if _BACKSLASH in record.line else row

    def _add_facts(self, record: Record, ours: Json, owner: int) -> None:
        entry = record.entry
        is_first = owner == entry.seq
        source = RECONCILED if entry.kind == "reconcile" else BUILT_IN
        rows: list[object] = []
        for name in _OF_FIRST_ENTRY if is_first else _OF_ANY_ENTRY if entry.status else ():
            if type(text := ours.get(name)) is str:
                rows += owner, name, source, text, nearest_float(text)
        if entry.degraded:
            rows += owner, "degraded", BUILT_IN, "true", NULL
        if is_first:
            if ours.get("keys_in_reach") is True:
                rows += owner, "keys_in_reach", BUILT_IN, "true", NULL
            if (text := subagent_in(ours)) is not None:
                rows += owner, "subagent", BUILT_IN, text, nearest_float(text)
            facts = Facts.of(entry.ext)
            for source, values in enumerate(facts, CONTEXT):
                for name, text in values.items():
                    rows += owner, name, source, text, nearest_float(text)
            if (names := (*facts.context, None, *facts.arguments)) != self._last_names:
                self._last_names = names
                self._labels.update(label_facts(*facts))
        self._facts += _searchable(rows) if _BACKSLASH in record.line else rows

    def _approve(self, record: Record) -> tuple[_Begun | None, bool]:
        """Return the call that an approval names, and False if it does not count for that."""
        approval, begun = _decode(record.line), None
        if intent := named_intent(record.entry.ext):
            begun = self._begun.get(intent) or self._earlier_call(intent)
        call = None if begun is None else begun.seq
        self._given[record.digest] = _Given(record.entry.seq, approval, call)
        return begun, begun is None or objection(approval, self._first(begun)) is None

    def _cite(self, cited: Approval, record: Record, begun: _Begun) -> tuple[str, int | None]:
        """Return the citing entry's approver, and the seq of an approval that it claims."""
        digest, first, citing = raw(cited.entry), self._first(begun), _decode(record.line)
        given = self._given.get(digest) or self._earlier_approval(digest)
        if given is None:  # it was pruned, so nothing shows what it was for
            return DOUBTED, None
        if given.call is None and may_claim(given.entry, first, citing):
            given.call = begun.seq
            return str(cited.by), given.seq
        is_good = objection(given.entry, first, citing["approval"]["by"]) is None
        return str(cited.by) if is_good and given.call == begun.seq else DOUBTED, None

    def _first(self, begun: _Begun) -> Json:
        first: Json = (
            _decode(begun.first) if isinstance(begun.first, bytes) else self._at(begun.first)
        )
        return first

    def _at(self, place: Place) -> Json:
        ((_, line),) = read_lines(self._store, [place])
        entry: Json = _decode(line)
        return entry

    def _earlier_call(self, intent: str) -> _Begun | None:
        self._flush("id", "call")
        found = self._db.execute(
            f"SELECT session, ts, {PLACE} FROM entries e WHERE id = ? AND kind = {INTENT} AND NOT "
            f"EXISTS (SELECT 1 FROM entries m WHERE m.call = e.seq AND m.kind = {OUTCOME})",
            [intent],
        ).fetchone()
        return None if found is None else _Begun(found[2], found[0], found[1], found[2:])

    def _earlier_approval(self, digest: bytes) -> _Given | None:
        self._flush("hash", "cites")
        found = self._db.execute(
            "SELECT coalesce(call, (SELECT m.call FROM entries m WHERE m.cites = e.seq)), "
            f"{PLACE} FROM entries e WHERE hash = ? AND kind = {APPROVAL}",
            [digest],
        ).fetchone()
        return None if found is None else _Given(found[1], self._at(found[1:]), found[0])

    def _flush(self, *indexes: str) -> None:
        insert(self._db, "entries", self._entries)
        insert(self._db, "inputs", self._inputs)
        insert(self._db, "facts", self._facts)
        insert(self._db, "labels", list(self._labels))
        self._entries, self._inputs, self._facts, self._labels = [], [], [], set()
        for name in indexes:
            need_index(self._db, name)


def _searchable(values: Iterable[object]) -> list[object]:
    """Needed only for a line with a backslash, since a NUL is stored as an escape."""
    return [searchable(value) if type(value) is str else value for value in values]


def _forget_oldest(remembered: dict[Any, Any]) -> None:
    if len(remembered) > 2 * _REMEMBERED:
        for key in list(islice(remembered, len(remembered) - _REMEMBERED)):
            del remembered[key]
