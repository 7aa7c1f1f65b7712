"""Seeing each prompt as it is sent, in the task that sends it, and each client as it is built."""

import json
import uuid
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions

from tenbri._calls.options import Options
from tenbri._calls.scope import agent, current_agent, current_scope
from tenbri._claude.prompts import Prompts
from tenbri._claude.turns import TurnNotes
from tenbri.errors import InvalidRequestError

_CONTROL = '{"type": "control_'


def new_prompts(theirs: ClaudeAgentOptions | None, options: Options, *, turns: bool) -> Prompts:
    version = claude_agent_sdk.__version__
    notes = TurnNotes(options, _system_prompt(theirs), version) if turns else None
    return Prompts(current_scope(), notes)


def watch_prompts(transport: Any, prompts: Prompts, options: Options) -> Callable[[], None]:
    """Tell `prompts` of each one written to `transport`. Return what to call at its close.

    The SDK writes some prompts to the transport that it made, and not through its `Query`.
    A prompt for which nothing says who acts is not sent: writing it raises.
    """
    write, had_own = transport.write, "write" in vars(transport)

    async def write_watched(data: str) -> None:
        await write(data if data.startswith(_CONTROL) else _sent(data, prompts, options))

    def stop() -> None:
        prompts.close()
        if vars(transport).get("write") is write_watched:
            del transport.write
            if had_own:
                transport.write = write

    transport.write = write_watched
    return stop


def _sent(line: str, prompts: Prompts, options: Options) -> str:
    """Return `line`, with a `uuid` if it is a prompt: the CLI reports only on those with one."""
    try:
        message = json.loads(line)
    except ValueError:
        return line  # it is for the CLI to complain
    if not isinstance(message, dict) or message.get("type") != "user":
        return line
    try:
        options.actor(scope := current_scope())
    except InvalidRequestError as error:
        prompts.unsent = error
        raise
    prompts.unsent = None
    if not isinstance(message.get("uuid"), str) or not message["uuid"]:
        message["uuid"] = str(uuid.uuid4())
        line = json.dumps(message) + "\n"
    said = message.get("message")
    content = said.get("content", "") if isinstance(said, dict) else ""
    prompts.send(message["uuid"], content, scope)
    return line


def _system_prompt(options: ClaudeAgentOptions | None) -> Any:
    """Return the text, or the settings of a preset. None if the application started the CLI."""
    if options is None:
        return None
    given: Any = options.system_prompt
    if not isinstance(given, dict):
        return given or ""
    if given.get("type") != "file":
        return given["prompt"] if given.get("type") == "custom" else given
    with suppress(OSError):  # it is for the CLI to complain
        return Path(options.cwd or ".", given["path"]).read_bytes().decode(errors="replace")
    return None


def _build(init: Any, client: Any, args: Any, kwargs: Any) -> None:
    init(*args, **kwargs)
    client._tenbri_agent = current_agent()


async def _connect(connect: Any, client: Any, args: Any, kwargs: Any) -> Any:
    principal = current_agent() or getattr(client, "_tenbri_agent", None)
    with agent(principal) if principal else nullcontext():
        return await connect(*args, **kwargs)


CLIENT_PATCHES = {"__init__": _build, "connect": _connect}
"""With these, a client connects as the agent in whose block it was built."""
