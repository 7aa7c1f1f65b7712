"""The pinned input is the one that ran, and an approval is of that input."""

import anyio
import pytest
from claude_agent_sdk import AssistantMessage, PermissionResultAllow

from tenbri_claude_agent_sdk.testing import ToolCall

from .harness import (
    APPROVED,
    OK,
    REFUND,
    SUPERSEDED,
    allow,
    answering,
    bash,
    drain,
    hooks,
    not_on_old_sdk,
    refund,
    refused,
    request,
    says,
    stuck,
    told,
    until,
)

pytestmark = pytest.mark.anyio

NEW = {"charge": "new"}
TARGETS = {"issue_refund": {"target": "stripe:{charge}"}}


async def test_rewrites_by_the_applications_hooks(agent):
    async def second(event, use_id, context):
        if use_id != "twice":
            return {}
        await until(lambda: len(agent.entries("twice")) >= 3 if "twice" in agent.record() else 0)
        return says(updatedInput={"charge": "last"})

    first = answering(
        once=says("allow", updatedInput=NEW),
        twice=says(updatedInput=NEW),
        same=says(updatedInput={"charge": "same"}),
        shell=says(updatedInput={"command": "touch other"}),
        denied=says("deny", updatedInput=NEW),
        invalid=says(updatedInput={"command": 5}),
    )
    agent.instrument(actions=TARGETS)
    stored = []
    agent.on_refund = lambda _: stored.append(agent.log.query()[-1].entry["action"]["target"])

    await agent.run(
        *map(refund, ["once", "twice", "same", "denied"]),
        *map(bash, ["shell", "invalid"]),
        hooks=hooks(second, first),
    )

    assert (agent.charges, agent.files) == (["new", "last", "same"], {"other"})
    assert stored == ["stripe:new", "stripe:last", "stripe:same"]
    assert agent.record() == {
        "once": SUPERSEDED + OK,
        "twice": SUPERSEDED * 2 + OK,
        "same": OK,
        "denied": refused("hook"),
        "shell": SUPERSEDED + OK,
        "invalid": SUPERSEDED + refused("hook"),
    }
    assert all(map(agent.pins, ["once", "twice", "same"], agent.refunds, strict=False))
    assert agent.pins("shell", {"command": "touch other"})


async def test_a_hook_that_changes_the_input_in_place_must_also_return_it(agent):
    async def hook(event, use_id, context):
        event["tool_input"]["charge"] = "new"
        return says("allow", updatedInput=event["tool_input"]) if use_id == "returned" else {}

    await agent.run(refund("returned"), refund("kept"), hooks=hooks(hook))

    assert agent.charges == ["new", "kept"]
    assert agent.record() == {"returned": SUPERSEDED + OK, "kept": OK}
    assert all(map(agent.pins, ["returned", "kept"], agent.refunds, strict=False))


async def test_redacting_a_message_in_place_changes_no_pinned_input(agent):
    async def redact(messages):
        async for message in messages:
            if isinstance(message, AssistantMessage) and "id='queued'" in repr(message):
                return message.content[0].input["to"][0].clear()

    async with agent.client([stuck("running"), refund("queued", to=[{"id": 7}])]) as client:
        await client.query("go")
        await redact(client.receive_messages())
        await client.interrupt()
        await drain(client)

    assert agent.refunds == []
    assert agent.pins("queued", {"charge": "queued", "to": [{"id": 7}]})


async def test_rewrites_by_can_use_tool(agent):
    async def ask(tool, tool_input, context):
        if context.tool_use_id == "mutated":
            tool_input["charge"] = "in place"
        updates = {"returned": NEW, "empty": {}, "retyped": {"charge": "retyped", "n": True}}
        return PermissionResultAllow(updated_input=updates.get(context.tool_use_id))

    names = ["returned", "mutated", "empty", "retyped"]
    await agent.run(*(refund(name, n=1) for name in names), can_use_tool=ask)

    assert agent.charges == ["new", "in place", "empty", "retyped"]
    assert agent.record() == {**dict.fromkeys(names, SUPERSEDED + APPROVED), "empty": APPROVED}
    assert all(map(agent.pins, names, agent.refunds, strict=False))


async def test_a_rewrite_by_a_request_hook(agent):
    async def undecided(tool, tool_input, context):
        await anyio.sleep_forever()

    hook = answering(a=request("allow", updatedInput=NEW))
    await agent.run(
        refund("a"), can_use_tool=undecided, hooks=hooks(hook, event="PermissionRequest")
    )

    assert agent.record() == {"a": SUPERSEDED + OK}
    assert agent.refunds == [NEW] and agent.pins("a", NEW)


