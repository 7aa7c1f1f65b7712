"""The tool calls in the CLI's transcripts. An input is kept only until its result is read."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from tenbri._claude.signals import parse_notification
from tenbri._format.values import Json

from .endings import TASK_ENDINGS, ToldEnding, as_object, as_text, launched_task, told_ending
from .sessions import origin_of, session_of


class Told(Struct, gc=False):
    """One call, as a transcript tells it."""

    session: str
    id: str
    tool: str | None
    agent: str
    time: str
    file: str
    line: int
    message: str | None = None
    origin: str | None = None
    """The session that made the call, if this one was forked from it and holds only a copy."""
    ending: ToldEnding = ToldEnding.NO_RESULT
    row: str | None = None
    """The id of its row, which tells it from a call with the same id in the same message."""
    task: str | None = None
    """The background task that it became."""
    rewritten: bool = False
    """A hook or a callback changed the input, and the transcript does not say to what."""
    agreeing: tuple[str, ...] = ()
    """The recorded digests that its input has."""
    is_certain: bool = False
    """Whether its input is known to have no other digest."""


OnInput = Callable[[Told, Any, set[str]], None]
"""Given each call with its input, and the working directories that it may have had."""


_Waiting = tuple[Told, Any, set[str]]


class Transcripts:
    """The transcripts of one family of sessions."""

    def __init__(self, on_input: OnInput) -> None:
        self.last_times: dict[str, str] = {}
        self._on_input = on_input
        self._calls: dict[tuple[object, ...], Told] = {}
        self._started: dict[tuple[str, str], Told] = {}
        self._tasks: dict[tuple[str, str | None], ToldEnding] = {}
        self._tasks_by_use: dict[tuple[str, str], ToldEnding] = {}
        self._latest: dict[tuple[str, str, str], Told] = {}
        self._waiting: dict[tuple[str, str, str], list[_Waiting]] = {}

    def read(self, path: str, rows: Iterable[tuple[int, Json]]) -> None:
        session = None
        for line, row in rows:
            if row.get("sessionId") != session:
                session = session_of(row)
            if session and isinstance(row.get("type"), str):
                self._take(row, session, path, line)
        for queue in self._waiting.values():
            for waiting in queue:
                self._on_input(*waiting)
        self._waiting.clear()
        self._latest.clear()

    def calls(self) -> list[Told]:
        """Return the calls of all that was read."""
        calls, started = list(self._calls.values()), dict(self._started)
        for call in calls:
            key = call.session, call.id
            if call.ending is ToldEnding.LAUNCHED:
                by_use = self._tasks_by_use.get(key, call.ending)
                call.ending = self._tasks.get((call.session, call.task), by_use)
            if started.pop(key, None) and call.ending is ToldEnding.NO_RESULT:
                call.ending = ToldEnding.STARTED
        return calls + list(started.values())  # the CLI died before it wrote the model's turn

    def _take(self, row: Json, session: str, path: str, line: int) -> None:
        agent, time, kind = row.get("agentId"), row.get("timestamp"), row["type"]
        agent, time = (agent and as_text(agent)) or "", time if isinstance(time, str) else ""
        if time and time > self.last_times.get(session, ""):
            self.last_times[session] = time
        if kind in ("assistant", "user"):
            message = as_object(row.get("message"))
            blocks = message.get("content")
            for place, block in enumerate(blocks) if isinstance(blocks, list) else ():
                form = str(block.get("type")) if isinstance(block, dict) else ""
                if form.endswith("tool_use") and (use_id := as_text(block.get("id"))):
                    tool, message_id = as_text(block.get("name")), as_text(message.get("id"))
                    call = Told(session, use_id, tool, agent, time, path, line, message_id)
                    self._begin(call, row, place, block.get("input"))
                elif form.endswith("tool_result") and (use_id := as_text(block.get("tool_use_id"))):
                    self._end(Told(session, use_id, None, agent, time, path, line), row, block)
        elif kind == "call-started" and (use_id := as_text(row.get("toolUseId"))):
            call = Told(session, use_id, as_text(row.get("name")), agent, time, path, line)
            call.ending, call.origin = ToldEnding.STARTED, _origin(row, session)
            self._started[session, use_id] = call
        elif (attachment := as_object(row.get("attachment"))).get("type") == "hook_deferred_tool":
            if deferred := self._latest.get((session, agent, str(attachment.get("toolUseID")))):
                deferred.ending = ToldEnding.DEFERRED
        elif kind in ("queue-operation", "attachment"):
            self._note_task(session, row.get("content") or attachment.get("prompt"))

    def _begin(self, call: Told, row: Json, place: int, tool_input: Any) -> None:
        key = call.session, call.agent, call.id
        call.origin, call.row = _origin(row, call.session), as_text(row.get("uuid"))
        # A row can be written twice, and a file given twice.
        same = call.session, call.id, call.message or (call.file, call.line), call.row, place
        call = self._latest[key] = self._calls.setdefault(same, call)
        queue = []
        for earlier in self._waiting.get(key, ()):
            if earlier[0] is not call and call.message and earlier[0].message == call.message:
                queue.append(earlier)
            else:
                self._on_input(*earlier)
        self._waiting[key] = [*queue, (call, tool_input, _folders(row))]

    def _end(self, orphan: Told, row: Json, block: Json) -> None:
        key = orphan.session, orphan.agent, orphan.id
        if queue := self._waiting.get(key):
            place = 0
            if len(queue) > 1:
                source = row.get("sourceToolAssistantUUID")
                place = next((at for at, each in enumerate(queue) if each[0].row == source), 0)
            call, tool_input, folders = queue.pop(place)
            if not queue:
                del self._waiting[key]
            _finish(call, row, block, tool_input)
            self._on_input(call, tool_input, folders | _folders(row))
        elif key not in self._latest and (key[0], key[2]) not in self._calls:
            # A result whose call was taken out of the transcript still shows that there was one.
            orphan.origin = _origin(row, orphan.session)
            self._calls[key[0], key[2]] = orphan
            _finish(orphan, row, block, None)

    def _note_task(self, session: str, text: object) -> None:
        task, use_id, status = parse_notification(text)
        if ending := TASK_ENDINGS.get(status or ""):
            if task is not None:
                self._tasks.setdefault((session, task), ending)
            if use_id is not None:
                self._tasks_by_use.setdefault((session, use_id), ending)


def _finish(call: Told, row: Json, block: Json, tool_input: Any) -> None:
    call.ending = told_ending(row, block, call.tool, tool_input)
    call.rewritten = bool(row.get("executedInput"))
    if call.ending is ToldEnding.LAUNCHED:
        call.task = as_text(launched_task(row, block, call.tool))


def _origin(row: Json, session: str) -> str | None:
    origin = origin_of(row)
    return None if origin == session else origin


def _folders(row: Json) -> set[str]:
    return {folder} if isinstance(folder := row.get("cwd"), str) and folder else set()
