"""The drafts that a call writes: its intent, its approval and its outcome."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio

import tenbri

from ._calls import Ending, Life
from ._describe import Description, tool_name
from ._options import Options
from ._outbox import Json

_ORIGIN = {
    "session_id": "session",
    "model": "model",
    "permission_mode": "permission_mode",
    "agent_id": "agent_id",
    "agent_type": "agent_type",
}


@dataclass(slots=True)
class Intent:
    """One input of a call, as submitted. A call has a new one each time its input changes."""

    pending: tenbri.Pending[Json]
    description: Description
    content: bytes = field(repr=False)
    """The input in canonical form, to tell whether it has changed."""
    digest: str
    degraded: bool
    approval: Json | None = None


@dataclass(eq=False, slots=True)
class Call:
    id: str
    tool: str
    options: Options
    input: Any
    """The latest input, kept only until an intent pins it."""
    fault: Exception | None = None
    """What the `tools` function raised."""
    life: Life = field(default_factory=Life)
    lock: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))
    origin: dict[str, str] = field(default_factory=dict)
    trace: Json | None = None
    intent: Intent | None = None
    approver: Mapping[str, str] | None = None
    """Who was named with `name_approver()`."""
    announced: bool = False
    """Our own PreToolUse hook, which fires once an attempt, has seen it."""
    asked: bool = False
    """The CLI has asked for permission, of `can_use_tool` or a PermissionRequest hook."""
    contested: bool = False
    """A PermissionRequest hook is racing `can_use_tool`."""
    turn: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))
    """Held while the allow of either is recorded, so that they reach the CLI in their order."""
    granted: bool = False
    """`can_use_tool` has allowed it, so the CLI ignores a hook that answers later."""
    rewritten: bool = False
    unrecorded: bool = False
    """It was let through with no intent."""
    counted: bool = False
    """It is among the unrecorded calls that a note will report."""
    denial: str | None = None
    """Set when the call ends: what to tell a CLI that still asks whether to run it."""

    @property
    def name(self) -> str:
        return tool_name(self.tool)

    def locate(self, event: Mapping[str, Any]) -> None:
        """Note where the call comes from, as far as `event` says."""
        for theirs, ours in _ORIGIN.items():
            if isinstance(value := event.get(theirs), str) and value:
                self.origin[ours] = tool_name(value)


def intent_draft(call: Call, description: Description, digest: str, *, degraded: bool) -> Json:
    return {
        **_shared(call, description, {"tool": call.name, **call.origin}, degraded),
        "kind": "decision",
        "phase": "intent",
        "inputs": [_pinned(call, "claude:tool_input", digest), *description.inputs],
        "rule": description.rule,
    }


def approval_draft(
    call: Call,
    description: Description,
    digest: str,
    approver: Mapping[str, str],
    *,
    degraded: bool = False,
) -> Json:
    ext = {"intent": call.intent.pending.id} if call.intent else {"tool": call.name}
    return {
        **_shared(call, description, ext, degraded),
        "kind": "approval",
        "principal": approver,
        "inputs": [_pinned(call, "claude:tool_input", digest)],
    }


def outcome_draft(call: Call, intent: Intent, ending: Ending, digest: str | None) -> Json:
    ext = {"duration_ms": ending.duration_ms, "reason": ending.reason}
    return {
        **_shared(call, intent.description, ext, intent.degraded),
        "kind": "decision",
        "phase": "outcome",
        "intent": intent.pending.id,
        "status": ending.status,
        "approval": intent.approval,
        "inputs": [_pinned(call, "claude:tool_output", digest)] if digest else None,
    }


def _shared(call: Call, description: Description, ext: Mapping[str, Any], degraded: bool) -> Json:
    ext = {name: value for name, value in ext.items() if value is not None}
    return {
        "principal": call.options.principal,
        "action": description.action,
        "subject": description.subject,
        "trace": call.trace,
        "degraded": degraded or None,
        "ext": {"claude": ext} if ext else None,
    }


def _pinned(call: Call, ref: str, digest: str) -> Json:
    return {"ref": ref, "version": tool_name(call.id), "digest": digest}


def active_trace() -> Json | None:
    """Return the ids of the current OpenTelemetry span, if there is one."""
    # A process that never imported OpenTelemetry has no span, and need not pay for the import.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    context = current_span().get_span_context() if current_span else None
    if context is None or not context.is_valid:
        return None
    return {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"}
