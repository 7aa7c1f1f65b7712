"""Turns, joined from the notes of their start and their end."""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec import Struct, json, structs

from tenbri._format.facts import Facts, namespace, text_or_none
from tenbri._format.turns import END, START, TURN
from tenbri._format.values import Json, format_principal
from tenbri.errors import InvalidRequestError

from .filters import Filters
from .reading import Reading
from .rows import Match
from .scratch import scratch_database

if TYPE_CHECKING:
    from .view import View

_OF_CALLS = ("action", "target", "subject", "rule", "approver", "unapproved")
_FIRST_PAGE, _LAST_PAGE = 16, 2048
_FAR = 1000
"""Over a gap of this many entries, a new search is quicker than reading on."""


class Turn(Struct, frozen=True):
    """One prompt and what came of it. `seq` is that of its start."""

    session: str | None
    time: str
    ended: str | None
    agent: str | None
    status: str
    """`ok`, `error`, `refused` if it never began, `unknown`, or `open` while it has no end."""
    reason: str | None
    model: str | None
    permission_mode: str | None
    tools: list[str]
    sdk_version: str | None
    cli_version: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cost_usd: str | None
    """A decimal number, as the CLI estimated it."""
    duration: int | None
    unprompted: bool
    """The CLI began it by itself, as when a background task has ended."""
    merged_into: str | None
    """The turn that answered this prompt too, and has the tokens and cost of both."""
    context: dict[str, str]
    stream: str
    seq: int
    turn: str | None
    verification: str
    entries: list[Json]

    def row(self) -> Json:
        """Return every member but `entries`."""
        return {name: getattr(self, name) for name in self.__struct_fields__[:-1]}


def is_turn(entry: Json) -> bool:
    return bool(entry["kind"] == "note" and entry.get("action", {}).get("type") == TURN)


def turns(reading: Reading) -> Iterator[Turn]:
    """Give the turns whose start passes the filters, oldest first. `status` is the turn's own."""
    each = [_turns(view, reading.filters) for view in reading.views]
    return islice(heapq.merge(*each, key=lambda turn: turn.time), reading.filters.limit)


def _turns(view: View, filters: Filters) -> Iterator[Turn]:
    for name in _OF_CALLS:
        if getattr(filters, name):
            raise InvalidRequestError(f"{name} is a filter of calls, and a turn has none")
    wanted = structs.replace(filters, action=TURN, target=START, status=None)
    seen, ends = set(), _Ends(view, filters.session)
    for start in _notes(view, wanted):
        if (key := _key(start.entry)) not in seen:  # a retry can store a note twice
            seen.add(key)
            if filters.status in (None, (turn := _join(start, ends.of(start))).status):
                yield turn


class _Ends:
    """Finds the ends of turns that are asked for in order, reading little beyond each."""

    def __init__(self, view: View, session: str | None) -> None:
        self._view, self._filters = view, Filters(action=TURN, target=END, session=session)
        self._unread: Iterator[Match] = iter(())
        self._reached: float = -math.inf
        self._ahead: dict[object, bytes] = {}
        """Encoded, since a turn with no end makes us read all the later ones."""

    def of(self, start: Match) -> Json | None:
        key = _key(start.entry)
        if start.seq > self._reached + _FAR:
            self._unread = _notes(self._view, structs.replace(self._filters, after_seq=start.seq))
            self._ahead.clear()
        while key not in self._ahead:
            if (end := next(self._unread, None)) is None:
                self._reached = math.inf
                return None
            self._reached = end.seq
            self._ahead.setdefault(_key(end.entry), json.encode(end.entry))
        return json.decode(self._ahead.pop(key), type=Json)


def by_conversation(found: Iterable[Turn]) -> Iterator[Turn]:
    """Give each conversation's turns together, in the order in which the conversations began.

    They come without their `entries`.
    """
    tables = """
        CREATE TABLE conversations (key UNIQUE);
        CREATE TABLE turns (conversation, number, turn, PRIMARY KEY (conversation, number));
    """
    with scratch_database(tables) as db:
        for number, turn in enumerate(found):
            key = ascii((turn.stream, turn.session or turn.seq))
            db.execute("INSERT OR IGNORE INTO conversations VALUES (?)", [key])
            stored = "INSERT INTO turns SELECT rowid, ?, ? FROM conversations WHERE key = ?"
            db.execute(stored, [number, json.encode(structs.replace(turn, entries=[])), key])
        for (data,) in db.execute("SELECT turn FROM turns ORDER BY conversation, number"):
            yield json.decode(data, type=Turn)


def turn_of(view: View, note: Match) -> Turn:
    """Return the turn that `note` starts or ends."""
    session, key = text_or_none(_facts(note.entry).get("session")), _key(note.entry)
    notes = _notes(view, Filters(action=TURN, session=session))
    found = {each.entry["action"].get("target"): each for each in notes if _key(each.entry) == key}
    end = found.get(END)
    return _join(found.get(START, note), end.entry if end else None)


def _notes(view: View, filters: Filters) -> Iterator[Match]:
    """Give the notes a page at a time, so that two such readings can share the view."""
    size = _FIRST_PAGE
    while True:
        page = list(view.matches(structs.replace(filters, limit=size)))
        yield from (match for match in page if is_turn(match.entry))
        if len(page) < size:
            return
        filters, size = structs.replace(filters, after_seq=page[-1].seq), min(size * 2, _LAST_PAGE)


def _facts(entry: Json | None) -> Json:
    return namespace(entry.get("ext") if entry else None, "claude")


def _key(entry: Json) -> object:
    """Through a signer, one agent must not be able to end the turn of another."""
    return _agent(entry), text_or_none(_facts(entry).get("turn")) or entry["id"]


def _agent(entry: Json) -> str | None:
    return format_principal(entry["principal"]) if "principal" in entry else None


def _join(start: Match, end: Json | None) -> Turn:
    first, began, ended = start.entry, _facts(start.entry), _facts(end)
    tools = began.get("tools")

    def number(name: str) -> Any:
        return ended[name] if type(ended.get(name)) is int else None

    return Turn(
        session=text_or_none(began.get("session")),
        time=first["ts"],
        ended=end["ts"] if end else None,
        agent=_agent(first),
        status=(text_or_none(ended.get("status")) or "unknown") if end else "open",
        reason=text_or_none(ended.get("reason")),
        model=text_or_none(began.get("model")),
        permission_mode=text_or_none(began.get("permission_mode")),
        tools=[name for name in tools if type(name) is str] if type(tools) is list else [],
        sdk_version=text_or_none(began.get("sdk_version")),
        cli_version=text_or_none(began.get("cli_version")),
        input_tokens=number("input_tokens"),
        output_tokens=number("output_tokens"),
        cache_read_tokens=number("cache_read_tokens"),
        cache_write_tokens=number("cache_write_tokens"),
        cost_usd=text_or_none(ended.get("cost_usd")),
        duration=number("duration_ms"),
        unprompted=began.get("unprompted") is True,
        merged_into=text_or_none(ended.get("merged_into")),
        context=Facts.of(first.get("ext")).context,
        stream=first["stream"],
        seq=start.seq,
        turn=text_or_none(began.get("turn")),
        verification=start.verification,
        entries=[first] if end is None or end is first else [first, end],
    )
