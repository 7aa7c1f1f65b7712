"""Filters as SQL. What a user or a model wrote is only ever a bound value.

For `where`, `approver` and `unapproved` the index only narrows the search, and `passes.py` decides.
"""

import json
import re
import sqlite3
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tenbri._format.conditions import Condition
from tenbri._format.facts import split_name

from .database import DOUBTED, INTENT, OUTCOME, RECONCILE, need_index, searchable
from .filters import SHORT_SESSION, STATUSES, Filters
from .lines import PLACE
from .rows import COLUMNS

_SELECTIVE = 20_000
_OF_CALL = "FROM entries m INDEXED BY by_call WHERE m.call = e.call AND m.seq <= :size"
_STATUS = (
    f"coalesce((SELECT m.status {_OF_CALL} AND m.kind IN ({OUTCOME}, {RECONCILE}) "
    "ORDER BY m.seq DESC LIMIT 1), 'open')"
)
_TEXTS = ("action", "target", "principal", "subject", "approver", "session", "trace")
_IN_ENTRIES = {"agent": "principal"} | {
    name: name for name in ("action", "target", "rule", "approver", "session", "id")
}
_NUMBERS = {"seq": "call", "duration": "duration"}
_IN_FACTS = ("model", "token", "refused_by", "reason", "subagent")
_FLAGS = ("keys_in_reach", "degraded")
"""Facts only where they are true."""


class _About(Enum):
    ANY_ENTRY = auto()
    """An entry passes on its own, and a call if any of its entries does."""
    FIRST_ENTRY = auto()
    """Likewise, but a call only if its first entry does."""
    CALL = auto()
    """A call passes if any of its entries does, and then so do all the others."""
    FACT = auto()
    """Likewise, but the test is of the table `facts`."""


class _Test(NamedTuple):
    """A condition on one row that an index can answer."""

    sql: str
    indexes: str
    """Their names, with spaces between."""
    about: _About = _About.ANY_ENTRY

    @property
    def rows(self) -> str:
        return f"FROM {'facts' if self.about is _About.FACT else 'entries'} WHERE {self.sql}"

    def as_lead(self, calls: bool) -> str:
        """Return SQL that finds the passing entries through the index."""
        if self.about in (_About.ANY_ENTRY, _About.FIRST_ENTRY):
            return f"seq IN (SELECT {'call' if calls else 'seq'} {self.rows})"
        found = (
            f"SELECT {'seq' if self.about is _About.FACT else 'coalesce(call, seq)'} {self.rows}"
        )
        members = "" if calls else f" UNION ALL SELECT seq FROM entries WHERE call IN ({found})"
        return f"seq IN ({found}{members})"

    def as_check(self, calls: bool) -> str:
        """Return SQL that tests the entry `e`, which was found in some other way."""
        own, of_call = f"+({self.sql})", f"EXISTS (SELECT 1 {_OF_CALL} AND {self.sql})"
        if self.about is _About.FACT:
            return f"EXISTS (SELECT 1 FROM facts f WHERE f.seq = coalesce(e.call, e.seq) AND {own})"
        if self.about is _About.CALL:
            return f"({own} OR {of_call})"
        return of_call if calls and self.about is _About.ANY_ENTRY else own


def search(
    db: sqlite3.Connection,
    filters: Filters,
    size: int,
    open_ids: list[str] | None,
    *,
    calls: bool,
    last: int | None = None,
) -> sqlite3.Cursor:
    """Return, in order, the places of the entries that may pass, or the seqs of the calls.

    Only the first `size` entries count. `open_ids` are the open intents among them, if known. No
    place is past the seq `last`.
    """
    values: dict[str, object] = {"size": size, "after": filters.after_seq, "last": last or size}
    tests = list(_tests(filters, open_ids, values))
    where = ["seq > :after", "seq <= :last", *(["call = seq"] if calls else [])]
    if (last or size) - filters.after_seq > 1 and (lead := _most_selective(db, tests, values)):
        where.append(lead.as_lead(calls))
    where += [test.as_check(calls) for test in tests]
    if filters.status == "open" or (calls and filters.status):
        where += [f"{_STATUS} = :status", *([] if calls else [f"kind = {INTENT}"])]
    if filters.unapproved:
        least = f"(SELECT min(m.approver) {_OF_CALL})"  # DOUBTED is less than any name
        where += ["call IS NOT NULL", f"coalesce({least}, '{DOUBTED}') = '{DOUBTED}'"]
        where.append(f"{_STATUS} != 'refused'")
    sql = (
        f"SELECT {'seq' if calls else PLACE} FROM entries e NOT INDEXED WHERE {' AND '.join(where)}"
    )
    return db.execute(sql + " ORDER BY seq", values)


