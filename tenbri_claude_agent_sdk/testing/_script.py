"""What the scripted model says: turns of tool calls, chosen from a request's own history."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Block = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A tool call for the model to make.

    Without an `id`, each play gets a fresh one. `input` may be JSON text, sent as it is. With
    `server=True` the call is one that the API runs itself, such as `web_search`.
    """

    tool: str
    input: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None
    server: bool = False

    def blocks(self) -> Iterator[Block]:
        use_id = self.id or f"toolu_{uuid.uuid4().hex[:24]}"
        kind = "server_tool_use" if self.server else "tool_use"
        yield {"type": kind, "id": use_id, "name": self.tool, "input": self.input}
        if self.server:
            yield {"type": f"{self.tool}_tool_result", "tool_use_id": use_id, "content": []}


Turn = ToolCall | Sequence[ToolCall] | str
"""One reply of the model: a call, several calls at once, or text."""


def reply(scripts: Mapping[str, Sequence[Turn]], messages: Sequence[Block]) -> list[Block]:
    """Return the next reply to `messages`.

    The latest prompt that holds a script's cue picks the script, and the number of replies since
    then picks the turn. Nothing is remembered, so resumed sessions and subagents work.
    """
    cues = sorted(filter(None, scripts), key=len, reverse=True)
    replies = 0
    for message in reversed(messages):
        if message["role"] == "assistant":
            replies += 1
        elif message["role"] == "user":
            text = _prompt_text(message["content"])
            for cue in cues:
                if cue in text:
                    return _turn(scripts[cue], replies)
    return _turn(scripts.get("", ()), replies)


def _prompt_text(content: str | Sequence[Block]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _turn(script: Sequence[Turn], index: int) -> list[Block]:
    turn = script[index] if index < len(script) else "Done."
    if isinstance(turn, str):
        return [{"type": "text", "text": turn}]
    calls = [turn] if isinstance(turn, ToolCall) else turn
    return [block for call in calls for block in call.blocks()]
