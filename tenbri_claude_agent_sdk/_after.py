"""Hooks that tell how a call ended."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._calls import Ending, milliseconds
from ._entries import Call
from ._gate import conclude, end_unreported
from ._session import Event, Session


async def returned(session: Session, event: Event, use_id: str) -> Event | None:
    call = session.find(use_id)
    if call is None and (session.is_new(use_id) or session.was_refused(use_id)):
        call = session.open(use_id, event["tool_name"], event["tool_input"], event)
    if call is None:
        return None
    response = event.get("tool_response")
    if isinstance(response, Mapping) and not call.tool.startswith("mcp__"):
        launched = response.get("backgroundTaskId") or response.get("status") == "async_launched"
        call.life.background |= bool(launched)
    ending = Ending("ok", None, milliseconds(event.get("duration_ms")))
    return await _conclude(session, call, event, ending, response)


async def failed(session: Session, event: Event, use_id: str) -> Event | None:
    if session.is_new(use_id):
        session.open(use_id, event["tool_name"], event["tool_input"], event)
    if (call := session.find(use_id)) is None:
        return None
    took = milliseconds(event.get("duration_ms"))
    if event.get("is_interrupt"):
        ending, error = Ending("unknown", "interrupted", took), None
    else:
        ending, error = Ending("error", None, took), event.get("error")
    return await _conclude(session, call, event, ending, error)


async def batch(session: Session, event: Event, _use_id: object) -> None:
    for item in event["tool_calls"]:
        if session.is_new(item["tool_use_id"]):
            session.open(item["tool_use_id"], item["tool_name"], item["tool_input"], event)
        if (call := session.find(item["tool_use_id"])) is not None:
            call.locate(event)
            await end_unreported(session, call, call.life.on_batch())


async def denied(session: Session, _event: Event, use_id: str) -> None:
    if (call := session.find(use_id)) is not None:
        await end_unreported(session, call, call.life.on_denial("classifier"))


async def stopped(session: Session, event: Event, _use_id: object) -> None:
    if isinstance(event.get("session_id"), str):
        session.end_agent(event["session_id"], None)


async def _conclude(
    session: Session, call: Call, event: Event, ending: Ending, output: Any
) -> Event | None:
    breach = session.note_breach(call) if call.life.unseen else None
    await conclude(session, call, event["tool_input"], ending, output)
    return {"continue_": False, "stopReason": breach} if breach else None
