"""What a query answers with."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from tenbri._format.values import Json


class Match(Struct, frozen=True):
    """An entry. `verification` is `verified` if a pin was given, and otherwise `unpinned`."""

    verification: str
    seq: int
    hash: str
    entry: Json


class Call(Struct, frozen=True):
    """One tool call: its intent, approval and outcome, joined. `seq` and `id` are the intent's."""

    time: str
    agent: str
    session: str | None
    subagent: str | None
    action: str
    target: str | None
    rule: str | None
    approver: str | None
    status: str
    """`ok`, `error`, `refused`, `unknown`, or `open` while nothing has closed the intent."""
    reason: str | None
    duration: int | None
    """Milliseconds: as the CLI measured it, or else from the intent to an `ok` or `error`."""
    degraded: bool
    stream: str
    seq: int
    id: str
    verification: str
    entries: list[Json]
    """The stored entries, the intent first."""

    def row(self) -> Json:
        """Return every member but `entries`, as a flat dict."""
        return {name: getattr(self, name) for name in COLUMNS}


COLUMNS = Call.__struct_fields__[:-1]


def join_call(story: list[Match]) -> Call:
    """Return the row for the entries of one call, of which the first begins it."""
    entries = [match.entry for match in story]
    first = entries[0]
    approval = end = None
    degraded = False
    for entry in entries:
        degraded |= entry.get("degraded") is True
        if entry["kind"] == "approval":
            approval = entry
        elif entry.get("status"):
            end = entry  # an outcome can follow a reconcile, and then wins
    if end is not None and (cited := end.get("approval")):
        approval = next((m.entry for m in story if m.hash == cited["entry"]), approval)
    began, rule = _own(first, "claude"), first.get("rule")
    return Call(
        first["ts"],
        _principal(first),
        _text(began.get("session")),
        _text(began.get("agent_type") or began.get("agent_id")),
        first["action"]["type"],
        first["action"].get("target"),
        f"{rule['ref']}@{rule['version']}" if rule else None,
        _principal(approval) if approval else None,
        end["status"] if end else "open",
        _text(_own(end, "claude").get("reason") or _own(end, "tenbri").get("reason"))
        if end
        else None,
        _duration(first, end) if end else None,
        degraded,
        first["stream"],
        first["seq"],
        first["id"],
        story[0].verification,
        entries,
    )


def claude_text(ext: Json | None, name: str) -> str | None:
    """Return `ext.claude.<name>` if it is text. `ext` is free, so it may hold anything."""
    found = ext.get("claude") if ext else None
    return _text(found.get(name)) if isinstance(found, dict) else None


def _own(entry: Json, namespace: str) -> Json:
    found = (entry.get("ext") or {}).get(namespace)
    return found if isinstance(found, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _principal(entry: Json) -> str:
    return f"{entry['principal']['kind']}:{entry['principal']['id']}"


def _duration(first: Json, end: Json) -> int | None:
    measured = _own(end, "claude").get("duration_ms")
    if type(measured) is int:
        return measured
    if (
        end is first
        or end["status"] not in ("ok", "error")
        or not "0001" < first["ts"] <= end["ts"]
    ):
        return None
    began, ended = datetime.fromisoformat(first["ts"][:-1]), datetime.fromisoformat(end["ts"][:-1])
    return (ended - began) // timedelta(milliseconds=1)
