"""Our wrapper around the application's `can_use_tool`."""

from typing import Any

from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny

from tenbri._calls.call import OpenCall
from tenbri._calls.gate import admit_asked, allow_by_callback, approve, deny_by_callback
from tenbri._calls.life import Stage
from tenbri._calls.session import Session
from tenbri._claude import matching
from tenbri._claude.hooks import Callback
from tenbri._claude.respelling import spell


async def their_ask(
    session: Session, ask: Callback, tool: str, tool_input: Any, context: Any
) -> Any:
    use_id = getattr(context, "tool_use_id", None) or ""
    event = {"tool_name": tool, "tool_input": tool_input}
    call = matching.under_way(session, use_id, event, _is_unasked)
    if call is None or call.tool != tool:
        return await _ask_alone(session, ask, use_id, tool, tool_input, context)
    call.life.hold()
    try:
        if denial := await admit_asked(session, call, tool_input):
            return PermissionResultDeny(message=denial)
        try:
            answer = await ask(tool, tool_input, context)
        except Exception:
            session.end(call, call.life.on_callback_refusal())
            raise
        if isinstance(answer, PermissionResultDeny):
            await deny_by_callback(session, call, lambda: _approver(call, tool_input, context))
            return answer
        if not isinstance(answer, PermissionResultAllow):
            session.end(call, call.life.on_callback_refusal())
            return answer
        final = _final_input(answer, tool_input)
        denial = await allow_by_callback(
            session, call, final, lambda named: named or _approver(call, final, context)
        )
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
    call.spell = spell
    denial = await approve(session, call, final, lambda: _approver(call, final, context))
    return PermissionResultDeny(message=denial) if denial else answer


def _is_unasked(call: OpenCall) -> bool:
    return call.life.stage is not Stage.HELD and not call.life.granted


def _final_input(answer: PermissionResultAllow, tool_input: Any) -> Any:
    # The SDK sends back the very object that it gave, which the callback may have changed.
    # The CLI reads an empty input as "unchanged".
    return answer.updated_input or tool_input


def _approver(call: OpenCall, tool_input: Any, context: Any) -> Any:
    function = call.options.approver
    return function(call.tool, tool_input, context) if function else None
