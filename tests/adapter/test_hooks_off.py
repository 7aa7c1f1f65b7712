"""Bare mode switches every hook off without a word. A session must not go on as if recorded."""

import json

import pytest
from claude_agent_sdk import query
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport

import tenbri
from tenbri_claude_agent_sdk import TenbriHooks, _patch
from tenbri_claude_agent_sdk.testing import ToolCall

from .harness import OK, bash, drain, refund, refused

pytestmark = pytest.mark.anyio

SIMPLE = {"CLAUDE_CODE_SIMPLE": "1"}
BARE = {"extra_args": {"bare": None}}
WAYS = ["extra_args", "environment", "settings option", "settings.json"]


def switch_off(agent, way):
    if way == "settings.json":
        agent.model.config_dir.mkdir()
        (agent.model.config_dir / way).write_text(json.dumps({"env": SIMPLE}))
    return {
        "extra_args": BARE,
        "environment": {"env": SIMPLE},
        "settings option": {"settings": json.dumps({"env": SIMPLE})},
    }.get(way, {})


@pytest.fixture
def undetected(monkeypatch):
    """As if the CLI had found a new way to switch hooks off."""

    async def nothing(*_):
        return None

    monkeypatch.setattr(_patch, "_why_hooks_are_off", nothing)


@pytest.mark.parametrize("way", WAYS)
async def test_the_session_refuses_to_start_and_names_the_cause(agent, way):
    cause = "unset CLAUDE_CODE_SIMPLE" if way == "environment" else way

    with pytest.raises(tenbri.UnrecordedError, match=f"bare mode.*{cause}"):
        await agent.run(bash("a"), **switch_off(agent, way))

    assert (agent.files, agent.record()) == (set(), {})


@pytest.mark.parametrize("way", WAYS)
def test_hooks_alone_refuse_such_options(plain, way):
    with pytest.raises(tenbri.UnrecordedError, match="bare mode"):
        TenbriHooks(plain.log, "agent:a").instrument(plain.options(**switch_off(plain, way)))


async def test_the_cli_itself_is_asked(agent, monkeypatch):
    monkeypatch.setattr(_patch, "find_bare_mode", lambda _: None)

    with pytest.raises(tenbri.UnrecordedError, match="bare mode"):
        await agent.client(**BARE).connect()


async def test_a_transport_with_options_of_its_own_is_seen_through(agent):
    transport = SubprocessCLITransport("", agent.options(**BARE))
    with pytest.raises(tenbri.UnrecordedError, match="bare mode"):
        await anext(query(prompt="go", options=agent.options(), transport=transport))


async def test_disabling_the_settings_hooks_leaves_ours_on(agent):
    await agent.run(bash("a"), settings=json.dumps({"disableAllHooks": True}))

    assert agent.record() == {"a": OK}


async def test_failing_open_warns_and_records_what_the_messages_show(agent, caplog):
    agent.instrument(fail_open=True)

    await agent.run(bash("a"), bash("b", "exit 1"), ToolCall("Nope", id="c"), refund("d"), **BARE)

    assert "bare mode" in caplog.text
    assert agent.record() == {
        "a": ["intent!", "ok!"],
        "b": ["intent!", "error!"],
        "c": refused("not_started"),
        "d": OK,  # an in-process tool is gated on its way to the handler
    }


async def test_a_tool_that_ran_with_no_intent_stops_the_session(agent, undetected):
    async with agent.client(bash("a"), bash("b", "sleep 30; touch b"), **BARE) as client:
        await client.query("go")
        with pytest.raises(tenbri.UnrecordedError, match="Bash ran without an intent"):
            await drain(client)

    assert agent.files == {"a"}
    assert agent.record()["a"] == ["intent!", "ok!"]


async def test_a_tool_that_is_not_selected_may_run_without_one(agent, undetected):
    agent.instrument(tools="Write")

    await agent.run(bash("a"), **BARE)

    assert (agent.files, agent.record()) == ({"a"}, {})
