"""What the CLI's messages say about calls: all that hooks leave out."""

import re
from collections.abc import Iterator, Mapping

from tenbri._calls.call import OpenCall
from tenbri._calls.gate import admit, end_unreported
from tenbri._calls.life import Ending, Reason, Stage
from tenbri._calls.session import Session
from tenbri._calls.writes import write_late_intent

from . import matching
from .signals import Event, blame_for, is_cut_short, milliseconds, result_ending, task_ending

_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9]")


class Frames:
    """Reads one session's frames, in order, before the SDK does."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._tasks: dict[str, tuple[object, OpenCall | None]] = {}
        """The tool use id and call of each running task. A subagent's id is that of its task."""
        self._is_cut_short = False

    async def read(self, frame: Event) -> str | None:
        """Record what `frame` says. Return a denial if it is a call that must not be served."""
        kind = frame.get("type")
        if kind == "control_request":
            request = frame["request"]
            return await self._served(request) if request["subtype"] == "mcp_message" else None
        if kind == "assistant":
            await self._requested(frame)
        elif kind == "user":
            await self._answered(frame)
        elif kind == "system":
            await self._system(frame)
        elif kind == "result":
            await self._refused((frame.get("deferred_tool_use") or {}).get("id"), "deferred")
            for denial in frame.get("permission_denials") or ():
                await self._refused(denial.get("tool_use_id"), "rule")
            if self._is_cut_short and frame.get("terminal_reason") == "aborted_tools":
                self.session.end_agent(None, None)
            self._is_cut_short = False
        return None

    async def _requested(self, frame: Event) -> None:
        session = self.session
        for index, block in _blocks(frame):
            kind = block.get("type", "")
            if kind.endswith("tool_use"):
                parent = frame.get("parent_tool_use_id")
                tasks = [task for task, (use_id, _) in self._tasks.items() if use_id == parent]
                agent = tasks[0] if parent and len(tasks) == 1 else None
                call = matching.requested(session, frame, index, agent)
                if call is not None and kind != "tool_use":  # the API runs it, with no hook
                    call.life.start()
                    await write_late_intent(call, call.input, ran=True)
            elif kind.endswith("_tool_result") and (call := self._under_way(block)):
                content = block.get("content")
                result = content.get("type", "") if isinstance(content, Mapping) else ""
                failed = block.get("is_error") or result.endswith("_error")
                session.end(call, Ending("error" if failed else "ok"))

    async def _answered(self, frame: Event) -> None:
        for _, block in _blocks(frame):
            metas, use_id = frame.get("tool_result_meta") or (), block.get("tool_use_id")
            meta: Event = next((each for each in metas if each.get("id") == use_id), {})
            self._is_cut_short |= is_cut_short(meta)
            if (call := matching.answered(self.session, frame, block, meta)) is None:
                continue
            unseen = call.life.unseen
            ending = result_ending(call.life, bool(block.get("is_error")), meta)
            if unseen and (ending is None or ending.status != "refused"):
                self.session.note_breach(call)
                await write_late_intent(call, call.input, ran=True)
            await end_unreported(self.session, call, ending)

    async def _system(self, frame: Event) -> None:
        subtype, task = frame.get("subtype"), frame.get("task_id")
        if subtype == "permission_denied":
            call = self._under_way(frame)
            if call is not None and call.life.blame is None:
                call.life.suspect(blame_for(frame.get("decision_reason_type")))
        elif not isinstance(task, str):
            return
        elif subtype == "task_started":
            self._tasks[task] = self._launcher(frame)
            self._task_changed(task, {"is_backgrounded": True, **frame})
        elif subtype == "task_updated":
            self._task_changed(task, frame.get("patch") or {})
        elif subtype == "task_notification":
            self._tasks[task] = self._tasks.get(task) or self._launcher(frame)
            self._task_changed(task, {**(frame.get("usage") or {}), **frame})
            self._tasks.pop(task, None)

    def _under_way(self, part: Event) -> OpenCall | None:
        return matching.under_way(self.session, part.get("tool_use_id"), {})

    def _launcher(self, frame: Event) -> tuple[object, OpenCall | None]:
        use_id, taken = frame.get("tool_use_id"), [call for _, call in self._tasks.values()]
        return use_id, matching.launcher(self.session, frame, taken)

    def _task_changed(self, task: str, change: Event) -> None:
        _, call = self._tasks.get(task, (None, None))
        if call is not None and change.get("is_backgrounded"):
            call.life.go_to_background()
        ending = task_ending(change.get("status", ""), milliseconds(change.get("duration_ms")))
        if ending is None:
            return
        self.session.end_agent(None, task)
        if call is None:
            return
        settled = call.life.on_task_end(ending)
        # An update is followed by a notification with the duration, unless the task was killed.
        if change.get("subtype") == "task_notification" or ending.status == "unknown":
            self.session.end(call, settled)

    async def _refused(self, use_id: object, reason: Reason) -> None:
        for call in matching.denied(self.session, use_id):
            await end_unreported(self.session, call, call.life.on_denial(reason))

    async def _served(self, request: Event) -> str | None:
        """An in-process tool is about to run, with the input that every rewrite has led to."""
        message = request.get("message") or {}
        if message.get("method") != "tools/call":
            return None
        params = message["params"]
        server, tool = request["server_name"], params["name"]
        arguments = params.get("arguments", {})
        use = matching.use_under_way(
            self.session,
            (params.get("_meta") or {}).get("claudecode/toolUseId"),
            {"tool_input": arguments},
            lambda call: _is_for(call, server, tool) and call.life.stage is not Stage.RUNNING,
        )
        if use is None or (call := use.call) is None or not _is_for(call, server, tool):
            return None
        denial = await admit(self.session, call, arguments)
        if denial is None:
            call.life.start()
        use.withheld = denial is not None
        return denial


def _is_for(call: OpenCall, server: str, tool: str) -> bool:
    # A permission prompt tool is called on behalf of another call.
    return _NOT_IN_NAME.sub("", call.tool) == _NOT_IN_NAME.sub("", f"mcp{server}{tool}")


def _blocks(frame: Event) -> Iterator[tuple[int, Event]]:
    content = (frame.get("message") or {}).get("content")
    if isinstance(content, list):
        yield from (each for each in enumerate(content) if isinstance(each[1], Mapping))
