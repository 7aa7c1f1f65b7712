"""Real sessions of the real CLI, played once: their stream and the transcripts that it wrote."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from claude_agent_sdk import (
    ClaudeSDKClient,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    create_sdk_mcp_server,
    tool,
)

import tenbri
from tenbri_claude_agent_sdk import uninstrument
from tenbri_claude_agent_sdk.testing import ScriptedModel, ToolCall

REFUND = "mcp__billing__issue_refund"
RESULT = [{"type": "text", "text": "refund re_77 is on its way"}]
SCHEMA = """
[actions.issue_refund]
target = "stripe:{charge}"
subject = "customer:{charge}"
capture = ["input", "output"]
"""


def _refund(id):
    return ToolCall(REFUND, {"charge": id, "amount_eur": 30}, id)


def _bash(id, command="echo hello", **arguments):
    return ToolCall("Bash", {"command": command, **arguments}, id)


MAIN = [
    *map(_refund, ["paid", "fails", "denied", "lowered"]),
    ToolCall("Write", {"file_path": "~/notes.txt", "content": "a  \nb"}, "write"),
    ToolCall("Read", {"file_path": "./sub/../a.txt", "limit": "5"}, "read"),
    ToolCall("Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "b"}, "edit"),
    ToolCall("ToolSearch", {"query": "x"}, "defaults"),
    ToolCall("NoSuchTool", {}, "unknown"),
    ToolCall("Read", {"wrong": 1}, "invalid"),
    [ToolCall("web_search", {"query": "q"}, "server", server=True), _bash("shell", timeout="9000")],
    _bash("background", "exit 4", run_in_background=True),
    ToolCall("Task", {"description": "d", "prompt": "SUB", "run_in_background": False}, "agent"),
    _bash("deferred"),
]
CALLS = {"main": 16, "short": 1, "fork": 1}


@dataclass
class Played:
    stream: Path
    keys: Path
    pin: str
    transcripts: Path
    sessions: dict
    """The id of each: main (resumed once), short, fork (of short), and unrecorded."""


@tool("issue_refund", "Refund a charge", {"charge": str, "amount_eur": int})
async def _issue_refund(arguments):
    return {"content": RESULT, "is_error": arguments["charge"] == "fails"}


async def _ask(name, tool_input, context):
    if context.tool_use_id == "denied":
        return PermissionResultDeny(message="no")
    changed = {**tool_input, "amount_eur": 1} if context.tool_use_id == "lowered" else None
    return PermissionResultAllow(updated_input=changed)


async def _defer(event, use_id, context):
    said = {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
    return {"hookSpecificOutput": said} if use_id == "deferred" else {}


async def play(folder):
    (work := folder / "work").mkdir()
    (work / "a.txt").write_text("a\n")
    (folder / "tenbri.toml").write_text(SCHEMA)
    with ScriptedModel(*MAIN) as model:
        model.script(_bash("inner"), cue="SUB")
        model.script(_bash("short"), cue="SHORT")
        model.script(_bash("forked"), cue="FORK")
        model.script(_bash("short"), _bash("secret"), cue="UNRECORDED")

        async def run(prompt, **fields):
            servers = {"billing": create_sdk_mcp_server("billing", tools=[_issue_refund])}
            fields |= {"cwd": work, "mcp_servers": servers, "permission_mode": "default"}
            async with ClaudeSDKClient(model.options(can_use_tool=_ask, **fields)) as client:
                if prompt:
                    await client.query(prompt)
                return [message async for message in client.receive_response()][-1].session_id

        sessions = {"unrecorded": await run("UNRECORDED")}
        places = {"keys": folder / "keys", "schema": folder / "tenbri.toml"}
        with tenbri.init(folder / "audit", agent="agent:support", **places) as log:
            tenbri.instrument_claude_agent_sdk(timeout=60)
            try:
                hooks = {"PreToolUse": [HookMatcher(hooks=[_defer])]}
                sessions["main"] = await run("go", hooks=hooks)
                await run(None, resume=sessions["main"])
                sessions["short"] = await run("SHORT")
                sessions["fork"] = await run("FORK", resume=sessions["short"], fork_session=True)
            finally:
                uninstrument()
        (project,) = (model.config_dir / "projects").iterdir()
        transcripts = shutil.copytree(project, folder / "transcripts")
    return Played(folder / "audit", folder / "keys", log.fingerprint, transcripts, sessions)
