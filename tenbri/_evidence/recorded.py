"""The tool calls in a stream, cut down to what a transcript can be held against."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from sys import intern

from msgspec import Struct

from tenbri._views.rows import Call, claude_text

from .stories import TOOL_INPUT, pinned

_GOES_ON = (("refused", "superseded"), ("refused", "deferred"))


class Recorded(Struct, gc=False):
    """One intent, and how it ended."""

    seq: int
    time: str
    tool: str
    agent: str
    subject: str | None
    target: str | None
    digest: str
    status: str
    reason: str | None


Records = dict[tuple[str | None, str], list[Recorded]]
"""By session and tool use id."""


def collect(calls: Iterable[Call]) -> tuple[Records, int]:
    """Return the calls that name a tool use id, and how many others there are."""
    records: Records = defaultdict(list)
    others = 0
    for call in calls:
        intent = call.entries[0]
        if not (items := pinned(intent, TOOL_INPUT)):
            others += 1
            continue
        tool = intern(claude_text(intent.get("ext"), "tool") or call.action)
        agent = intern(claude_text(intent.get("ext"), "agent_id") or "")
        about = intent.get("subject"), call.target, items[0]["digest"]
        record = Recorded(
            call.seq, call.time, tool, agent, *about, intern(call.status), call.reason
        )
        records[call.session and intern(call.session), items[0]["version"]].append(record)
    return dict(records), others


def attempts(records: list[Recorded], wanted: int) -> list[list[Recorded]]:
    """Group the intents of one tool use id into calls, of which the transcript has `wanted`.

    A call has one intent for each input that it had, and one more each time it was resumed.
    """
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
