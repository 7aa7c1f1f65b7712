"""One conversation of Claude Code, as the hooks in its settings report it to a signer.

The calls live as they do under the SDK adapter. Two things differ. There are no messages, only
hooks. And any event but PreToolUse can be lost on its way without the CLI stopping, so an event
that did not come proves nothing.
"""

import re
import time
import uuid
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from tenbri._calls.call import OpenCall
from tenbri._calls.gate import admit_asked, end_unreported
from tenbri._calls.life import Ending, Reason, Stage
from tenbri._calls.options import Options
from tenbri._claude import hooks, matching
from tenbri._claude.signals import Event, origin_of

from .background import Background
from .protection import RELOAD, SettingsGuard, describing_reloads
from .settings import SECONDS
from .verdicts import AskingSession

Recorded = Callable[[str, str], Awaitable[bool]]
"""Says whether the stream has a call with this conversation id and tool use id."""

_MAX_RECENT = 64
_MARKS = ("hook_event_name", "tool_use_id", "prompt_id", "agent_id", "file_path")
# With no PostToolUse, these are the second sign that a call did not run. Neither is enough alone.
_DENIALS: tuple[tuple[re.Pattern[str], Reason], ...] = (
    (
        re.compile(r"PreToolUse:\S+ hook error|Permission denied by (PermissionRequest )?hook"),
        "hook",
    ),
    (re.compile(r"The user doesn't want to proceed with this tool use"), "callback"),
    (
        re.compile(r"Permission to use .* has been denied|Claude requested permissions ", re.S),
        "rule",
    ),
    (re.compile(r"Cannot .* while in plan mode\.\Z"), "rule"),
)
_UNANSWERED_ASK = re.compile(r"(requires?|needs?) (\w+ )?approval|was blocked")


