"""Our hooks: what each of Claude Code's hook events does to a call, and what it is answered."""

from collections.abc import Awaitable, Callable
from typing import Any

from tenbri._calls.call import OpenCall
from tenbri._calls.faults import cause, logger
from tenbri._calls.gate import admit, conclude, end_unreported, verdict
from tenbri._calls.life import Ending
from tenbri._calls.session import Session

from . import matching
from .signals import Event, is_launch, is_unanswered, milliseconds, origin_of

Callback = Callable[..., Awaitable[Any]]


async def answer(session: Session, hook: Callback, event: Event, use_id: str | None) -> Event:
    """Run one of `HOOKS`. It never raises: the CLI would take that for "no objection"."""
    try:
        return await hook(session, event, use_id or event.get("tool_use_id")) or {}
    except Exception as error:
        logger.warning("tenbri: a hook failed: %s", cause(error))
        if hook in _GATES and not session.fail_open:
            return deny_before(f"Tenbri could not record the intent: {cause(error)}", _GATES[hook])
        return {}


async def before(session: Session, event: Event, use_id: str) -> Event | None:
    call = matching.announced(session, event, use_id)
    denial = await begin(session, call, event) if call else _guard_unrecorded(session, event)
    return deny_before(denial) if denial else None


async def before_skill_command(session: Session, event: Event, use_id: str) -> Event | None:
    """A skill or a slash command is about to run a shell command from its own text.

    No signal follows. Even the skill's success shows nothing: it succeeds if a hook denies this.
    """
    call = session.open(use_id, event["tool_name"], event["tool_input"], origin_of(event))
    denial = await begin(session, call, event) if call else _guard_unrecorded(session, event)
    if call is not None:
        session.end(call, Ending("unknown", "unreported"))
    return deny_before(denial, "PreSkillShellCommand") if denial else None


def _guard_unrecorded(session: Session, event: Event) -> str | None:
    if session.guard is None:
        return None
    return session.guard.refusal(event["tool_name"], event["tool_input"], event.get("cwd"))


async def begin(session: Session, call: OpenCall, event: Event) -> str | None:
    """Record the input that the hooks were given. Whichever of them gets here first does it."""
    if not call.life.unseen:
        return await verdict(call)
    call.origin |= origin_of(event)
    call.cwd = event.get("cwd")
    call.life.hold()
    denial = await admit(session, call, event["tool_input"])
    call.life.release()
    return denial


def deny_before(denial: str, event: str = "PreToolUse") -> Event:
    said = {"permissionDecision": "deny", "permissionDecisionReason": denial}
    return {"hookSpecificOutput": {"hookEventName": event, **said}}


def deny_request(denial: str) -> Event:
    refusal = {"behavior": "deny", "message": denial}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": refusal}}


async def returned(session: Session, event: Event, use_id: str) -> Event | None:
    if (call := matching.finished(session, event, use_id, ok=True)) is None:
        return None
    response = event.get("tool_response")
    if is_launch(call.tool, response):
        call.life.go_to_background()
    ending = Ending("ok", None, milliseconds(event.get("duration_ms")))
    return await _conclude(session, call, event, ending, response)


async def failed(session: Session, event: Event, use_id: str) -> Event | None:
    if (call := matching.finished(session, event, use_id, ok=False)) is None:
        return None
    took = milliseconds(event.get("duration_ms"))
    if event.get("is_interrupt"):
        ending, error = Ending("unknown", "interrupted", took), None
    elif is_unanswered(call.tool, event.get("error")):
        ending, error = Ending("unknown", "unanswered", took), None
    else:
        ending, error = Ending("error", None, took), event.get("error")
    return await _conclude(session, call, event, ending, error)


async def batch(
    session: Session,
    event: Event,
    _use_id: object,
    ending_of: Callable[[OpenCall], Ending | None] = lambda call: call.life.on_batch(),
) -> None:
    for call in list(matching.listed(session, event)):
        call.origin |= origin_of(event)
        call.cwd = call.cwd or event.get("cwd")
        await end_unreported(session, call, ending_of(call))


async def denied(session: Session, event: Event, use_id: str) -> None:
    if (call := matching.under_way(session, use_id, event)) is not None:
        await end_unreported(session, call, call.life.on_denial("classifier"))


async def stopped(session: Session, event: Event, _use_id: object) -> None:
    if isinstance(event.get("session_id"), str):
        session.end_agent(event["session_id"], None)


async def _conclude(
    session: Session, call: OpenCall, event: Event, ending: Ending, output: Any
) -> Event | None:
    breach = session.note_breach(call) if call.life.unseen else None
    await conclude(session, call, event["tool_input"], ending, output)
    return {"continue_": False, "stopReason": breach} if breach else None


_GATES: dict[Callback, str] = {before: "PreToolUse", before_skill_command: "PreSkillShellCommand"}
HOOKS: dict[str, Callback] = {
    "PreToolUse": before,
    "PreSkillShellCommand": before_skill_command,
    "PostToolUse": returned,
    "PostToolUseFailure": failed,
    "PostToolBatch": batch,
    "PermissionDenied": denied,
}
HOOKS_WITHOUT_MESSAGES = {**HOOKS, "Stop": stopped}
"""For a session whose messages we cannot see, and so not where its turns end."""
