"""A CLI that is stopped, an interrupt, and a signer that is away, with only settings hooks."""

import signal

import anyio
import pytest

from ..adapter.harness import OK, Agent, Undecided, bash, drain, refused, stuck, subagent, unknown
from ..adapter.harness import until as waited
from .conftest import until


@pytest.mark.parametrize("nested", [False, True], ids=["main", "subagent"])
@pytest.mark.parametrize(
    "how", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL], ids=lambda it: it.name
)
def test_a_stopped_cli_leaves_its_call_unknown_and_no_finding(new_machine, how, nested):
    machine = new_machine("--lease", 1, "--abandon-after", 3)
    machine.install()
    turn = [stuck("a"), bash("queued")]
    machine.model.script(turn, cue="task-agent")
    running = machine.start([subagent("agent"), bash("later")] if nested else turn)
    until(lambda: machine.files and "queued" in machine.transcripts)

    running.send_signal(how)
    running.wait()
    (machine.cwd / "release").touch()

    assert machine.files == {"a"}
    assert machine.record() == dict.fromkeys(["a", "agent"][: 1 + nested], unknown("disconnected"))
    machine.check_against_transcripts()


def test_a_call_is_queued_while_another_hook_holds_up_the_one_before(machine):
    formatter = {"type": "command", "command": stuck("formatting").input["command"]}
    machine.install(hooks={"PostToolUse": [{"hooks": [formatter]}]})
    running = machine.start([bash("a"), bash("queued")])
    until(lambda: machine.calls(status="ok") and "queued" in machine.transcripts)

    running.terminate()
    running.wait()
    (machine.cwd / "release").touch()

    assert machine.record() == {"a": OK}
    machine.check_against_transcripts()


@pytest.mark.parametrize(("skipped", "missing"), [("", {"a", "b"}), ("Agent", set())])
def test_without_the_hooks_no_call_is_taken_for_queued(machine, skipped, missing):
    for name in "ab":
        machine.model.script(stuck(f"in-{name}"), cue=f"task-{name}")
    running = machine.start([subagent("a"), subagent("b")])  # they run side by side
    until(lambda: machine.files == {"in-a", "in-b"})
    until(lambda: all(f'"id":"{id}"' in machine.transcripts for id in ("a", "b", "in-a", "in-b")))

    running.kill()
    running.wait()
    (machine.cwd / "release").touch()

    with machine.open() as log:
        report = log.crosscheck(
            machine.model.config_dir / "projects", tools=lambda tool: tool != skipped
        )
    assert {each.tool_use_id for each in report.findings} == {*missing, "in-a", "in-b"}
    assert report.never_started == 0


@pytest.mark.anyio
async def test_an_interrupt_while_an_sdks_callback_decides(machine):
    machine.install()
    agent, ask = Agent(None, machine.model, machine.cwd / "inside"), Undecided()
    options = agent.options(can_use_tool=ask, cwd=machine.cwd, setting_sources=["project"])
    options.env["TENBRI_TOKEN"] = machine.token

    async with agent.client([bash("a"), bash("queued")], options=options) as client:
        await client.query("go")
        await waited(lambda: ask.asked)
        await client.interrupt()
        await drain(client)

        assert await anyio.to_thread.run_sync(machine.record) == {"a": unknown("interrupted")}
    assert machine.files == {"inside"}
    machine.check_against_transcripts()


def test_a_blocked_call_is_recorded_if_the_signer_is_back_within_its_turn(machine):
    # This other hook keeps the turn open.
    wait = stuck("held").input["command"]
    holds = {"type": "command", "command": f"grep -q last && {{ {wait}; }}; true"}
    machine.install(hooks={"PreToolUse": [{"hooks": [holds]}]})
    machine.signer.stop()
    running = machine.start([bash("first"), bash("last")])
    until(lambda: machine.files)

    machine.signer.start()
    (machine.cwd / "release").touch()
    running.wait()

    assert machine.files == {"held"}
    assert machine.record() == dict.fromkeys(["first", "last"], refused("not_started"))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_call_that_outlasts_the_signer_is_recorded_once(new_machine, how):
    machine = new_machine("--lease", 1)
    machine.install()
    running = machine.start([bash("before"), stuck("during")], bash("after"))
    until(lambda: "during" in machine.files)

    machine.signer.stop(how)
    machine.signer.start()
    (machine.cwd / "release").touch()
    running.wait()

    until(lambda: not machine.calls(status="open"))
    assert [call.status for call in machine.calls()] == ["ok", "unknown", "ok"]
