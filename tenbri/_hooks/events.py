"""Reading a hook's event off the wire. What is unclear is refused. Pure."""

import json
from typing import Any

from tenbri._format.values import Json
from tenbri.errors import InvalidRequestError

MAX_ID = 256
MAX_BATCH = 1000

_OF_A_CALL = (
    "PreToolUse",
    "PreSkillShellCommand",
    "PermissionDenied",
    "PostToolUse",
    "PostToolUseFailure",
)
_OPTIONAL = ("agent_id", "agent_type", "prompt_id", "tool_use_id", "source")
_PATHS = ("cwd", "transcript_path", "file_path")


def parse_event(data: bytes | bytearray) -> Json:
    try:
        event = json.loads(data)  # unlike msgspec, it takes half a surrogate pair, as the CLI does
    except RecursionError:
        raise InvalidRequestError("the JSON is nested too deeply", reason="too_large") from None
    except ValueError:
        raise InvalidRequestError("a hook's event is JSON") from None
    _check_texts(event, "hook_event_name", "session_id")
    _check_texts(event, *(name for name in _OPTIONAL if event.get(name)))
    _check_texts(event, *(name for name in _PATHS if event.get(name)), most=4096)
    name = event["hook_event_name"]
    if name in _OF_A_CALL:
        _check_call(event, "tool_use_id")
    elif name == "PermissionRequest":
        _check_call(event)
    elif name == "PostToolBatch":
        calls = event.get("tool_calls")
        if not isinstance(calls, list) or len(calls) > MAX_BATCH:
            raise InvalidRequestError(f"`tool_calls` is a list of at most {MAX_BATCH:,} calls")
        for call in calls:
            _check_call(call, "tool_use_id")
    for name in (*_OPTIONAL, *_PATHS):
        if not isinstance(event.get(name), str):
            event.pop(name, None)
    return dict(event)


def _check_call(call: Any, *more: str) -> None:
    _check_texts(call, *more)
    _check_texts(call, "tool_name", most=4096)
    if "tool_input" not in call:
        raise InvalidRequestError("a call has `tool_input`")


def _check_texts(parent: Any, *names: str, most: int = MAX_ID) -> None:
    if not isinstance(parent, dict):
        raise InvalidRequestError("a hook's event, and each of its calls, is a JSON object")
    for name in names:
        if not isinstance(value := parent.get(name), str) or len(value) > most:
            raise InvalidRequestError(f"`{name}` is text of at most {most:,} characters")
