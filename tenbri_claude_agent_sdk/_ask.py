"""Our wrapper around the application's `can_use_tool`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny

from ._entries import Call
from ._gate import admit, admit_asked, approve, implied_approver
from ._session import Callback, Session


async def their_ask(
    session: Session, ask: Callback, tool: str, tool_input: Any, context: Any
) -> Any:
    use_id = getattr(context, "tool_use_id", None) or ""
    call = session.find(use_id)
    if call is None or call.tool != tool:
        return await _ask_alone(session, ask, use_id, tool, tool_input, context)
    call.life.hold()
    try:
        if denial := await admit_asked(session, call, tool_input):
            return PermissionResultDeny(message=denial)
        try:
            answer = await ask(tool, tool_input, context)
        except Exception:
            _refused_by_callback(session, call)
            raise
        if not isinstance(answer, PermissionResultAllow):
            _refused_by_callback(session, call)
            return answer
        async with call.turn:
            final = _final_input(answer, tool_input)
            who = _approver(call, implied_approver(call), final, context)
            denial = await admit(session, call, final) or await approve(session, call, final, who)
            call.granted = denial is None
        return PermissionResultDeny(message=denial) if denial else answer
    finally:
        call.life.release()


async def _ask_alone(
    session: Session, ask: Callback, use_id: str, tool: str, tool_input: Any, context: Any
) -> Any:
    """No hook has told us of this call, so there is only the approval to record."""
    answer = await ask(tool, tool_input, context)
    if not isinstance(answer, PermissionResultAllow):
        return answer
    final = _final_input(answer, tool_input)
    if (call := session.select(use_id, tool, final)) is None:
        return answer
    denial = await approve(session, call, final, _approver(call, None, final, context))
    return PermissionResultDeny(message=denial) if denial else answer


def _final_input(answer: PermissionResultAllow, tool_input: Any) -> Any:
    # The SDK sends back the very object that it gave, which the callback may have changed.
    # The CLI reads an empty input as "unchanged".
    return answer.updated_input or tool_input


def _approver(call: Call, named: Any, tool_input: Any, context: Any) -> Callable[[], Any]:
    function = call.options.approver
    return lambda: named or (function(call.tool, tool_input, context) if function else None)


def _refused_by_callback(session: Session, call: Call) -> None:
    call.life.blame = "callback"
    if not call.contested:  # or else the hook's allow may have reached the CLI first
        session.end(call, call.life.on_denial("callback"))
