"""Filters as SQL. What a user or a model wrote is only ever a bound value."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from .database import INTENT, OUTCOME, RECONCILE
from .filters import SHORT_SESSION, Filters
from .lines import PLACE

_SELECTIVE = 20_000
_OF_CALL = "FROM entries m INDEXED BY by_call WHERE m.call = e.call AND m.seq <= :size"
_STATUS = (
    f"coalesce((SELECT m.status {_OF_CALL} AND m.kind IN ({OUTCOME}, {RECONCILE}) "
    "ORDER BY m.seq DESC LIMIT 1), 'open')"
)


class _Test(NamedTuple):
    """A condition on one entry that an index can answer."""

    sql: str
    on_any_entry: bool = True
    """A call passes if any of its entries does. Otherwise it is the intent that must."""


def search(
    db: sqlite3.Connection, filters: Filters, size: int, open_ids: list[str] | None, *, calls: bool
) -> sqlite3.Cursor:
    """Return, in order, the places of the entries that pass, or of the calls' first entries.

    Only the first `size` entries count. `open_ids` are the open intents among them, if known.
    """
    values: dict[str, object] = {"size": size, "after": filters.after_seq, "limit": filters.limit}
    tests = list(_tests(filters, open_ids, values))
    where = ["seq > :after", "seq <= :size", *(["call = seq"] if calls else [])]
    # SQLite knows only how common values are on average, so we ask about these values.
    counted = "SELECT count(*) FROM (SELECT 1 FROM entries WHERE {} LIMIT {})"
    fewest, lead = _SELECTIVE, None
    for test in tests:
        count = db.execute(counted.format(test.sql, fewest), values).fetchone()[0]
        if count < fewest:
            fewest, lead = count, test
    if lead is not None:
        where.append(f"seq IN (SELECT {'call' if calls else 'seq'} FROM entries WHERE {lead.sql})")
    for test in tests:
        if calls and test.on_any_entry:
            where.append(f"EXISTS (SELECT 1 {_OF_CALL} AND {test.sql})")
        else:
            where.append(f"+({test.sql})")
    if filters.status == "open" or (calls and filters.status):
        where += [f"{_STATUS} = :status", *([] if calls else [f"kind = {INTENT}"])]
    if filters.unapproved:
        where += ["call IS NOT NULL", f"NOT EXISTS (SELECT 1 {_OF_CALL} AND m.approver NOT NULL)"]
        where.append(f"{_STATUS} != 'refused'")
    sql = f"SELECT {PLACE} FROM entries e NOT INDEXED WHERE {' AND '.join(where)}"
    return db.execute(sql + " ORDER BY seq LIMIT :limit", values)


def _tests(
    filters: Filters, open_ids: list[str] | None, values: dict[str, object]
) -> Iterator[_Test]:
    for name in ("action", "target", "principal", "subject", "approver", "session", "trace"):
        if (value := getattr(filters, name)) is not None:
            if name == "session" and len(value) == SHORT_SESSION:
                value += "*"
            is_pattern = name in ("action", "target", "session") and "*" in value
            values[name] = re.sub(r"[\[?]", r"[\g<0>]", value) if is_pattern else value
            yield _Test(f"{name} {'GLOB' if is_pattern else '='} :{name} AND {name} NOT NULL")
    if filters.rule is not None:
        values["rule"] = filters.rule
        yield _Test(_is_pinned("rule", ":rule"))
    for number, pin in enumerate(filters.inputs):
        values[f"pin{number}"] = pin
        yield _Test(f"seq IN (SELECT seq FROM inputs WHERE {_is_pinned('pin', f':pin{number}')})")
    if filters.since or filters.until:
        values |= {"since": filters.since or "", "until": filters.until or "A"}
        yield _Test("ts >= :since AND ts < :until", on_any_entry=False)
    values["status"] = filters.status
    if filters.status not in (None, "open"):
        yield _Test("status = :status")
    elif filters.status and open_ids is not None:
        values["open"] = json.dumps(open_ids)
        yield _Test("id IN (SELECT value FROM json_each(:open))", on_any_entry=False)


def _is_pinned(column: str, value: str) -> str:
    """`ref@version` matches itself, and `ref` every version ("A" follows "@")."""
    return f"({column} = {value} OR ({column} > {value} || '@' AND {column} < {value} || 'A'))"
