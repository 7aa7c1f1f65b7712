"""What the members of Claude Code's events, messages and transcripts mean for a call. Pure."""

import re
from collections.abc import Mapping
from typing import Any

from tenbri._calls.describe import tool_name
from tenbri._calls.life import Ending, Life, Reason, Stage, Status

Event = Mapping[str, Any]

_ORIGIN = {
    "session_id": "session",
    "model": "model",
    "permission_mode": "permission_mode",
    "agent_id": "agent_id",
    "agent_type": "agent_type",
}
_TASK_ENDINGS: Mapping[str, tuple[Status, Reason | None]] = {
    "completed": ("ok", None),
    "failed": ("error", None),
    "killed": ("unknown", "stopped"),
    "stopped": ("unknown", "stopped"),
}
# The hook has no member that tells the CLI's own errors from a server's. A server that words its
# error like one of these only makes the record say less.
_UNANSWERED = re.compile(
    r'MCP server ".*(timed out|sent no response|transport dropped|was lost|with no answer)'
    r"|(MCP error -\d+: )?(Connection closed|Request timed out)|MCP transport lost"
)
_MOVED = re.compile(r'MCP tool "[^"]*" is still running.* moved to the background as task (\w+)')
_TAG = re.compile(r"<([a-z-]+)>([^<]*)</")
LAUNCHERS = ("Monitor", "Workflow")
"""The tools that always run in the background."""


def origin_of(event: Event) -> dict[str, str]:
    """Return where a call comes from, as far as `event` says, under the names that we store."""
    return {
        ours: tool_name(value)
        for theirs, ours in _ORIGIN.items()
        if isinstance(value := event.get(theirs), str) and value
    }


def is_launch(tool: str, response: object) -> bool:
    """Say whether `response` tells only that a call has gone to the background."""
    return task_of(tool, response) is not None


def task_of(tool: str, response: object) -> str | None:
    """Return the id of the background task that a call became: "" if `response` names none."""
    if tool.startswith("mcp__"):  # such a tool can answer anything, and only the text names it
        moved = _MOVED.match(opening_of(response))
        return moved[1] if moved else None
    if not isinstance(response, Mapping):
        return None
    if tool in LAUNCHERS or response.get("status") == "async_launched":
        return str(response.get("taskId") or response.get("agentId") or "")
    return str(task) if (task := response.get("backgroundTaskId")) else None


def opening_of(content: object) -> str:
    """Return how the text of a tool's result begins."""
    if isinstance(content, list) and content and isinstance(content[0], Mapping):
        content = content[0].get("text")
    return content[:1000] if isinstance(content, str) else ""


def parse_notification(text: object) -> tuple[str | None, str | None, str | None]:
    """Return the task's id, tool use id and status from the prompt that tells of its end."""
    if not isinstance(text, str) or not text.startswith("<task-notification>"):
        return None, None, None
    head = text[:4096].partition("<summary>")[0]  # the rest is the task's own output
    said = dict(reversed(_TAG.findall(head)))
    return said.get("task-id"), said.get("tool-use-id"), said.get("status")


def is_unanswered(tool: str, error: object) -> bool:
    """Say whether `error` means that an MCP server was sent the call and never answered."""
    is_mcp = tool.startswith("mcp__") and isinstance(error, str)
    return is_mcp and _UNANSWERED.match(str(error), endpos=1000) is not None


def task_ending(status: str, duration_ms: int | None) -> Ending | None:
    """Return how a background task in this `status` ended, or None if it has not."""
    return Ending(*_TASK_ENDINGS[status], duration_ms) if status in _TASK_ENDINGS else None


def result_ending(life: Life, is_error: bool, meta: Event) -> Ending | None:
    """The model was given a result that no hook has reported. Return the ending, if it shows one.

    The text of an error is never evidence: the CLI words an interrupted tool as a rejected one.
    """
    if life.stage is Stage.LAUNCHED:
        return None
    if not is_error:
        return life.on_return(Ending("ok"))
    ended, kind = meta.get("call_ended"), meta.get("non_execution_kind")
    decision = meta.get("permission_decision") or {}
    if ended in ("stopped_before_run", "stopped_during_run"):
        return life.on_interruption(started=ended == "stopped_during_run")
    if meta.get("input_invalid"):
        return life.on_denial("invalid_input")
    if decision.get("decision") == "reject":
        return life.on_denial(blame_for(decision.get("reason_type") or decision.get("source")))
    if (meta.get("remedy") or {}).get("kind") == "host_unanswered_before_run":
        return life.on_denial("hook")
    if kind == "permission-rule":
        return life.on_denial("rule")
    if is_cut_short(meta):
        if life.unseen:
            return life.on_interruption(started=False)
        life.suspect("interrupted")  # if it was waiting for permission, the result lists it
    if life.unseen:
        ran = decision.get("decision") == "accept" and not kind
        return Ending("error") if ran else Ending("refused", "not_started")
    return None


def is_cut_short(meta: Event) -> bool:
    """Say whether an older CLI reports an interrupt. It does not say if the tool had begun."""
    return meta.get("non_execution_kind") == "user-rejected" and "call_ended" not in meta


def blame_for(source: object) -> Reason:
    """Return our reason for the CLI's name of whoever rejected a call."""
    if source == "hook":
        return "hook"
    if source == "classifier":
        return "classifier"
    return "callback" if source == "user_reject" else "rule"


def milliseconds(value: object) -> int | None:
    return round(value) if isinstance(value, (int, float)) and 0 <= value < 2**53 else None


def is_on(variable: object) -> bool:
    """Say whether Claude Code takes this value of an environment variable for "yes"."""
    return str(variable).strip().lower() in ("1", "true", "yes", "on")
