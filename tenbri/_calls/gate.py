"""No intent, no action: the steps that decide whether a call may go on, and the one after it ran.

`admit` and `approve` never raise. They return None to let the call go on, or else the denial.
"""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

from tenbri._format.values import parse_principal
from tenbri._recorder.protocol import NOTHING

from .approvers import Named, take_named
from .call import OpenCall
from .faults import cause, logger
from .life import Ending, Stage
from .session import Session
from .writes import (
    count_unrecorded,
    enclose_output,
    write_approval,
    write_intent,
    write_late_intent,
)


async def admit(session: Session, call: OpenCall, tool_input: Any) -> str | None:
    """Let `call` go on once an intent for `tool_input` is durable."""
    async with call.writing:
        named_for(call)
        if call.life.denial is not None or call.life.unrecorded:
            return call.life.denial
        try:
            if refusal := call.refusal(tool_input):
                return await _refuse(session, call, tool_input, refusal)
            intent = await write_intent(call, tool_input)
            if intent is not None and not intent.degraded:
                await call.waits.durable(intent.pending, call.options.timeout)
                call.options.outbox.catch_up()
        except Exception as error:
            if not call.options.fail_open or not call.options.has_actor(call.scope):
                what = f"the intent, so {call.name} is blocked"
                return _block(session, call, what, error)
            logger.warning("tenbri: %s runs unrecorded (fail-open): %s", call.name, cause(error))
            count_unrecorded(call, call.intent.pending if call.intent else None)
            if call.intent is None:
                call.life.let_through()
            else:
                call.intent.degraded = True  # it may yet land, and then it needs its outcome
        return call.life.denial


async def admit_asked(session: Session, call: OpenCall, tool_input: Any) -> str | None:
    """Like `admit`, for the input that permission is asked for.

    Several callbacks are given it, and one may have rewritten it before the next has started.
    """
    return await (admit(session, call, tool_input) if call.life.ask() else verdict(call))


async def verdict(call: OpenCall) -> str | None:
    """Wait for the entry that another callback is writing, and give the same answer."""
    async with call.writing:
        return call.life.denial


async def allow_by_callback(
    session: Session, call: OpenCall, tool_input: Any, who: Callable[[Any], Any]
) -> str | None:
    """Record that the permission callback allowed `tool_input`.

    `who` is given the person named for the call, if any, and returns the approver.
    """
    async with call.allowing:
        named = implied_approver(call)
        denial = await admit(session, call, tool_input)
        denial = denial or await approve(session, call, tool_input, lambda: who(named))
        if denial is None:
            call.life.grant()
        return denial


async def deny_by_callback(session: Session, call: OpenCall, who: Callable[[], Any]) -> None:
    """Record that the permission callback denied `call`, as its named refuser or `who()`."""
    call.life.suspect("callback")
    try:
        call.refusers["callback"] = named_for(call).refuser or await _principal(who)
    except Exception as error:  # the denial stands
        logger.warning("tenbri: who refused %s is not recorded: %s", call.name, cause(error))
    session.end(call, call.life.on_callback_refusal())


def deny_by_hook(call: OpenCall) -> None:
    """A hook of the application's denied `call`: for its named refuser, if there is one."""
    call.refusers["hook"] = named_for(call).refuser


async def allow_by_rival(
    session: Session, call: OpenCall, tool_input: Any, rewrite: object
) -> str | None:
    """Record the allow of a hook that races the permission callback, unless that has won."""
    async with call.allowing:
        if call.life.granted:
            return None
        denial = await follow_hook(session, call, tool_input, rewrite, allowed=True)
        if denial is None:
            call.life.release()
        return denial


async def follow_hook(
    session: Session, call: OpenCall, tool_input: Any, rewrite: object, *, allowed: bool
) -> str | None:
    """Record a hook's rewrite, then its allow if a person was named for it."""
    approver = implied_approver(call)
    if isinstance(rewrite, dict):
        if denial := await admit(session, call, rewrite):
            return denial
        approver = named_for(call).approver
    if not allowed or approver is None:
        return call.life.denial
    return await approve(session, call, rewrite or tool_input, lambda: approver)


