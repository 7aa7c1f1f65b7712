"""The conversations of one token: each event goes to its own, and silent ones are closed."""

import math
import time
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from tenbri._calls.gate import allow_by_callback, deny_by_callback
from tenbri._calls.options import Options
from tenbri._claude import matching
from tenbri._claude.signals import Event
from tenbri.errors import NotFoundError, StoreRefusedError

from .conversation import Conversation, Recorded
from .telemetry import PermissionVerdict

SILENCE_SECONDS = 3600.0
"""How long a conversation may say nothing before its open calls become `unknown`."""
MAX_CONVERSATIONS = 10_000
_FIRST_BATCH_SECONDS = 10.0


class Receiver:
    """For the server's event loop. `person` is who answers the prompts in this token's terminal."""

    def __init__(
        self, options: Options, person: Mapping[str, str] | None, recorded: Recorded
    ) -> None:
        self._options, self._person, self._recorded = options, person, recorded
        self._conversations: OrderedDict[str, Conversation] = OrderedDict()
        """The one that has been silent for longest comes first."""
        self._telemetry_until: float | None = None
        """Until when a verdict is worth waiting for. The first batch may be on its way."""

    async def hear(self, event: Event, *, route: object, in_terminal: bool) -> Event:
        """Record a hook's event, and return the answer."""
        id = event["session_id"]
        if (conversation := self._conversations.get(id)) is None:
            if len(self._conversations) >= MAX_CONVERSATIONS:
                self._conversations.popitem(last=False)[1].end()
            conversation = self._conversations[id] = Conversation(id, self._options, self._recorded)
        self._conversations.move_to_end(id)
        if conversation.is_echo(event, route):
            return {}
        # An SDK's callback has the same `source` in telemetry as a person at a terminal.
        conversation.session.person = self._person if in_terminal and self._may_hear() else None
        answer = await conversation.hear(event)
        if event["hook_event_name"] == "SessionEnd" and not conversation.session.is_waiting:
            self._conversations.pop(id, None)
        return answer

    async def take(self, verdicts: list[PermissionVerdict]) -> None:
        """Take in a batch of telemetry."""
        self._telemetry_until = math.inf
        for verdict in verdicts:
            if (conversation := self._conversations.get(verdict.conversation)) is not None:
                await conversation.session.take(verdict)

    async def decide(
        self, id: str | None, use_id: str, tool_input: Any, by: Mapping[str, str], *, allows: bool
    ) -> None:
        """Record what `by` answered to an application's permission callback."""
        event = {"tool_input": tool_input}
        found = [
            (conversation.session, call)
            for conversation in self._conversations.values()
            if id in (None, conversation.id)
            if (call := matching.under_way(conversation.session, use_id, event))
        ]
        if len(found) > 1:
            found = [each for each in found if matching.has_input(each[1], tool_input)]
        if len(found) != 1:
            raise NotFoundError(
                "no one open call of this token has that tool_use_id: check that the hooks are "
                "installed, and give session_id if ids are reused"
            )
        [(session, call)] = found
        call.life.ask()
        if not allows:
            await deny_by_callback(session, call, lambda: by)
        elif denial := await allow_by_callback(session, call, tool_input, lambda _: by):
            raise StoreRefusedError(denial)

    def open_intents(self) -> list[str]:
        sessions = [conversation.session for conversation in self._conversations.values()]
        calls = [call for session in sessions for call in session.open_calls()]
        return [call.intent.pending.id for call in calls if call.intent is not None]

    def tend(self, seconds: float) -> None:
        """Try failed outcomes again, and close the conversations that are silent for `seconds`."""
        self._options.outbox.catch_up()
        deadline = time.monotonic() - seconds
        while self._conversations:
            oldest = next(iter(self._conversations.values()))
            if oldest.last_heard > deadline:
                return
            self._conversations.pop(oldest.id).end()

    def _may_hear(self) -> bool:
        now = time.monotonic()
        if self._telemetry_until is None:
            self._telemetry_until = now + _FIRST_BATCH_SECONDS
        return now < self._telemetry_until
