"""What a person answered at Claude Code's permission prompt.

No hook tells a person's Yes from another hook's allow. The CLI's telemetry does, but it is sent
in batches, and often arrives after the call has ended. An outcome must cite its approval, so the
outcome of a call that was asked about waits a little for the verdict.
"""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from tenbri._calls.call import OpenCall
from tenbri._calls.gate import approve_afterwards
from tenbri._calls.life import Ending, Stage
from tenbri._calls.options import Options
from tenbri._calls.session import Session
from tenbri._claude.signals import blame_for
from tenbri._recorder.protocol import NOTHING, Enclosure

from .telemetry import PermissionVerdict

PATIENCE = 30.0
"""How many seconds an outcome waits. The CLI's default is to send a batch every five."""
_MAX_ASKED = 256


class AskingSession(Session):
    def __init__(self, options: Sequence[Options]) -> None:
        super().__init__(options)
        self.person: Mapping[str, str] | None = None
        """Who answers its prompts. None unless it is a terminal that sends us telemetry."""
        self._asked: deque[OpenCall] = deque(maxlen=_MAX_ASKED)
        self._held: dict[OpenCall, tuple[Ending, Enclosure]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._held)

    def unsettled(self) -> list[OpenCall]:
        return [call for call in self.open_calls() if call not in self._held]

    def await_verdict(self, call: OpenCall) -> None:
        if self.person is not None and call not in self._asked:
            self._asked.append(call)

    def end(self, call: OpenCall, ending: Ending | None, output: Enclosure = NOTHING) -> None:
        if ending is None or call in self._held:
            return
        if call not in self._asked or ending.reason in ("blocked", "guard"):
            super().end(call, ending, output)
        elif call.life.denial is None:
            self._held[call] = ending, output
            asyncio.get_running_loop().call_later(PATIENCE, self._release, call)

    def _outlive_stream(self) -> None:
        self._asked.clear()
        for call in list(self._held):
            self._release(call)
        super()._outlive_stream()

    async def take(self, verdict: PermissionVerdict) -> None:
        """Give `verdict` to the first call with its id that has had none."""
        call = next((call for call in self._asked if call.id == verdict.use_id), None)
        if call is None or (verdict.source == "config" and len(self.uses.of(call.id)) > 1):
            return  # a rule's verdict may be of a call that was never asked about
        person = self.person if verdict.is_by_person else None
        if verdict.allows and person is not None:
            await approve_afterwards(call, person)
        with suppress(ValueError):  # the same batch was sent twice
            self._asked.remove(call)
        if not verdict.allows and call.life.stage is Stage.RELEASED:
            self._held.pop(call, None)
            call.refusers["callback"] = person
            self.end(call, call.life.on_denial(blame_for(verdict.source)))
        self._release(call)

    def _release(self, call: OpenCall) -> None:
        if (held := self._held.pop(call, None)) is not None:
            super().end(call, *held)
