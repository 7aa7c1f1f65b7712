"""Where the hooks of Claude Code meet a served stream: one `Receiver` for each token."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from tenbri._calls.describe import Describer, parse_actions
from tenbri._calls.options import Options
from tenbri._calls.outbox import Outbox
from tenbri._calls.tools import parse_tools
from tenbri._claude.crosscheck.recorded import use_id_of
from tenbri._claude.targets import default_describe
from tenbri._format.values import parse_principal
from tenbri._format.wire import PASS_VARIABLE, Rights
from tenbri._hooks.receiver import Receiver
from tenbri._stream import Tenbri
from tenbri.errors import StoreRefusedError

from .limits import Share
from .token_recorder import TokenRecorder

TIMEOUT = 10.0
"""Seconds for an entry to become durable. The hooks wait longer, so they hear the refusal."""


class Relay:
    def __init__(self, log: Tenbri, silence_seconds: float) -> None:
        self._log, self._silence_seconds = log, silence_seconds
        self._receivers: dict[TokenRecorder, Receiver] = {}

    def receiver(self, recorder: TokenRecorder, share: Share) -> Receiver:
        async def recorded(conversation: str, use_id: str) -> bool:
            return await share.study(lambda: self._has_call(conversation, use_id))

        if recorder not in self._receivers:
            describe = Describer(parse_actions(None), self._log.actions, default_describe)
            principal, everything = principal_of(recorder.rights), parse_tools(None)
            options = Options(
                Outbox(recorder), principal, describe, everything, None, False, TIMEOUT
            )
            self._receivers[recorder] = Receiver(options, person_of(recorder.rights), recorded)
        return self._receivers[recorder]

    def tend(self) -> None:
        """Close the silent conversations, and renew the leases of the others' intents."""
        for recorder, receiver in self._receivers.items():
            receiver.tend(self._silence_seconds)
            if intents := receiver.open_intents():
                with suppress(StoreRefusedError):  # a token past its limit stops no other's round
                    recorder.renew(dict.fromkeys(intents, 0))

    def _has_call(self, conversation: str, use_id: str) -> bool:
        calls = self._log.calls(session=conversation)
        return any(use_id_of(call.entries[0]) == use_id for call in calls)


async def await_adapter(recorder: TokenRecorder, use_id: str) -> str | None:
    """Wait until the Python adapter's intent for a call is durable. Otherwise return a denial.

    The CLI calls the adapter's hook and ours at once. A pass alone is never enough, since whoever
    has a token can make one.
    """
    loop = asyncio.get_running_loop()
    deadline, nap = loop.time() + TIMEOUT, 0.001
    while (intent := recorder.recent.get(use_id)) is None or not intent.done():
        if loop.time() > deadline:
            break
        await asyncio.sleep(nap)
        nap = min(nap * 2, 0.05)
    if intent is not None and intent.done() and intent.exception() is None:
        return None
    return (
        "Tenbri's hooks are installed here, and leave this session to the Python adapter, which "
        "has not recorded this call. Have the adapter record every tool, or, if it does not run "
        f"this session, unset {PASS_VARIABLE}"
    )


def principal_of(rights: Rights) -> Mapping[str, str]:
    """Hooks do not say who acts, so the token must."""
    if len(rights.principals) != 1 or "*" in rights.principals[0]:
        message = f"hooks need a token with one --principal and no *, which {rights.name} is not"
        raise StoreRefusedError(message, reason="forbidden")
    return parse_principal(rights.principals[0])


def person_of(rights: Rights) -> Mapping[str, str] | None:
    """Return the one person whom the token may name as an approver, if there is just one."""
    only = rights.approvers[0] if len(rights.approvers) == 1 else ""
    return parse_principal(only) if only.startswith("person:") and "*" not in only else None
