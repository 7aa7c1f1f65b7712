"""Watching the application's own hooks, which can change a call's input, allow it or deny it."""

from collections.abc import Mapping
from typing import Any

from tenbri._calls.gate import admit_asked, allow_by_rival, deny_by_hook, follow_hook, named_for
from tenbri._calls.session import Session

from . import matching
from .hooks import Callback, begin, deny_before, deny_request
from .signals import Event


async def their_before(
    session: Session, hook: Callback, event: Event, use_id: str | None, context: object
) -> Any:
    answer = await hook(event, use_id, context)
    said = _said(answer, "PreToolUse")
    use_id = use_id or event.get("tool_use_id") or ""
    if (call := matching.hooked(session, event, use_id)) is None:
        return answer
    named_for(call)  # before another call with this id can take the name
    if not said:
        return answer
    decision, rewrite = said.get("permissionDecision"), said.get("updatedInput")
    # A deny or a defer stands as it is, whatever becomes of the intent.
    denial = await begin(session, call, event) if call.life.unseen else None
    if decision in ("deny", "defer"):
        call.life.veto("hook" if decision == "deny" else "deferred")
        if decision == "deny":
            deny_by_hook(call)
        return answer
    denial = denial or await follow_hook(
        session, call, event["tool_input"], rewrite, allowed=decision == "allow"
    )
    return deny_before(denial) if denial else answer


async def their_request(
    session: Session, hook: Callback, event: Event, use_id: str | None, context: object
) -> Any:
    call = matching.under_way(session, use_id, event, lambda call: not call.life.contested)
    if call is None or call.tool != event.get("tool_name"):
        return await hook(event, use_id, context)
    call.life.contest()
    denial = await admit_asked(session, call, event["tool_input"])
    answer = await hook(event, use_id, context)
    decision = _said(answer, "PermissionRequest").get("decision")
    behavior = decision.get("behavior") if isinstance(decision, Mapping) else None
    if behavior == "deny":
        call.life.suspect("hook")
        deny_by_hook(call)
    if behavior != "allow" or not isinstance(decision, Mapping):
        return answer
    rewrite = decision.get("updatedInput") or None
    denial = denial or await allow_by_rival(session, call, event["tool_input"], rewrite)
    return deny_request(denial) if denial else answer


def _said(answer: object, event: str) -> Event:
    """Return the part of a hook's answer that the CLI acts on."""
    said = answer.get("hookSpecificOutput") if isinstance(answer, Mapping) else None
    return said if isinstance(said, Mapping) and said.get("hookEventName") == event else {}


WATCHERS: dict[str, Callback] = {"PreToolUse": their_before, "PermissionRequest": their_request}