def _most_selective(
    db: sqlite3.Connection, tests: list[_Test], values: dict[str, object]
) -> _Test | None:
    """SQLite knows only how common values are on average, so we ask about these values."""
    fewest, lead = _SELECTIVE, None
    for test in tests:
        for name in test.indexes.split():
            need_index(db, name)
        counted = f"SELECT count(*) FROM (SELECT 1 {test.rows} LIMIT {fewest})"
        if (count := db.execute(counted, values).fetchone()[0]) < fewest:
            fewest, lead = count, test
    return lead


def _tests(
    filters: Filters, open_ids: list[str] | None, values: dict[str, object]
) -> Iterator[_Test]:
    for name in _TEXTS:
        if (value := getattr(filters, name)) is not None:
            if name == "session" and len(value) == SHORT_SESSION:
                value += "*"
            yield _Test(_fits(name, value, "*" in value, values), name)
    if filters.rule is not None:
        yield _Test(_is_pinned("rule", filters.rule, values), "rule")
    for pin in filters.inputs:
        as_input = f"SELECT seq FROM inputs WHERE {_is_pinned('pin', pin, values)}"
        as_rule = f"SELECT seq FROM entries WHERE {_is_pinned('rule', pin, values)}"
        yield _Test(f"seq IN ({as_input} UNION ALL {as_rule})", "pin rule")
    for condition in filters.where:
        yield from _narrowing(condition, open_ids, values)
    if filters.since or filters.until:
        values |= {"since": filters.since or "", "until": filters.until or "A"}
        yield _Test("ts >= :since AND ts < :until", "ts", _About.FIRST_ENTRY)
    values["status"] = filters.status
    if filters.status not in (None, "open"):
        yield _Test("status = :status", "status")
    elif filters.status and open_ids is not None:
        yield _Test(_is_among("id", open_ids, values), "id", _About.FIRST_ENTRY)


def _narrowing(
    condition: Condition, open_ids: list[str] | None, values: dict[str, object]
) -> Iterator[_Test]:
    """Give a test that every call which meets `condition` passes, if there is one."""
    name, sign, value = condition.name, condition.operator, condition.value
    is_text_equality = sign == "=" and condition.number is None
    bound = None
    if condition.number is not None and sign != "!=":
        # Two decimals can round to one float, so the bound itself is always let through.
        bound = f"{sign[0]}= {_bind(float(condition.number), values)}"
    if name in _IN_ENTRIES:
        if is_text_equality:
            column = _IN_ENTRIES[name]
            yield _Test(_fits(column, value, condition.is_pattern, values), column, _About.CALL)
    elif name in _NUMBERS:
        if bound is not None:
            yield _Test(f"{_NUMBERS[name]} {bound}", _NUMBERS[name], _About.CALL)
    elif name == "status":
        # SQLite finds no plan for an empty list, so it begins with a status that no entry has.
        listed = "".join(f", '{status}'" for status in STATUSES if condition.selects(status))
        ended = f"status IN (''{listed})"
        if not condition.selects("open"):
            yield _Test(ended, "status", _About.CALL)
        elif open_ids is not None:
            yield _Test(
                f"({ended} OR {_is_among('id', open_ids, values)})", "status id", _About.CALL
            )
    elif name in _FLAGS:
        if not condition.selects("false"):
            yield _Test(f"name = '{name}'", "text", _About.FACT)
    elif name not in COLUMNS or name in _IN_FACTS:
        named = f"name = {_bind(searchable(split_name(name)[1]), values)}"
        if is_text_equality:
            same = _fits("text", value, condition.is_pattern, values)
            yield _Test(f"{named} AND {same}", "text", _About.FACT)
        elif bound is not None:
            yield _Test(f"{named} AND number {bound}", "number", _About.FACT)
        else:
            yield _Test(named, "text", _About.FACT)


def _is_among(column: str, texts: list[str], values: dict[str, object]) -> str:
    return f"{column} IN (SELECT value FROM json_each({_bind(json.dumps(texts), values)}))"


def _fits(column: str, value: str, is_pattern: bool, values: dict[str, object]) -> str:
    value = searchable(value)
    if is_pattern:
        pattern = re.sub(r"[\[?]", r"[\g<0>]", value)
        return f"{column} GLOB {_bind(pattern, values)} AND {column} NOT NULL"
    return f"{column} = {_bind(value, values)}"


def _is_pinned(column: str, pin: str, values: dict[str, object]) -> str:
    """`ref@version` matches itself, and `ref` every version ("A" follows "@")."""
    if "*" in pin:
        return f"({_fits(column, pin, True, values)} OR {_fits(column, pin + '@*', True, values)})"
    value = _bind(searchable(pin), values)
    return f"({column} = {value} OR ({column} > {value} || '@' AND {column} < {value} || 'A'))"


def _bind(value: object, values: dict[str, object]) -> str:
    name = f"v{len(values)}"
    values[name] = value
    return f":{name}"
