"""The calls that one session has open on one stream. Each is ended here, exactly once."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tenbri._recorder.protocol import NOTHING, Enclosure

from .approvers import return_named, take_named
from .call import OpenCall
from .faults import logger
from .guarding import Guarding
from .life import Ending, Reason, Stage
from .metrics import count_ending
from .options import Options
from .scope import inherited_scope
from .uses import Uses
from .waits import ON_LOOP, Waits
from .writes import write_ending


class Session:
    def __init__(self, options: Sequence[Options], waits: Waits = ON_LOOP) -> None:
        """`options` are all for one stream. The first that selects a tool records it."""
        self.options = tuple(options)
        self.recorder = options[0].recorder
        self.fail_open = all(each.fail_open for each in options)
        self.guard: Guarding | None = None
        self.hooks_off = False
        self.breach: str | None = None
        """Why the session must stop."""
        self._waits = waits
        self.uses = Uses()
        self._pid = os.getpid()
        self._open: dict[OpenCall, bool] = {}
        self._unregister: Callable[[], object] | None = None

    def select(self, use_id: str, tool: str, tool_input: Any) -> OpenCall | None:
        """Return a call that is not yet open, or None if `tool` is not to be recorded."""
        for options in self.options:
            try:
                if not options.selects(tool):
                    continue
                fault = None
            except Exception as error:
                fault = error
            scope, waits = inherited_scope(), self._waits
            return OpenCall(use_id, tool, options, tool_input, fault, scope=scope, waits=waits)
        return None

    def open(
        self, use_id: str, tool: str, tool_input: Any, origin: Mapping[str, str]
    ) -> OpenCall | None:
        call = self.select(use_id, tool, tool_input)
        if call is None:
            return None
        if self._pid != os.getpid():
            self._pid, self._open, self._unregister = os.getpid(), {}, None
        call.origin |= origin
        call.guard = self.guard
        self._open[call] = True
        if self._unregister is None and not self.recorder.closed:
            self._unregister = self.recorder.on_close(self._outlive_stream)
        return call

    def open_calls(self) -> list[OpenCall]:
        return list(self._open)

    def end(self, call: OpenCall, ending: Ending | None, output: Enclosure = NOTHING) -> None:
        """Queue the outcome of `call`, unless it has one or `ending` is None."""
        # The stream may be closing on another thread: whoever takes the call out ends it.
        if ending is None or not self._open.pop(call, False):
            return
        call.life.close(f"Tenbri has closed the record of this call of {call.name}")
        self.uses.close(call, ending)
        if ending.reason == "deferred":
            return_named(call.id, call.named)
        else:
            take_named(call.id)
        write_ending(call, ending, output)
        count_ending(ending)
        if not self._open and (unregister := self._unregister) is not None:
            self._unregister = None
            unregister()

    def end_agent(self, session: str | None, agent: str | None) -> None:
        """End the calls that an agent left open. What it launched goes on without it."""
        calls = [
            call
            for call in list(self._open)
            if call.origin.get("agent_id") == agent
            and session in (None, call.origin.get("session"))
            and call.life.stage is not Stage.LAUNCHED
        ]
        self._end_silent(calls, "interrupted")

    def end_all(self) -> None:
        if self._pid == os.getpid():  # a forked child leaves them to its parent
            self._end_silent(list(self._open), "disconnected")

    def note_breach(self, call: OpenCall) -> str | None:
        """`call` ran, and no intent came before it. Return why to stop, unless failing open."""
        self.hooks_off = True
        if call.options.fail_open:
            logger.warning("tenbri: %s ran before its intent was recorded (fail-open)", call.name)
            return None
        self.breach = (
            f"{call.name} ran without an intent, so Tenbri stopped the session: "
            "the CLI did not call its PreToolUse hook"
        )
        logger.warning("tenbri: %s", self.breach)
        return self.breach

    def _outlive_stream(self) -> None:
        """The stream is closing and the CLI goes on, so a call that fails open may yet run."""
        self.hooks_off |= any(options.fail_open for options in self.options)
        self.end_all()

    def _end_silent(self, calls: Iterable[OpenCall], reason: Reason) -> None:
        for call in calls:
            self.end(call, call.life.on_silence(reason, hooks_off=self.hooks_off))
