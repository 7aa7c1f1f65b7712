"""The drafts that a call writes: its intent, its approval and its outcome."""

from collections.abc import Mapping
from typing import Any

from tenbri._format.values import Json, format_principal
from tenbri._recorder.protocol import Content

from .call import Intent, OpenCall
from .describe import Description, tool_name
from .life import Ending
from .options import TOOLS


def intent_draft(call: OpenCall, description: Description, *, degraded: bool, pinned: bool) -> Json:
    """An intent that is not `pinned` has no digest of its input, whose version gives the id."""
    ext = {"tool": call.name, **call.origin, "tool_use_id": None if pinned else tool_name(call.id)}
    if call.options.names is not TOOLS:
        ext = {}
    ours = {
        "context": dict(call.scope.context) or None,
        "arguments": dict(description.arguments) or None,
        "keys_in_reach": call.has_keys_in_reach or None,
    }
    return {
        **_shared(call, description, {**ext, "turn": call.scope.turn}, degraded, ours),
        "kind": "decision",
        "phase": "intent",
        "inputs": list(description.inputs) or None,
        "rule": description.rule,
    }


def approval_draft(
    call: OpenCall, description: Description, approver: Mapping[str, str], *, degraded: bool
) -> Json:
    ext = {"intent": call.intent.pending.id} if call.intent else {"tool": call.name}
    return {**_shared(call, description, ext, degraded), "kind": "approval", "principal": approver}


def outcome_draft(call: OpenCall, intent: Intent, ending: Ending) -> Json:
    ext = {"duration_ms": ending.duration_ms, "reason": ending.reason}
    ours = {"refused_by": _refuser(call, ending)}
    return {
        **_shared(call, intent.description, ext, intent.degraded, ours),
        "kind": "decision",
        "phase": "outcome",
        "intent": intent.pending.id,
        "status": ending.status,
        "approval": intent.approval,
    }


def input_content(call: OpenCall, data: bytes) -> Content:
    return Content(call.options.names.input, tool_name(call.id), data)


def output_content(call: OpenCall, data: bytes) -> Content:
    return Content(call.options.names.output, tool_name(call.id), data)


def _refuser(call: OpenCall, ending: Ending) -> str | None:
    who = call.refusers.get(ending.reason or "") if ending.status == "refused" else None
    return None if who is None else format_principal(who)


def _shared(
    call: OpenCall,
    description: Description,
    details: Mapping[str, Any],
    degraded: bool,
    ours: Mapping[str, Any] | None = None,
) -> Json:
    ext: Json = {}
    for namespace, members in ((call.options.names.namespace, details), ("tenbri", ours or {})):
        if given := {name: value for name, value in members.items() if value is not None}:
            ext.setdefault(namespace, {}).update(given)
    return {
        "principal": call.options.actor(call.scope),
        "action": description.action,
        "subject": description.subject,
        "trace": call.scope.trace,
        "degraded": degraded or None,
        "ext": ext or None,
    }
