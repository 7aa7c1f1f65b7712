"""How a transcript says that a call ended, and the recorded statuses that agree with that."""

from enum import Enum

from tenbri._claude.signals import LAUNCHERS, is_unanswered, opening_of, task_of
from tenbri._format.values import Json


class ToldEnding(Enum):
    """Error text is never evidence: the CLI words an interrupted tool as a rejected one."""

    OK = "ok", ("ok",)
    ERROR = "error", ("error",)
    REFUSED = "refused", ("refused",)
    SKIPPED = "stopped before it ran", ("refused",)
    DEFERRED = "deferred", ("refused",)
    STOPPED = "stopped while it ran", ("unknown", "error")
    UNANSWERED = "no answer from its server", ("unknown", "error")
    FAILED = "failed or never started", ("error", "refused", "unknown")
    LAUNCHED = "launched in the background", ("ok", "error", "unknown", "open")
    STARTED = "started, with no result", ("unknown", "open")
    NO_RESULT = "no result", ("refused", "unknown", "open")
    QUEUED = "no result, behind a recorded call", ("refused", "unknown", "open")

    def __init__(self, words: str, statuses: tuple[str, ...]) -> None:
        self.words, self.statuses = words, statuses


TASK_ENDINGS = {
    "completed": ToldEnding.OK,
    "failed": ToldEnding.ERROR,
    "killed": ToldEnding.STOPPED,
    "stopped": ToldEnding.STOPPED,
}


def told_ending(row: Json, block: Json, tool: str | None, tool_input: object) -> ToldEnding:
    """Return what the result `block` of a transcript's `row` shows."""
    if block["type"] != "tool_result":  # of a tool that the API ran itself
        failed = str(as_object(block.get("content")).get("type")).endswith("_error")
        return ToldEnding.ERROR if failed or block.get("is_error") else ToldEnding.OK
    if not block.get("is_error"):
        is_launched = _is_launch(row, block, tool, as_object(tool_input))
        return ToldEnding.LAUNCHED if is_launched else ToldEnding.OK
    ended, decision = row.get("toolCallEnded"), as_object(row.get("permissionDecision"))
    if ended == "stopped_during_run" or _is_cut_off(row):
        return ToldEnding.STOPPED
    if ended == "stopped_before_run":
        return ToldEnding.SKIPPED
    if (
        ended == "target_unavailable"
        or decision.get("decision") == "reject"
        or row.get("toolInputInvalid")
    ):
        return ToldEnding.REFUSED
    if is_unanswered(tool or "", opening_of(block.get("content"))):
        return ToldEnding.UNANSWERED
    ran = decision.get("decision") == "accept" and not ended and not row.get("toolDenialKind")
    return ToldEnding.ERROR if ran else ToldEnding.FAILED


def launched_task(row: Json, block: Json, tool: str | None) -> str | None:
    """Return the background task that a result names, as `task_of` does."""
    is_mcp = tool is not None and tool.startswith("mcp__")
    return task_of(tool or "", block.get("content") if is_mcp else row.get("toolUseResult"))


def as_text(value: object) -> str | None:
    """Return text that can be printed, whatever surrogates it had."""
    if not isinstance(value, str):
        return None
    return value if value.isascii() else value.encode(errors="replace").decode()


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _is_cut_off(row: Json) -> bool:
    """The CLI killed a command as it shut down. It keeps this note apart from the output."""
    notes = row.get("toolResultForClaude")
    texts = map(str, notes) if isinstance(notes, list) else ()
    return any(text.lstrip().startswith("This command was cut off") for text in texts)


def _is_launch(row: Json, block: Json, tool: str | None, tool_input: Json) -> bool:
    if tool in LAUNCHERS or launched_task(row, block, tool) is not None:
        return True
    if tool is None or tool.startswith("mcp__") or as_object(row.get("toolUseResult")):
        return False
    # A subagent's transcript does not keep that member.
    return tool_input.get("run_in_background", tool in ("Agent", "Task")) is True