class Conversation:
    def __init__(self, id: str, options: Options, recorded: Recorded) -> None:
        self.id = id
        self.session = AskingSession([replace(options, describe=describing_reloads(options))])
        self.session.guard = self._guard = SettingsGuard()
        self.last_heard = time.monotonic()
        self._recorded = recorded
        self._background = Background(self.session)
        self._prompt: object = None
        """The latest prompt, if we have heard its turn from the start."""
        self._turn: object = None
        self._recent: OrderedDict[object, tuple[object, float]] = OrderedDict()

    def is_echo(self, event: Event, route: object) -> bool:
        """Say whether `event` has just come by another route, from a second copy of our hooks."""
        listed = event["tool_calls"] if event["hook_event_name"] == "PostToolBatch" else ()
        mark = *map(event.get, _MARKS), *(call["tool_use_id"] for call in listed)
        first, since = self._recent.get(mark, (route, 0.0))
        if first != route and time.monotonic() - since < SECONDS:
            return True
        self._recent[mark] = route, time.monotonic()
        if len(self._recent) > _MAX_RECENT:
            self._recent.popitem(last=False)
        return False

    async def hear(self, event: Event) -> Event:
        """Record what `event` says, and return the hook's answer. It never allows a call."""
        self.last_heard = time.monotonic()
        name = event["hook_event_name"]
        if name in ("PreToolUse", "PreSkillShellCommand", "PermissionRequest"):
            self._guard.look_at(event)
        if name != "UserPromptSubmit":
            self._turn = event.get("prompt_id")
        if (own := _OWN.get(name)) is not None:
            return await own(self, event) or {}
        if (hook := hooks.HOOKS.get(name)) is None:
            return {}
        if hook in (hooks.returned, hooks.failed) and await self._is_older(event, event):
            return {}
        answer = await hooks.answer(self.session, hook, event, None)
        if hook is hooks.returned:
            self._background.note_return(event)
        return {name.rstrip("_"): value for name, value in answer.items()}  # "continue_"

    def end(self) -> None:
        self.session.end_all()

    async def _is_older(self, event: Event, call: Event) -> bool:
        """Say whether another run of the signer recorded the call. That run's end closes it."""
        is_followed = self._prompt is not None and self._prompt == event.get("prompt_id")
        if self.session.uses.of(call["tool_use_id"]) or (is_followed and "agent_id" not in event):
            return False
        return await self._recorded(self.id, call["tool_use_id"])

    async def _prompted(self, event: Event) -> None:
        # A prompt that joins a turn under way has the id of that turn.
        if event.get("prompt_id") != self._turn:
            self._prompt = event.get("prompt_id")
        self._background.note_prompt(event.get("prompt"))

    async def _asked(self, event: Event) -> Event | None:
        if (call := matching.asked_about(self.session, event)) is None:
            return None
        denial = await admit_asked(self.session, call, event["tool_input"])
        self.session.await_verdict(call)
        return hooks.deny_request(denial) if denial else None

    async def _batch(self, event: Event) -> None:
        items = [item for item in event["tool_calls"] if not await self._is_older(event, item)]
        texts: dict[str, list[Any]] = {}
        for item in items:
            texts.setdefault(item["tool_use_id"], []).append(item.get("tool_response"))

        def ending_of(call: OpenCall) -> Ending | None:
            if call.life.stage is not Stage.RELEASED:
                return call.life.on_batch()
            reason = _denial_in(texts[call.id], asked=call.life.asked)
            return call.life.on_denial(reason) if reason else Ending("unknown", "unreported")

        await hooks.batch(self.session, {**event, "tool_calls": items}, None, ending_of)

    async def _interrupted(self, event: Event) -> None:
        calls = [call for call in self.session.unsettled() if call.life.stage is Stage.RELEASED]
        asked = [call for call in calls if call.life.asked]
        # Of two calls that were asked about, one may have had a Yes and be running.
        if event.get("source") == "permission_denied" and len(asked) == 1:
            self.session.end(asked[0], asked[0].life.on_denial("callback"))
        for call in calls:
            if not self._background.runs(call.origin.get("agent_id")):
                self.session.end(call, Ending("unknown", "interrupted"))

    async def _stopped(self, event: Event) -> None:
        self._background.note_running(event.get("background_tasks"))
        for call in self.session.unsettled():
            is_its = call.origin.get("agent_id") == event.get("agent_id")
            if is_its and call.life.stage is not Stage.LAUNCHED:
                self.session.end(call, call.life.on_silence("unreported"))

    async def _ended(self, _event: Event) -> None:
        self.end()

    async def _reconfigured(self, event: Event) -> Event | None:
        """A settings file has changed. We cannot read it, and it may switch these hooks off."""
        if event.get("source") not in ("user_settings", "project_settings", "local_settings"):
            return None
        about = {"file_path": event.get("file_path")}
        call = self.session.open(f"{uuid.uuid4()}:reload", RELOAD, about, origin_of(event))
        if call is not None:
            await end_unreported(self.session, call, Ending("refused", "guard"))
        reason = "Tenbri records this session, so changed settings apply from the next one"
        return {"decision": "block", "reason": reason}


def _denial_in(texts: list[Any], *, asked: bool) -> Reason | None:
    for text in texts:
        if isinstance(text, str):
            for pattern, reason in _DENIALS:
                if pattern.match(text, endpos=100_000):
                    return reason
            if asked and _UNANSWERED_ASK.search(text, endpos=1000):
                return "rule"
    return None


_OWN: dict[str, Callable[[Conversation, Event], Awaitable[Event | None]]] = {
    "UserPromptSubmit": Conversation._prompted,
    "PermissionRequest": Conversation._asked,
    "PostToolBatch": Conversation._batch,
    "Interrupt": Conversation._interrupted,
    "Stop": Conversation._stopped,
    "SubagentStop": Conversation._stopped,
    "SessionEnd": Conversation._ended,
    "ConfigChange": Conversation._reconfigured,
}
