"""The stand-in CLI, whose signals must lead to the record that the real one's do."""

import json
import os
import subprocess

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ProcessError, query

from tenbri_claude_agent_sdk import TenbriHooks

from ..support import needs
from .harness import (
    APPROVED,
    OK,
    ROOT,
    SUPERSEDED,
    allow,
    answering,
    deny,
    hooks,
    refused,
    says,
    unknown,
)

pytestmark = pytest.mark.anyio

FAKE = ROOT / "testing" / "fake-claude.mjs"
RESULTS = {
    "ok": OK,
    "error": ["intent", "error"],
    "denied": refused("rule"),
    "interrupt": unknown("interrupted"),
}


@pytest.fixture(autouse=True)
def _node():
    needs.program("node")


def call(id, **fields):
    return {"tool": "Bash", "input": {"command": "make"}, "id": id, **fields}


async def play(*calls, instrument=lambda options: options, **fields):
    env = {"FAKE_CLAUDE_SCENARIO": json.dumps(calls)}
    options = instrument(ClaudeAgentOptions(cli_path=str(FAKE), env=env, **fields))
    return [type(message).__name__ async for message in query(prompt="go", options=options)]


async def test_each_result(agent):
    await play(*(call(result, result=result) for result in RESULTS))

    assert agent.record() == RESULTS


async def test_each_result_with_hooks_alone(plain):
    with TenbriHooks(plain.log, "agent:a", timeout=60) as mine:
        await play(*(call(id, result=id) for id in RESULTS), instrument=mine.instrument)
        await play(call("ok"), instrument=mine.instrument)

    assert plain.record() == {**RESULTS, "ok": OK + OK, "interrupt": unknown("disconnected")}


async def test_asking(agent):
    messages = await play(call("yes", ask=True), call("unasked"), can_use_tool=allow)
    messages += await play(call("no", ask=True), can_use_tool=deny)

    assert messages == ["SystemMessage", "ResultMessage"] * 2
    assert agent.record() == {"yes": APPROVED, "unasked": OK, "no": refused("callback")}


async def test_a_crash(agent):
    with pytest.raises(ProcessError):
        await play(call("a", result="crash"), call("b"))

    assert agent.record() == {"a": unknown("disconnected")}


async def test_it_heeds_hooks_and_their_matchers(agent):
    guard = answering(a=says("deny"), b=says(updatedInput={"command": "ls"}), d=says("defer"))
    unmatched = hooks(answering(c=says("deny")), matcher="Write|Edit")["PreToolUse"]

    await play(*map(call, "abcde"), hooks={"PreToolUse": hooks(guard)["PreToolUse"] + unmatched})

    expected = {"a": refused("hook"), "b": SUPERSEDED + OK, "c": OK, "d": refused("deferred")}
    assert agent.record() == expected


@pytest.mark.parametrize(
    ("scenario", "problem"),
    [
        ("{}", "expected an array"),
        ("[{", "JSON"),
        ('[{"tool":"Bash","result":"fine"}]', "call 1: result is one of"),
        ('[{"tool":"Bash","reslt":"ok"}]', 'unknown field "reslt"'),
    ],
)
def test_a_wrong_scenario_is_named(scenario, problem):
    env = {**os.environ, "FAKE_CLAUDE_SCENARIO": scenario}
    done = subprocess.run([FAKE], env=env, input="", capture_output=True, text=True)

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert problem in done.stderr
