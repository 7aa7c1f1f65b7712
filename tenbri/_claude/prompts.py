"""Which prompt each frame from the CLI answers, and so whose scope its calls have.

The prompt that was sent last is not the answer. The CLI queues prompts, runs several as one turn,
and takes one into a turn that is under way. A background subagent works on during later turns,
and the `prompt_id` of its hooks is then that of the later turn. So a prompt is followed by its
`uuid`, and a subagent by the call that launched it.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from tenbri._calls.faults import logger
from tenbri._calls.scope import Scope, common_to
from tenbri._log.write.drafts import new_id

from .signals import Event

REMEMBERED = 10_000
"""How many calls and subagents are remembered with their scope."""


@dataclass(eq=False, slots=True)
class Prompt:
    scope: Scope
    content: Any = None
    """None where the CLI began a turn by itself, as when a background task has ended."""


class TurnListener(Protocol):
    def began(self, prompt: Prompt, init: Event) -> None:
        """`prompt` is part of a turn, whose `init` frame says how the model is set up."""

    def ended(self, prompts: Sequence[Prompt], result: Event | None) -> None:
        """The turn that answered `prompts` is over. With no `result`, it was cut short."""

    def blocked(self, prompt: Prompt) -> None:
        """`prompt` began, and a hook kept it from the model."""

    def dropped(self, prompt: Prompt, session: str | None) -> None:
        """`prompt` will be part of no turn."""


class Prompts:
    def __init__(self, start: Scope, listener: TurnListener | None = None) -> None:
        """`start` is the scope of what precedes any prompt, such as a deferred call's rerun."""
        self._listener = listener
        self.unsent: Exception | None = None
        """Why the latest prompt was not sent, if it was not."""
        self._waiting: dict[str, Prompt] = {}
        self._running: dict[str, Prompt] = {}
        self._init: Event | None = None
        """Of the turn under way."""
        self._session: str | None = None
        self._is_told = False
        """The CLI says when it starts on each prompt. Older ones do not."""
        self._main = self._start = start
        self._of_all: Scope | None = None
        self._woken_by: Scope | None = None
        self._owners: OrderedDict[object, Scope] = OrderedDict()
        """By tool use id, and by the id of a task, which is also that of its subagent."""
        self._tasks: dict[object, Scope] = {}
        self._served: dict[object, Scope] = {}
        """The calls that in-process tools are running."""

    def send(self, uuid: str, content: Any, scope: Scope) -> None:
        """A prompt is about to be written to the CLI."""
        prompt = self._new_prompt(replace(scope, agent=scope.agent or self._start.agent), content)
        if uuid in self._waiting or uuid in self._running:
            self._drop(prompt)  # the CLI takes it for a repeat
            return
        self._waiting[uuid] = prompt
        if not self._is_told and self._init is None and not self._running:
            self._take(uuid)

    def read(self, frame: Event) -> Callable[[], Scope]:
        """Follow `frame`, and return what gives the scope of the calls that it is about."""
        kind = frame.get("type")
        self._session = frame.get("session_id") or self._session
        if kind == "control_request":
            return self._asked(frame["request"])
        if kind == "command_lifecycle":
            self._moved(frame.get("command_uuid", ""), frame.get("state"))
        elif kind == "system":
            self._system(frame)
        elif kind == "result":
            self._end(frame)
        scope = self._of(frame.get("parent_tool_use_id"))
        for block in _blocks(frame):
            if block.get("type") == "tool_use":
                self._remember(block.get("id"), scope)
            self._served.pop(block.get("tool_use_id"), None)
        return lambda: scope

    def close(self) -> None:
        """No further frame can come."""
        waiting, self._waiting = self._waiting, {}
        self._end(None)
        for prompt in waiting.values():
            self._drop(prompt)

    def _asked(self, request: Event) -> Callable[[], Scope]:
        if request.get("subtype") == "mcp_message":
            message = request.get("message") or {}
            if message.get("method") != "tools/call":
                # A server's handlers inherit from the task that starts it, whichever call they run.
                return lambda: common_to(list(self._served.values()) or [self._main])
            use_id = (message["params"].get("_meta") or {}).get("claudecode/toolUseId")
            scope = self._served[use_id] = self._owners.get(use_id, self._main)
            return lambda: scope
        event, use_id = request.get("input") or {}, request.get("tool_use_id")
        if request.get("subtype") != "hook_callback":
            scope = self._owners.get(use_id, self._main)
            return lambda: scope
        scope = self._of(event.get("agent_id"))
        if event.get("hook_event_name") == "PreToolUse":
            self._remember(use_id, scope)
        elif event.get("hook_event_name") in ("PostToolUse", "PostToolUseFailure"):
            self._served.pop(use_id, None)
        return lambda: scope

    def _of(self, launcher: object) -> Scope:
        """Return the scope of the main agent, or of the subagent with this id or launching call."""
        if launcher is None:
            return self._main
        return self._owners.get(launcher) or common_to([*self._tasks.values(), self._main])

    def _system(self, frame: Event) -> None:
        subtype, task = frame.get("subtype"), frame.get("task_id")
        if subtype == "init":
            self._begin(frame)
        elif subtype == "task_started":
            scope = self._tasks[task] = self._of(frame.get("tool_use_id") or task)
            self._remember(task, scope)
        elif subtype == "task_notification" and task in self._tasks:
            self._woken_by = common_to(filter(None, (self._woken_by, self._tasks.pop(task))))
        elif subtype == "session_state_changed" and frame.get("state") == "idle":
            self._woken_by = None

    def _moved(self, uuid: str, state: object) -> None:
        self._is_told = True
        if state == "started" and uuid in self._waiting:
            self._take(uuid)
        elif state in ("completed", "cancelled", "discarded"):
            unstarted = self._running if self._init is None else {}
            if prompt := self._waiting.pop(uuid, None) or unstarted.pop(uuid, None):
                self._drop(prompt)

    def _take(self, uuid: str) -> None:
        prompt = self._running[uuid] = self._waiting.pop(uuid)
        self._of_all = common_to(filter(None, (self._of_all, prompt.scope)))
        scopes = [each.scope for each in self._running.values()]
        self._main = common_to(scopes)
        lost = {name for each in scopes for name in each.context} - {*self._main.context}
        if self._main.agent is None and any(each.agent for each in scopes):
            lost.add("agent()")
        if lost:
            text = (
                "tenbri: the CLI runs prompts that differ in %s as one turn, so its calls lack that"
            )
            logger.warning(text, ", ".join(sorted(lost)))
        if self._init is not None and self._listener is not None:
            self._listener.began(prompt, self._init)

    def _begin(self, init: Event) -> None:
        if self._init is not None:
            return  # it is sent again after compacting
        if not self._is_told:
            for uuid in list(self._waiting):
                self._take(uuid)
        if not self._running:
            prompt = self._new_prompt(self._woken_by or self._of_all or self._start, None)
            self._running[""], self._main = prompt, prompt.scope
        self._init = init
        if self._listener is not None:
            for prompt in self._running.values():
                self._listener.began(prompt, init)

    def _end(self, result: Event | None) -> None:
        if result is not None and self._init is None:
            self._begin({"session_id": self._session})
        running, began = self._running, self._init is not None
        self._running, self._init = {}, None
        if not began:
            for prompt in running.values():
                self._drop(prompt)
        elif self._listener is not None:
            # A prompt that a hook blocked in mid-turn is said to start, but no result names it.
            if answered := (result or {}).get("user_message_uuids"):
                for uuid in [each for each in running if each and each not in answered]:
                    self._listener.blocked(running.pop(uuid))
            self._listener.ended(list(running.values()), result)

    def _new_prompt(self, scope: Scope, content: Any) -> Prompt:
        if self._listener is None:
            return Prompt(replace(scope, turn=None))
        return Prompt(replace(scope, turn=new_id()), content)

    def _drop(self, prompt: Prompt) -> None:
        if self._listener is not None:
            self._listener.dropped(prompt, self._session)

    def _remember(self, owner: object, scope: Scope) -> None:
        self._owners[owner] = scope
        self._owners.move_to_end(owner)
        if len(self._owners) > REMEMBERED:
            self._owners.popitem(last=False)


def _blocks(frame: Event) -> Iterator[Event]:
    message = frame.get("message")
    content = message.get("content") if isinstance(message, Mapping) else None
    if isinstance(content, list):
        yield from (block for block in content if isinstance(block, Mapping))
