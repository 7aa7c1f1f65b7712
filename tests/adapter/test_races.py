"""Callbacks that answer at the same moment, and sessions that outlive their stream."""

import anyio
import pytest
from claude_agent_sdk import PermissionResultAllow

from tenbri_claude_agent_sdk import name_approver

from .harness import (
    APPROVED,
    OK,
    SUPERSEDED,
    allow,
    answering,
    bash,
    drain,
    hooks,
    refused,
    request,
    says,
    stuck,
    unknown,
    until,
)

pytestmark = pytest.mark.anyio

OTHER = {"command": "touch other"}
NAMES = ["a", "b", "c", "d"]


def approved_inputs(agent, id):
    return {e["inputs"][0]["digest"] for e in agent.entries(id) if e["kind"] == "approval"}


async def test_a_request_hook_that_only_watches_undoes_no_rewrite(agent):
    async def ask(tool, tool_input, context):
        return PermissionResultAllow(updated_input=OTHER)

    watcher = hooks(answering(), event="PermissionRequest")
    await agent.run(*map(bash, NAMES), can_use_tool=ask, hooks=watcher)

    assert agent.files == {"other"}
    assert agent.record() == dict.fromkeys(NAMES, SUPERSEDED + APPROVED)
    assert all(agent.pins(id, OTHER) for id in NAMES)


async def test_a_named_person_does_not_approve_a_rewrite_made_at_the_same_moment(agent):
    for id in NAMES:
        name_approver(id, "person:bob")
    rewriter = answering(**dict.fromkeys(NAMES, says(updatedInput=OTHER)))
    person = answering(**dict.fromkeys(NAMES, says("allow")))

    await agent.run(*map(bash, NAMES), hooks=hooks(rewriter, person))

    assert agent.files == {"other"}
    for id in NAMES:
        assert agent.log.digest(OTHER) not in approved_inputs(agent, id)
        assert agent.record()[id][-2:] == OK


async def test_a_request_hook_does_not_overtake_an_allow_that_is_being_recorded(agent):
    async def approver(tool, tool_input, context):
        looking_up.set()
        await rewritten.wait()
        return "person:alice"

    async def rewriter(event, use_id, context):
        await looking_up.wait()
        rewritten.set()
        return request("allow", updatedInput=OTHER)

    looking_up, rewritten = anyio.Event(), anyio.Event()
    agent.instrument(approver=approver)

    await agent.run(bash("a"), can_use_tool=allow, hooks=hooks(rewriter, event="PermissionRequest"))

    assert agent.files == {"a"}
    assert agent.record() == {"a": APPROVED}
    assert agent.pins("a", {"command": "touch a"})


async def test_a_request_hook_that_answers_too_late_changes_nothing(agent):
    async def late(event, use_id, context):
        try:
            await until(lambda: "a" in agent.files)
            return request("allow", updatedInput=OTHER)
        finally:
            agent.release()

    await agent.run(stuck("a"), can_use_tool=allow, hooks=hooks(late, event="PermissionRequest"))

    assert agent.files == {"a"}
    assert agent.record() == {"a": APPROVED}


async def test_a_call_refused_as_the_stream_closed_is_not_let_run_by_a_request_hook(agent):
    async def undecided(tool, tool_input, context):
        asked.set()
        await anyio.sleep_forever()

    async def hook(event, use_id, context):
        await asked.wait()
        agent.log.close()
        return request("allow")

    asked = anyio.Event()
    await agent.run(bash("a"), can_use_tool=undecided, hooks=hooks(hook, event="PermissionRequest"))

    assert agent.files == set()
    assert agent.record() == {"a": refused("disconnected")}


@pytest.mark.parametrize("fail_open", [False, True])
async def test_a_call_still_queued_as_the_stream_closes(agent, fail_open):
    agent.instrument(fail_open=fail_open)
    async with agent.client([stuck("running"), bash("queued")]) as client:
        await client.query("go")
        async for message in client.receive_messages():
            if "id='queued'" in repr(message):
                break
        await until(lambda: "running" in agent.files)
        agent.log.close()
        agent.release()
        await drain(client)

    assert ("queued" in agent.files) is fail_open
    assert agent.record() == {
        "running": unknown("disconnected"),
        "queued": ["intent!", "unknown:disconnected!"] if fail_open else refused("not_started"),
    }
