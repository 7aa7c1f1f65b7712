"""An agent on the real CLI whose tools leave side effects, and its record in short words."""

import json
import sys
from pathlib import Path

import anyio
import claude_agent_sdk
import pytest
from claude_agent_sdk import (
    AssistantMessage,
    ClaudeSDKClient,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolResultBlock,
    UserMessage,
    create_sdk_mcp_server,
    query,
    tool,
)

import tenbri
from tenbri_claude_agent_sdk.testing import ToolCall

ROOT = Path(__file__).parents[2]
REFUND = "mcp__billing__issue_refund"
PATIENCE = 60
IS_OLD_SDK = tuple(map(int, claude_agent_sdk.__version__.split(".")[:3])) < (0, 2, 191)

OK = ["intent", "ok"]
APPROVED = ["intent", "approval:alice", "ok"]
SUPERSEDED = ["intent", "refused:superseded"]


def not_on_old_sdk(difference):
    return pytest.mark.skipif(IS_OLD_SDK, reason=f"an old SDK or its CLI {difference}")


def refused(reason):
    return ["intent", f"refused:{reason}"]


def unknown(reason):
    return ["intent", f"unknown:{reason}"]


def refund(id, /, **arguments):
    return ToolCall(REFUND, {"charge": id, **arguments}, id=id)


def bash(id, command=None, **arguments):
    """By default it creates a file named `id`."""
    return ToolCall("Bash", {"command": command or f"touch {id}", **arguments}, id=id)


def stuck(id, **arguments):
    """It creates a file named `id`, and runs until there is one named `release`."""
    wait = "for i in $(seq 1200); do test -e release && break; sleep 0.05; done"
    return bash(id, f"touch {id}; {wait}", **arguments)


def subagent(id, *, background=False, kind="general-purpose"):
    """Its script has the cue `task-ID`."""
    arguments = {"description": "work", "prompt": f"task-{id}", "subagent_type": kind}
    return ToolCall("Agent", {**arguments, "run_in_background": background}, id=id)


def says(decision=None, **fields):
    if decision:
        fields["permissionDecision"] = decision
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def request(behavior, **fields):
    said = {"hookEventName": "PermissionRequest", "decision": {"behavior": behavior, **fields}}
    return {"hookSpecificOutput": said}


def hooks(*functions, event="PreToolUse", **matcher):
    return {event: [HookMatcher(hooks=list(functions), **matcher)]}


def answering(**answers):
    """A hook that gives the answer for each tool use id, and has no opinion on the others."""

    async def hook(event, use_id, context):
        return answers.get(use_id, {})

    return hook


async def allow(tool, tool_input, context):
    return PermissionResultAllow()


async def deny(tool, tool_input, context):
    return PermissionResultDeny(message="no")


class Undecided:
    asked = False

    async def __call__(self, tool, tool_input, context):
        self.asked = True
        await anyio.sleep_forever()


async def until(condition):
    with anyio.fail_after(PATIENCE):
        while not condition():
            await anyio.sleep(0.01)


async def drain(client):
    return [message async for message in client.receive_response()]


def told(messages, id):
    """What the model was given as the result of call `id`."""
    for message in messages:
        if isinstance(message, (UserMessage, AssistantMessage)):
            for block in message.content:
                if isinstance(block, ToolResultBlock) and block.tool_use_id == id:
                    return str(block.content)
    raise AssertionError(f"{id} has no result")


def entries(log, id=None):
    """The entries of call `id`, or of all calls, by tool use id."""
    ids, calls = {}, {}
    for entry in (match.entry for match in log.query()):
        if entry["kind"] in ("key", "note"):
            continue
        use_id = ids.get(entry.get("intent")) or _use_id(entry)
        ids[entry["id"]] = use_id
        calls.setdefault(use_id, []).append(entry)
    return calls if id is None else calls[id]


def _use_id(entry):
    if "inputs" in entry:
        return entry["inputs"][0]["version"]
    return entry["ext"]["claude"]["tool_use_id"]


