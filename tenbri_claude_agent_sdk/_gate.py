"""No intent, no action: the steps that decide whether a call may go on, and the one after it ran.

`admit` and `approve` never raise. They return None to let the call go on, or else the denial.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import tenbri

from ._approvers import named_approver
from ._calls import Ending
from ._entries import Call
from ._faults import cause, logger
from ._session import Session
from ._writes import count_unrecorded, digest_output, pin, pin_late, write_approval


async def admit(session: Session, call: Call, tool_input: Any) -> str | None:
    """Let `call` go on once an intent that pins `tool_input` is durable."""
    async with call.lock:
        call.approver = named_approver(call.id) or call.approver
        if call.denial is not None or call.unrecorded:
            return call.denial
        try:
            intent = await pin(call, tool_input)
            if intent is not None and not intent.degraded:
                await intent.pending.wait(call.options.timeout)
                call.options.outbox.catch_up()
        except Exception as error:
            if not call.options.fail_open:
                what = f"the intent, so {call.name} is blocked"
                return _block(session, call, f"Tenbri could not record {what}: {cause(error)}")
            logger.warning("tenbri: %s runs unrecorded (fail-open): %s", call.name, cause(error))
            count_unrecorded(call, call.intent.pending if call.intent else None)
            if call.intent is None:
                call.unrecorded = True
            else:
                call.intent.degraded = True  # it may yet land, and then it needs its outcome
        return call.denial


async def admit_asked(session: Session, call: Call, tool_input: Any) -> str | None:
    """Like `admit`, for the input that permission is asked for.

    Several callbacks are given it, and one may have rewritten it before the next has started.
    """
    if call.asked:
        async with call.lock:
            return call.denial
    call.asked = True
    return await admit(session, call, tool_input)


async def approve(
    session: Session, call: Call, tool_input: Any, who: Callable[[], Any]
) -> str | None:
    """Let `call` go on once the approval by `who()`, if that is anyone, is durable."""
    try:
        approver = who()
        if inspect.isawaitable(approver):
            approver = await approver
        if approver is not None and not call.unrecorded:
            async with call.lock:
                await write_approval(call, tool_input, tenbri.parse_principal(approver))
    except Exception as error:
        if not call.options.fail_open:
            return _block(session, call, f"Tenbri could not record the approval: {cause(error)}")
        text = "tenbri: %s runs with its approval unrecorded (fail-open): %s"
        logger.warning(text, call.name, cause(error))
        if call.intent is not None:
            call.intent.degraded = True
    return call.denial


async def conclude(
    session: Session, call: Call, tool_input: Any, ending: Ending, output: Any
) -> None:
    """Record that `call` ran with `tool_input`, and so ended unless it runs in the background."""
    async with call.lock:
        call.life.start()
        await pin_late(call, tool_input, ran=True)
        settled = call.life.on_return(ending)
        await _approve_late(call, tool_input)
        # What a launch returns is not the task's result.
        result = await digest_output(call, output) if settled is ending else None
        session.end(call, settled, result)


async def end_unreported(session: Session, call: Call, ending: Ending | None) -> None:
    """End a call that no hook saw return, first pinning the model's input if nothing has."""
    if ending is not None and call.intent is None:
        async with call.lock:
            if call.intent is None:
                await pin_late(call, call.input, ran=ending.status != "refused")
    session.end(call, ending)


def implied_approver(call: Call) -> Any:
    """Return who was named for `call`, unless it has since been given an input they never saw."""
    return None if call.rewritten else named_approver(call.id) or call.approver


async def _approve_late(call: Call, tool_input: Any) -> None:
    # It was allowed by a rule or by a hook that we cannot see, and its running is the proof.
    approver = implied_approver(call)
    if approver is None or call.intent is None or call.intent.approval is not None:
        return
    try:
        await write_approval(call, tool_input, approver, degraded=True)
    except Exception as error:
        logger.warning("tenbri: the approval of %s was not recorded: %s", call.name, cause(error))


def _block(session: Session, call: Call, denial: str) -> str:
    logger.warning("tenbri: %s", denial)
    call.denial = denial
    session.end(call, Ending("refused", "blocked"))
    return denial
