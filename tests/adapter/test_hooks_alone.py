"""TenbriHooks with no patch: as true as hooks allow, and closable."""

import anyio
import pytest
from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny

import tenbri
from tenbri_claude_agent_sdk import TenbriHooks
from tenbri_claude_agent_sdk.testing import ToolCall

from .harness import (
    APPROVED,
    REFUND,
    SUPERSEDED,
    allow,
    answering,
    bash,
    drain,
    hooks,
    record,
    refund,
    refused,
    says,
    stuck,
    unknown,
    until,
)

pytestmark = pytest.mark.anyio


def recorder(log, **options):
    return TenbriHooks(log, "agent:support", approver="person:alice", timeout=60, **options)


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_the_usual_endings_need_no_close(plain, anyio_backend):
    async def ask(tool, tool_input, context):
        if context.tool_use_id == "no":
            return PermissionResultDeny(message="no")
        return PermissionResultAllow()

    guard = answering(guarded=says("deny"), changed=says(updatedInput={"charge": "other"}))
    options = plain.options(
        can_use_tool=ask, hooks=hooks(guard), disallowed_tools=["Bash(touch:*)"]
    )
    calls = [*map(refund, ["yes", "no", "guarded", "changed"]), refund("fails", fail="say")]

    await plain.run(
        *calls,
        bash("ruled"),
        ToolCall("Nope", id="nope"),
        options=recorder(plain.log).instrument(recorder(plain.log).instrument(options)),
    )

    assert (plain.charges, plain.files) == (["yes", "other", "fails"], set())
    assert plain.record() == {
        "yes": APPROVED,
        "no": refused("callback"),
        "guarded": refused("hook"),
        "changed": SUPERSEDED + APPROVED,
        "fails": ["intent", "approval:alice", "error"],
        "ruled": refused("rule"),
        "nope": refused("not_started"),
    }


async def test_closing_ends_what_hooks_are_never_told(plain):
    calls = stuck("background", run_in_background=True), [stuck("running"), bash("queued")]
    async with recorder(plain.log) as mine:
        options = mine.instrument(plain.options())
        async with plain.client(*calls, options=options) as client:
            await client.query("go")
            await until(lambda: "running" in plain.files)
            await client.interrupt()
            await drain(client)
            plain.model.script()
            plain.release()

    assert plain.record() == dict.fromkeys(["background", "running"], unknown("disconnected"))


async def test_the_end_of_a_later_turn_closes_an_interrupted_call(plain):
    options = recorder(plain.log).instrument(plain.options())
    plain.model.script("Fine.", cue="again")
    async with plain.client(stuck("a"), options=options) as client:
        await client.query("go")
        await until(lambda: "a" in plain.files)
        await client.interrupt()
        await drain(client)
        await client.query("again")
        await drain(client)

    assert plain.record() == {"a": unknown("interrupted")}


async def test_a_call_closed_while_a_person_decides_does_not_run(plain):
    async def ask(tool, tool_input, context):
        await anyio.to_thread.run_sync(mine.close)
        return PermissionResultAllow()

    mine = recorder(plain.log)
    await plain.run(refund("a"), options=mine.instrument(plain.options(can_use_tool=ask)))

    assert plain.refunds == []
    assert plain.record() == {"a": refused("disconnected")}


async def test_closing_the_stream_closes_its_hooks(plain, tmp_path):
    async with await tenbri.AsyncTenbri.open(tmp_path / "async", create=True) as log:
        options = plain.options(hooks=hooks(answering(a=says("defer"))))
        await plain.run(refund("a"), options=recorder(log).instrument(options))

    assert record(log.sync) == {"a": refused("deferred")}


async def test_a_failure_marked_as_an_interrupt_is_unknown(log):
    # The SDK's types have this mark, though the CLI has not been seen to set it.
    ours = recorder(log).instrument().hooks
    event = {"tool_name": "Bash", "tool_input": {"command": "make"}}

    await ours["PreToolUse"][0].hooks[0](event, "a", None)
    await ours["PostToolUseFailure"][0].hooks[0]({**event, "is_interrupt": True}, "a", None)

    assert record(log) == {"a": unknown("interrupted")}


async def test_describe_may_give_every_field(plain):
    ticket = {"ref": "ticket", "version": "4512", "digest": plain.log.digest("text")}
    rule = {"ref": "policy:x", "version": "2", "result": "allow"}

    def describe(tool, tool_input):
        assert tool == REFUND
        return {"action": "pay", "target": "t", "subject": "s", "rule": rule, "inputs": [ticket]}

    options = recorder(plain.log, describe=describe).instrument(plain.options())
    await plain.run(refund("a"), options=options)

    intent, _ = plain.entries("a")
    assert (intent["action"], intent["subject"]) == ({"type": "pay", "target": "t"}, "s")
    assert (intent["rule"], intent["inputs"][1]) == (rule, ticket)


async def test_a_permission_callback_wrapped_on_its_own_records_approvals(plain):
    await plain.run(refund("a"), can_use_tool=recorder(plain.log).can_use_tool(allow))

    assert plain.record() == {"a": ["approval:alice"]}
    assert plain.entries("a")[0]["inputs"][0]["digest"] == plain.log.digest(plain.refunds[0])