def record_by_input(log, turns):
    """Like `record`, for each call of `turns` in order. The stream must have no other call."""
    assert log.verify(log.fingerprint).ok
    digests, words = {}, {}
    for entry in (match.entry for match in log.query()):
        if entry["kind"] not in ("key", "note"):
            digest = digests.get(entry.get("intent")) or entry["inputs"][0]["digest"]
            digests[entry["id"]] = digest
            words.setdefault(digest, []).append(_word(entry))
    calls = [call for turn in turns for call in ([turn] if isinstance(turn, ToolCall) else turn)]
    found = [words.pop(log.digest(dict(call.input)), None) for call in calls]
    assert words == {}
    return found


def record(log):
    """Each call's entries in short; `!` marks a degraded one. The stream must verify."""
    assert log.verify(log.fingerprint).ok
    return {id: list(map(_word, found)) for id, found in entries(log).items()}


def _word(entry):
    mark = "!" if entry.get("degraded") else ""
    if entry["kind"] == "approval":
        return f"approval:{entry['principal']['id']}{mark}"
    reason = entry.get("ext", {}).get("claude", {}).get("reason")
    return entry.get("status", "intent") + (f":{reason}" if reason else "") + mark


class Agent:
    def __init__(self, log, model, cwd):
        self.log, self.model, self.cwd = log, model, cwd
        cwd.mkdir()
        self.refunds = []
        """The arguments that the refund tool really ran with."""
        self.on_refund = lambda arguments: None

    def instrument(self, **options):
        # A loaded machine must not be taken for a slow store.
        tenbri.instrument_claude_agent_sdk(**{"timeout": PATIENCE, **options})

    def options(self, **fields):
        @tool("issue_refund", "Refund a charge", {"type": "object", "properties": {}})
        async def issue_refund(arguments):
            self.refunds.append(arguments)
            self.on_refund(arguments)
            if arguments.get("fail") == "raise":
                raise RuntimeError("secret-error")
            content = [{"type": "text", "text": "secret-output"}]
            return {"content": content, "is_error": arguments.get("fail") == "say"}

        defaults = {
            "mcp_servers": {"billing": create_sdk_mcp_server("billing", tools=[issue_refund])},
            "allowed_tools": [] if "can_use_tool" in fields else ["Bash", "Agent", REFUND],
            "permission_mode": "default",
            "cwd": self.cwd,
        }
        return self.model.options(**{**defaults, **fields})

    async def run(self, *turns, options=None, **fields):
        """Play `turns` in one `query()`, and return its messages."""
        self.model.script(*turns)
        options = options or self.options(**fields)
        return [message async for message in query(prompt="secret-prompt", options=options)]

    def client(self, *turns, options=None, **fields):
        self.model.script(*turns)
        return ClaudeSDKClient(options or self.options(**fields))

    def settings_hook(self, event, answer):
        """Return a `settings` option with a command hook that always gives `answer`."""
        command = f"cat >/dev/null; echo '{json.dumps(answer)}'"
        return json.dumps(
            {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}
        )

    @property
    def files(self):
        return {path.name for path in self.cwd.iterdir()} - {"release"}

    @property
    def charges(self):
        return [arguments["charge"] for arguments in self.refunds]

    def release(self):
        (self.cwd / "release").touch()

    def record(self):
        return record(self.log)

    def entries(self, id):
        return entries(self.log, id)

    def pins(self, id, tool_input):
        """Say whether the last intent of call `id`, and any approval of it, pin `tool_input`."""
        found = self.entries(id)
        last = max(i for i, entry in enumerate(found) if entry.get("phase") == "intent")
        digest = self.log.digest(tool_input, subject=found[last].get("subject"))
        return all(entry["inputs"][0]["digest"] == digest for entry in found[last:-1])


def python(*arguments):
    return [sys.executable, *map(str, arguments)]