async def approve(
    session: Session, call: OpenCall, tool_input: Any, who: Callable[[], Any]
) -> str | None:
    """Let `call` go on once the approval by `who()`, if that is anyone, is durable."""
    try:
        approver = await _principal(who)
        if approver is not None and not call.life.unrecorded:
            async with call.writing:
                await write_approval(call, tool_input, approver)
    except Exception as error:
        if not call.options.fail_open:
            return _block(session, call, "the approval", error)
        text = "tenbri: %s runs with its approval unrecorded (fail-open): %s"
        logger.warning(text, call.name, cause(error))
        if call.intent is not None:
            call.intent.degraded = True
    return call.life.denial


async def conclude(
    session: Session, call: OpenCall, tool_input: Any, ending: Ending, output: Any
) -> None:
    """Record that `call` ran with `tool_input`, and so ended unless it runs in the background."""
    async with call.writing:
        call.life.start()
        await write_late_intent(call, tool_input, ran=True)
        settled = call.life.on_return(ending)
        # It was allowed by a rule or by a hook that we cannot see, and its running is the proof.
        await _approve_late(call, tool_input, implied_approver(call))
        # What a launch returns is not the task's result.
        result = await enclose_output(call, output) if settled is ending else NOTHING
        session.end(call, settled, result)


async def approve_afterwards(call: OpenCall, approver: Mapping[str, str]) -> None:
    """Record an approval that we hear of after `call` was let go. Failures are logged."""
    async with call.writing:
        # An intent that came after the tool ran is for an input that nobody was asked about.
        if call.intent is not None and not call.intent.degraded:
            await _approve_late(call, json.loads(call.intent.content), approver)


async def end_unreported(session: Session, call: OpenCall, ending: Ending | None) -> None:
    """End a call that no hook saw return, after an intent for the model's input if it has none."""
    if ending is not None and call.intent is None:
        async with call.writing:
            if call.intent is None:
                # The CLI applies the guard's deny rules to a file tool before it calls any hook.
                if ending.status == "refused" and call.refusal(call.input):
                    ending = Ending("refused", "guard")
                    call.life.suspect("guard")
                await write_late_intent(call, call.input, ran=ending.status != "refused")
    session.end(call, ending)


def implied_approver(call: OpenCall) -> Any:
    """Return who was named for `call`, unless it has since been given an input they never saw."""
    return None if call.life.rewritten else named_for(call).approver


def named_for(call: OpenCall) -> Named:
    """Return who was last named for `call`. From now on that name is for this call alone."""
    call.named = take_named(call.id) or call.named
    return call.named


async def _principal(who: Callable[[], Any]) -> Mapping[str, str] | None:
    answer = who()
    if inspect.isawaitable(answer):
        answer = await answer
    return None if answer is None else parse_principal(answer)


async def _approve_late(
    call: OpenCall, tool_input: Any, approver: Mapping[str, str] | None
) -> None:
    if approver is None or call.intent is None or call.intent.approval is not None:
        return
    try:
        await write_approval(call, tool_input, approver, degraded=True)
    except Exception as error:
        logger.warning("tenbri: the approval of %s was not recorded: %s", call.name, cause(error))


async def _refuse(session: Session, call: OpenCall, tool_input: Any, refusal: str) -> str:
    """The guard's refusal stands whatever becomes of the entries, so they are not waited for."""
    logger.warning("tenbri: the guard refused a call of %s", call.name)
    call.life.suspect("guard")
    await write_late_intent(call, tool_input, ran=False)
    call.life.close(refusal)
    session.end(call, Ending("refused", "guard"))
    return refusal


def _block(session: Session, call: OpenCall, what: str, error: Exception) -> str:
    denial, call.obstacle = f"Tenbri could not record {what}: {cause(error)}", error
    logger.warning("tenbri: %s", denial)
    call.life.close(denial)
    has_begun = call.life.stage is Stage.RUNNING  # a decision can be approved while it runs
    session.end(call, Ending("unknown" if has_begun else "refused", "blocked"))
    return denial
