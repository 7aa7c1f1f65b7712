"""The CLI shows one input in several spellings. This is the one that the tool is given. Pure."""

import re
from typing import Any

from tenbri._format.canonical import canonical_json, plain_json

_SURROGATE = re.compile("[\ud800-\udfff]")
# PreToolUse alone shows these copies of the message's parts, for hooks that expect older names.
_COPIES = frozenset({"type", "recipient", "recipient_kind", "content", "request_id", "approve"})


def spell(tool: str, tool_input: Any) -> bytes:
    """Return the canonical form of `tool_input` as `tool` gets it."""
    if tool == "SendMessage" and isinstance(tool_input, dict) and "message" in tool_input:
        tool_input = {name: value for name, value in tool_input.items() if name not in _COPIES}
    if plain := plain_json(tool_input):
        return plain
    content = canonical_json(tool_input)
    # Messages and `can_use_tool` keep half a surrogate pair, which hooks and tools get as U+FFFD.
    return canonical_json(_well_formed(tool_input)) if b"\\ud" in content else content


def _well_formed(value: Any) -> Any:
    root = [value]
    stack: list[Any] = [root]  # Python's own would overflow on nesting that JSON allows
    while stack:
        parent = stack.pop()
        for key, item in parent.items() if isinstance(parent, dict) else enumerate(parent):
            if isinstance(item, str):
                parent[key] = _mended(item)
            elif isinstance(item, dict):
                parent[key] = {_mended(name): member for name, member in item.items()}
                stack.append(parent[key])
            elif isinstance(item, (list, tuple)):
                parent[key] = list(item)
                stack.append(parent[key])
    return root[0]


def _mended(text: str) -> str:
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return _SURROGATE.sub("\ufffd", paired)
