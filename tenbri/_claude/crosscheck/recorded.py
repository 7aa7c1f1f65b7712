"""The tool calls in a stream, cut down to what a transcript can be held against."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from tenbri._format.values import Json
from tenbri._proofs.stories import TOOL_INPUT, pinned
from tenbri._views.filters import Filters
from tenbri._views.rows import Call, claude_text

if TYPE_CHECKING:
    from tenbri._views.view import View

_AT_ONCE = 256
# The ids of a skill's inline shell command and of a refused reload. No transcript shows either.
_INLINE = re.compile(r":(preamble-[0-9]+|reload)\Z")
_GOES_ON = (("refused", "superseded"), ("refused", "deferred"))


class Recorded(Struct, gc=False):
    """One intent, and how it ended."""

    seq: int
    time: str
    tool: str
    agent: str
    subject: str | None
    target: str | None
    digest: str | None
    """None if its input could not be digested."""
    status: str
    reason: str | None


Key = tuple[str | None, str]
"""A session, and a tool use id."""


class Records:
    """The calls that name a tool use id. Only those asked after are read, and none is kept long."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._is_done = bytearray(view.size + 1)
        self._asked: set[Filters] = set()
        self._sessions: set[str] = set()
        self.read: dict[Key, list[Recorded]] = {}
        self.others = 0
        """Intents that were read, and name no tool use id."""

    def __contains__(self, key: Key) -> bool:
        session, use_id = key
        if session is None:  # another implementation's entries name none
            if (filters := Filters(inputs=(f"{TOOL_INPUT}@{use_id}",))) not in self._asked:
                self._asked.add(filters)
                self._ask(filters, None)
        elif session not in self._sessions:
            self.read_session(session)
        return key in self.read

    def read_session(self, session: str) -> None:
        if session not in self._sessions:
            self._sessions.add(session)
            self._ask(Filters(session=session), session)

    def finish(self, key: Key) -> list[Recorded]:
        """Return the intents of `key`, which will not be read again."""
        records = self.read.get(key, [])
        for record in records:
            self._is_done[record.seq] = True
        return records

    def forget(self) -> None:
        self.read.clear()
        self._asked.clear()
        self._sessions.clear()

    def next_unfinished(self, after: int = 0) -> int | None:
        return next((seq for seq in self._view.call_seqs(after) if not self._is_done[seq]), None)

    def rest(self) -> Iterator[tuple[Key, list[Recorded]]]:
        """Give the calls that no transcript has asked after."""
        waiting: dict[Key, list[Recorded]] = {}
        after = 0
        while (start := self.next_unfinished(after)) is not None:
            after = start
            for call in self._view.calls(Filters(after_seq=start - 1, limit=_AT_ONCE)):
                if (found := self._parse(call)) is not None:
                    key, record = found
                    waiting.setdefault(key, []).append(record)
                    if (record.status, record.reason) not in _GOES_ON:
                        yield key, waiting.pop(key)
                after = call.seq
        yield from waiting.items()

    def _ask(self, filters: Filters, session: str | None) -> None:
        # A filter also takes a pattern or a prefix, so it may find more than was asked for.
        for call in self._view.calls(filters):
            if call.session == session and (found := self._parse(call)) is not None:
                self.read.setdefault(found[0], []).append(found[1])

    def _parse(self, call: Call) -> tuple[Key, Recorded] | None:
        if self._is_done[call.seq]:
            return None
        intent = call.entries[0]
        ext, items = intent.get("ext"), pinned(intent, TOOL_INPUT)
        use_id = use_id_of(intent)
        if use_id is None or _INLINE.search(use_id):
            self.others += 1
            self._is_done[call.seq] = True
            return None
        who = claude_text(ext, "tool") or call.action, claude_text(ext, "agent_id") or ""
        about = intent.get("subject"), call.target, items[0]["digest"] if items else None
        record = Recorded(call.seq, call.time, *who, *about, call.status, call.reason)
        return (call.session, use_id), record


def attempts(records: list[Recorded], wanted: int) -> list[list[Recorded]]:
    """Group the intents of one tool use id into calls, of which the transcript has `wanted`.

    A call has one intent for each input that it had, and one more each time it was resumed.
    """
    if len(records) == 1:
        return [records]
    groups: list[list[Recorded]] = []
    for record in sorted(records, key=lambda record: record.agent):
        if groups and (groups[-1][-1].status, groups[-1][-1].reason) in _GOES_ON:
            groups[-1].append(record)
        else:
            groups.append([record])
    spare, joined = len(groups) - max(wanted, 1), groups[:1]
    for group in groups[1:]:
        if spare > 0 and joined[-1][-1].status in ("refused", "unknown"):
            joined[-1] += group
            spare -= 1
        else:
            joined.append(group)
    return joined


def use_id_of(intent: Json) -> str | None:
    items = pinned(intent, TOOL_INPUT)
    return str(items[0]["version"]) if items else claude_text(intent.get("ext"), "tool_use_id")
