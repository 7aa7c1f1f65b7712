"""Interrupts, disconnects and crashes: refused only if the tool never started, else unknown."""

import asyncio
import os
import signal
from contextlib import aclosing

import anyio
import pytest
from claude_agent_sdk import AssistantMessage, PermissionResultAllow, ProcessError, query

from .harness import (
    OK,
    Undecided,
    bash,
    drain,
    not_on_old_sdk,
    refund,
    refused,
    stuck,
    unknown,
    until,
)

pytestmark = pytest.mark.anyio


async def test_an_interrupt_while_a_tool_runs(agent):
    async with agent.client([stuck("running"), bash("queued")]) as client:
        await client.query("go")
        await until(lambda: "running" in agent.files)
        await client.interrupt()
        await drain(client)

        assert agent.files == {"running"}
        assert agent.record() == {
            "running": unknown("interrupted"),
            "queued": refused("interrupted"),
        }

        agent.model.script(bash("next"), cue="again")
        await client.query("again")
        await drain(client)
        assert agent.record()["next"] == OK


async def test_an_interrupt_while_a_person_is_deciding(agent):
    ask = Undecided()
    async with agent.client(refund("a"), can_use_tool=ask) as client:
        await client.query("go")
        await until(lambda: ask.asked)
        await client.interrupt()
        await drain(client)

        assert agent.refunds == []
        assert agent.record() == {"a": refused("interrupted")}


async def test_a_disconnect_while_a_person_is_deciding(agent):
    ask = Undecided()
    async with agent.client(bash("a"), can_use_tool=ask) as client:
        await client.query("go")
        await until(lambda: ask.asked)

    assert agent.files == set()
    assert agent.record() == {"a": refused("disconnected")}


async def test_a_callback_that_is_cancelled_approves_nothing(agent):
    async def ask(tool, tool_input, context):
        asked.set()
        raise asyncio.CancelledError

    asked = anyio.Event()
    async with agent.client(bash("a"), can_use_tool=ask) as client:
        await client.query("go")
        await asked.wait()
        await client.interrupt()
        await drain(client)

    assert agent.files == set()
    assert agent.record() == {"a": refused("interrupted")}


async def test_a_disconnect_while_a_tool_runs_lets_no_other_start(agent):
    async with agent.client([stuck("running"), bash("queued")], bash("next")) as client:
        await client.query("go")
        async for message in client.receive_messages():
            if isinstance(message, AssistantMessage) and message.content[0].id == "queued":
                break
        await until(lambda: "running" in agent.files)
        asyncio.get_running_loop().call_later(0.2, agent.release)

    assert agent.files == {"running"}
    assert agent.record() == {"running": unknown("disconnected"), "queued": refused("not_started")}


async def test_a_consumer_that_breaks(agent):
    agent.model.script(stuck("a"))
    async with aclosing(query(prompt="go", options=agent.options())) as messages:
        async for _ in messages:
            await until(lambda: "a" in agent.files)
            asyncio.get_running_loop().call_later(0.2, agent.release)
            break

    # The SDK leaves its inner generator for the event loop to close.
    await until(lambda: len(agent.record()["a"]) == 2)
    assert agent.record()["a"] in (unknown("disconnected"), OK)


async def test_a_consumer_that_is_cancelled(agent):
    task = asyncio.ensure_future(agent.run(stuck("a")))
    await until(lambda: "a" in agent.files)
    task.cancel()
    await until(lambda: len(agent.record()["a"]) == 2)
    agent.release()
    with pytest.raises(asyncio.CancelledError):
        await task

    assert agent.record() == {"a": unknown("disconnected")}


NO_NOTE = not_on_old_sdk("its transcript does not say that a command was cut off")


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=NO_NOTE)])
async def test_a_killed_cli(agent, how):
    async with agent.client(stuck("a")) as client:
        await client.query("go")
        await until(lambda: "a" in agent.files)
        os.kill(client._transport._process.pid, how)
        if how == signal.SIGKILL:  # otherwise the CLI ends the command itself
            agent.release()
        with pytest.raises(ProcessError):
            await drain(client)

        assert agent.record() == {"a": unknown("disconnected")}
    assert agent.log.crosscheck(agent.model.config_dir / "projects").findings == []


async def test_closing_the_stream_ends_its_calls_and_blocks_the_rest(agent):
    async def ask(tool, tool_input, context):
        agent.log.close()
        return PermissionResultAllow()

    await agent.run(refund("asked"), refund("later"), can_use_tool=ask)

    assert agent.refunds == []
    assert agent.record() == {"asked": refused("disconnected")}


async def test_outcomes_are_on_disk_when_the_session_has_ended(agent):
    await agent.run(refund("a"))

    batches = sorted((agent.cwd.parent / "audit" / "batches").iterdir())
    assert b'"status":"ok"' in batches[-1].read_bytes()


async def test_an_application_that_falls_behind_holds_calls_back_and_loses_none(agent):
    names = [f"n{number}" for number in range(70)]
    async with agent.client(*map(refund, names)) as client:
        await client.query("go")
        await until(lambda: len(agent.refunds) >= 30)
        await anyio.sleep(1)  # by now the SDK's queue is full, and it answers no hook
        assert len(agent.refunds) < len(names)
        await drain(client)

    assert agent.charges == names
    assert agent.record() == dict.fromkeys(names, OK)