async def test_a_settings_hooks_rewrite_is_pinned_as_soon_as_it_shows(agent):
    both = {"command": "touch other"}
    settings = agent.settings_hook("PreToolUse", says(updatedInput=both))

    await agent.run(refund("served"), bash("late"), settings=settings)
    await agent.run(bash("asked"), settings=settings, can_use_tool=allow)

    assert (agent.refunds, agent.files) == ([both], {"other"})
    assert agent.record() == {
        "served": SUPERSEDED + OK,
        "late": [*SUPERSEDED, "intent!", "ok!"],
        "asked": SUPERSEDED + APPROVED,
    }
    assert all(agent.pins(id, both) for id in ("served", "late", "asked"))


@not_on_old_sdk("does not normalise a rewrite")
async def test_a_rewrite_that_the_cli_normalises(agent):
    write = ToolCall("Write", {"file_path": "a", "content": ""}, id="w")
    hook = answering(w=says(updatedInput={"file_path": "b", "content": ""}))

    await agent.run(write, hooks=hooks(hook), can_use_tool=allow)

    assert agent.files == {"b"}
    assert agent.record()["w"][-3:] == APPROVED
    assert agent.pins("w", {"file_path": str(agent.cwd / "b"), "content": ""})


@pytest.mark.parametrize("way", ["hook", "request hook", "can_use_tool", "settings hook"])
async def test_a_rewrite_that_cannot_be_recorded_does_not_run(agent, way):
    async def ask(tool, tool_input, context):
        return PermissionResultAllow(updated_input=lacking)

    lacking = {"amount": 1}
    requester = answering(a=request("allow", updatedInput=lacking))
    fields = {
        "hook": {"hooks": hooks(answering(a=says("allow", updatedInput=lacking)))},
        "request hook": {"hooks": hooks(requester, event="PermissionRequest"), "allowed_tools": []},
        "can_use_tool": {"can_use_tool": ask},
        "settings hook": {
            "settings": agent.settings_hook("PreToolUse", says(updatedInput=lacking))
        },
    }
    agent.instrument(actions=TARGETS)

    messages = await agent.run(refund("a"), **fields[way])

    assert agent.refunds == []
    assert "no argument 'charge'" in told(messages, "a")
    assert agent.record() == {"a": SUPERSEDED + refused("blocked")}


@not_on_old_sdk("keeps half a surrogate pair")
async def test_the_clis_own_respelling_is_not_a_rewrite(agent):
    async def ask(tool, tool_input, context):
        if context.tool_use_id == "rewritten":
            return PermissionResultAllow(updated_input={"charge": "new \ud83d"})
        return PermissionResultAllow()

    await agent.run(
        ToolCall("Bash", '{"command": "touch a # \\ud83d \\\\ud83d"}', id="shell"),
        ToolCall(REFUND, '{"\\udc00": ["\\ud83d\\ud83d\\ude00"], "\\ue000": 1}', id="in-process"),
        refund("rewritten"),
        ToolCall("SendMessage", {"to": "nobody", "message": "hello"}, id="message"),
        can_use_tool=ask,
    )

    assert agent.record() == {
        "shell": APPROVED,
        "in-process": APPROVED,
        "rewritten": SUPERSEDED + APPROVED,
        "message": OK,
    }
    assert agent.pins("shell", {"command": "touch a # \ufffd \\ud83d"})
    assert all(map(agent.pins, ["in-process", "rewritten"], agent.refunds, strict=False))
    assert agent.pins("message", {"to": "nobody", "message": "hello", "summary": "hello"})


async def test_the_least_change_to_a_long_input_is_a_rewrite(agent):
    async def ask(tool, tool_input, context):
        tool_input.update(changes[context.tool_use_id])
        return PermissionResultAllow()

    text = "x" * 200_000
    changes = {"same": {}, "type": {"rush": 1}, "text": {"text": text[:-1] + "y"}}

    await agent.run(*(refund(id, text=text, rush=True) for id in changes), can_use_tool=ask)

    changed = SUPERSEDED + APPROVED
    assert agent.record() == {"same": APPROVED, "type": changed, "text": changed}
    assert all(map(agent.pins, changes, agent.refunds, strict=False))
