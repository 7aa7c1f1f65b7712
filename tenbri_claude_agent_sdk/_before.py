"""Hooks that fire before a tool runs: ours, and our wrappers around the application's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._approvers import named_approver
from ._entries import Call
from ._gate import admit, admit_asked, approve, implied_approver
from ._session import Callback, Event, Session


async def before(session: Session, event: Event, use_id: str) -> Event | None:
    call = session.find(use_id)
    if call is not None and call.announced:  # the id is tried again, as on resuming
        session.end(call, call.life.on_silence("disconnected"))
        call = None
    call = call or session.open(use_id, event["tool_name"], event["tool_input"], event)
    if call is None:
        return None
    call.announced = True
    denial = await _begin(session, call, event)
    return deny_before(denial) if denial else None


async def _begin(session: Session, call: Call, event: Event) -> str | None:
    """Pin the input that the hooks were given. Whichever of them gets here first does it."""
    if not call.life.unseen:
        async with call.lock:
            return call.denial
    call.locate(event)
    call.life.hold()
    denial = await admit(session, call, event["tool_input"])
    call.life.release()
    return denial


async def their_before(
    session: Session, hook: Callback, event: Event, use_id: str | None, context: object
) -> Any:
    answer = await hook(event, use_id, context)
    said = _said(answer, "PreToolUse")
    use_id = use_id or event.get("tool_use_id") or ""
    if said and session.is_new(use_id):
        session.open(use_id, event["tool_name"], event["tool_input"], event)
    if not said or (call := session.find(use_id)) is None:
        return answer
    decision, rewrite = said.get("permissionDecision"), said.get("updatedInput")
    # A deny or a defer stands as it is, whatever becomes of the intent.
    denial = await _begin(session, call, event) if call.life.unseen else None
    if decision in ("deny", "defer"):
        call.life.veto("hook" if decision == "deny" else "deferred")
        return answer
    denial = denial or await _follow(session, call, event, rewrite, allowed=decision == "allow")
    return deny_before(denial) if denial else answer


async def their_request(
    session: Session, hook: Callback, event: Event, use_id: str | None, context: object
) -> Any:
    call = session.find(use_id)
    if call is None or call.tool != event.get("tool_name"):
        return await hook(event, use_id, context)
    call.contested = True
    denial = await admit_asked(session, call, event["tool_input"])
    answer = await hook(event, use_id, context)
    decision = _said(answer, "PermissionRequest").get("decision")
    behavior = decision.get("behavior") if isinstance(decision, Mapping) else None
    if behavior == "deny":
        call.life.blame = "hook"
    if behavior != "allow" or not isinstance(decision, Mapping):
        return answer
    rewrite = decision.get("updatedInput") or None
    async with call.turn:
        if call.granted:
            return answer
        denial = denial or await _follow(session, call, event, rewrite, allowed=True)
    if denial:
        refusal = {"behavior": "deny", "message": denial}
        return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": refusal}}
    call.life.release()
    return answer


async def _follow(
    session: Session, call: Call, event: Event, rewrite: object, *, allowed: bool
) -> str | None:
    """Record a hook's rewrite, then its allow if a person was named for it."""
    approver = implied_approver(call)
    if isinstance(rewrite, dict):
        if denial := await admit(session, call, rewrite):
            return denial
        approver = named_approver(call.id) or call.approver
    if not allowed or approver is None:
        return call.denial
    return await approve(session, call, rewrite or event["tool_input"], lambda: approver)


def _said(answer: object, event: str) -> Event:
    """Return the part of a hook's answer that the CLI acts on."""
    said = answer.get("hookSpecificOutput") if isinstance(answer, Mapping) else None
    return said if isinstance(said, Mapping) and said.get("hookEventName") == event else {}


def deny_before(denial: str) -> Event:
    said = {"permissionDecision": "deny", "permissionDecisionReason": denial}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}}
