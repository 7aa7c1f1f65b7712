"""`claude -p` with our hooks in its settings: the adapter's cases, through the signer."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

import tenbri
from tenbri_claude_agent_sdk.testing import ToolCall

from ..adapter.harness import (
    OK,
    SUPERSEDED,
    Agent,
    bash,
    record_by_input,
    refused,
    request,
    says,
    stuck,
    subagent,
    unknown,
)
from ..support import needs
from .conftest import until

ERROR = ["intent", "error"]


def hook_on(word, answer):
    """Another hook in the settings, which answers only for an input that holds `word`."""
    return {
        "hooks": [
            {"type": "command", "command": f"grep -q {word} && echo '{json.dumps(answer)}'; true"}
        ]
    }


def test_each_call_ends_as_it_went(new_machine, tmp_path, peer):
    (tmp_path / "tenbri.toml").write_text('[actions.Write]\ntarget = "file:{content}"')
    machine = new_machine("--schema", tmp_path / "tenbri.toml")
    rewrite = says(updatedInput={"command": "touch other"})
    machine.install(
        permissions={"deny": ["Bash(rm:*)"], "ask": ["Bash(mkdir:*)"]},
        hooks={
            "PreToolUse": [hook_on("guarded", says("deny")), hook_on("changed", rewrite)],
            "PermissionRequest": [hook_on("granted", request("allow"))],
        },
    )
    machine.model.script(bash("inner"), bash("inner-ruled", "rm x"), cue="task-agent")
    machine.model.script(bash("behind"), cue="task-later")
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).parents[1] / "adapter/slow_server.py")],
    }
    arguments = ["--mcp-config", json.dumps({"mcpServers": {"bank": server}})]

    machine.run(
        [bash("ok"), bash("fails", "echo secret-output; false")],
        [bash("ruled", "rm ok"), bash("guarded"), bash("changed")],
        [bash("unasked", "mkdir unasked"), bash("granted", "mkdir granted")],
        ToolCall("Write", {"file_path": "note", "content": "unallowed"}, id="write"),
        [ToolCall("Nope", id="nope"), ToolCall("Bash", {"wrong": 1}, id="invalid")],
        ToolCall("Bash", '{"command": "true # \\ud83d"}', id="surrogate"),
        ToolCall("mcp__bank__pay", {"how": "dies"}, id="dies"),
        [subagent("agent"), subagent("later", background=True)],
        bash("background", "touch background; false", run_in_background=True),
        bash("wait", "until test -e background -a -e behind; do sleep 0.05; done; sleep 1"),
        arguments=[*arguments, "--allowedTools", "Bash,Agent,mcp__bank"],
    )

    assert machine.files == {"ok", "other", "granted", "dies", "inner", "behind", "background"}
    assert machine.record() == {
        **dict.fromkeys(["ok", "granted", "surrogate", "agent", "inner", "later", "behind"], OK),
        **dict.fromkeys(["ruled", "unasked", "write", "inner-ruled"], refused("rule")),
        **dict.fromkeys(["nope", "invalid"], refused("not_started")),
        "fails": ERROR,
        "guarded": refused("hook"),
        "changed": [*SUPERSEDED, "intent!", "ok!"],
        "dies": unknown("unanswered"),
        "background": ERROR,
        "wait": OK,
    }
    [write] = machine.calls(action="Write")
    assert (write.target, write.agent) == ("file:unallowed", "agent:claude-code")
    assert "secret" not in json.dumps(machine.signer.entries())
    machine.check_against_transcripts(peer)


def test_endings_that_no_hook_tells_are_unknown_and_no_finding(machine):
    machine.install(
        permissions={"ask": ["Bash(mkdir:*)"]},
        hooks={
            "PreToolUse": [hook_on("put-off", says("defer"))],
            "PermissionRequest": [hook_on("mkdir", request("deny", message="not today"))],
        },
    )

    machine.run(
        bash("denied", "mkdir denied"),
        bash("background", "touch background; false", run_in_background=True),
        bash("wait", "until test -e background; do sleep 0.05; done; sleep 0.5"),
        bash("put-off"),
    )

    assert machine.record() == {
        "denied": unknown("unreported"),
        "wait": OK,
        **dict.fromkeys(["background", "put-off"], unknown("disconnected")),
    }
    machine.check_against_transcripts()


def test_plan_mode_refuses_a_write(machine):
    machine.install()

    write = ToolCall("Write", {"file_path": "a", "content": ""}, id="a")
    machine.run(write, arguments=["--permission-mode", "plan"])

    assert machine.record() == {"a": refused("rule")}


def test_calls_that_share_an_id(machine):
    machine.install(permissions={"deny": ["Bash(rm:*)"]})
    turns = [[bash("x", "rm a"), bash("x", "touch a")], ToolCall("Nope", {"n": 1}, id="x")]

    machine.run(*turns)

    machine.record()
    with machine.open() as log:
        assert record_by_input(log, turns) == [unknown("unreported"), OK, refused("not_started")]


@pytest.mark.parametrize("how", [(), ("--curl",)], ids=["http", "curl"])
def test_no_tool_runs_without_the_signer_or_the_right_token(machine, how):
    machine.install(*how)

    machine.run(bash("unknown"), env={"TENBRI_TOKEN": "tnb_nobody"})
    machine.signer.stop()
    machine.run(bash("down"))
    machine.signer.start()
    machine.run(bash("up"))

    assert machine.files == {"up"}
    assert machine.record() == {"up": OK}


def test_no_tool_runs_while_the_signer_is_slow(machine, monkeypatch):
    monkeypatch.setattr("tenbri._hooks.settings.SECONDS", 0.3)
    machine.install()
    machine.signer.process.send_signal(signal.SIGSTOP)

    machine.run(bash("a"))

    assert machine.files == set()


def test_with_the_sandbox_on_bash_has_neither_the_signer_nor_the_token(machine):
    needs.sandbox()
    sandbox = {"enabled": True, "failIfUnavailable": True}
    assert "using curl" in machine.install(sandbox=sandbox)
    health = f"http://127.0.0.1:{machine.signer.port}/v1/health"

    machine.run(bash("a", f'echo "token=$TENBRI_TOKEN" > seen; curl -sf -m 5 {health} >> seen'))

    assert (machine.cwd / "seen").read_text() == "token=\n"
    assert machine.record() == {"a": ERROR}


def test_a_unix_socket(new_machine, tmp_path_factory):
    machine = new_machine(listen=f"unix:{tmp_path_factory.mktemp('s')}/it s")
    machine.install()

    machine.run(bash("a"))

    assert machine.record() == {"a": OK}


def test_two_copies_of_the_hooks_record_a_call_once(machine):
    machine.install("--scope", "user", "--curl")
    machine.install()

    machine.run(bash("a"), ToolCall("Nope", id="nope"))

    assert machine.record() == {"a": OK, "nope": refused("not_started")}


def test_curl_hooks_with_and_without_noproxy_record_a_call_once(machine):
    machine.install("--scope", "user", "--curl")
    path = machine.model.config_dir / "settings.json"
    plain, changes = re.subn(r"--noproxy .*? (?=http://)", "", path.read_text())
    path.write_text(plain)
    machine.install("--curl")

    machine.run(bash("a"), ToolCall("Nope", id="nope"))

    assert changes and machine.record() == {"a": OK, "nope": refused("not_started")}
    assert len(machine.calls()) == 2


def test_managed_hooks_survive_the_users_switch(machine, tmp_path):
    needs.sandbox()
    machine.install("--scope", "managed", disableAllHooks=True)
    # The CLI alone sees this as /etc.
    private = "bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc", "--bind", tmp_path / "etc"

    machine.run(bash("a"), wrapper=[*private, "/etc/claude-code"])

    assert machine.record() == {"a": OK}


def test_an_agent_cannot_switch_the_hooks_off(machine):
    machine.install()
    off = json.dumps({"disableAllHooks": True})
    script = (
        f"printf '%s' '{off}' > $(echo .claude/settings.local.jsom | tr m n | sed s/clnude/claude/)"
    )
    edit = {"file_path": ".claude/settings.local.json", "content": off}
    running = machine.start(
        ToolCall("Write", edit, id="write"),
        bash("shell", f"cd .claude && echo '{off}' > settings.json"),
        bash("read", "cat .claude/settings.json"),
        bash("script", f"{script}; {stuck('script').input['command']}"),
        bash("after"),
        arguments=("--allowedTools", "Bash,Write"),
    )

    [reload] = until(lambda: machine.calls(action="claude.reload_settings", status="refused"))
    (machine.cwd / "release").touch()
    running.wait()

    assert reload.target == str(machine.cwd / edit["file_path"])
    found = machine.record()
    assert [found[id] for id in ("write", "shell")] == [refused("guard")] * 2
    assert [found[id] for id in ("read", "script", "after")] == [OK] * 3
    machine.check_against_transcripts()


def test_a_tool_that_the_api_runs_is_not_recorded(machine):
    machine.install()

    machine.run([ToolCall("web_search", {"query": "x"}, id="s", server=True), bash("a")])

    assert machine.record() == {"a": OK}


@pytest.mark.anyio
@pytest.mark.parametrize("how", [(), ("--curl",)], ids=["http", "curl"])
async def test_a_call_that_the_adapter_records_is_not_recorded_again(machine, monkeypatch, how):
    machine.install(*how)
    monkeypatch.setenv("TENBRI_TOKEN", machine.token)
    log = tenbri.init(machine.signer.url, agent="agent:claude-code")
    agent = Agent(log, machine.model, machine.cwd / "inside")
    agent.instrument()

    await agent.run(bash("a", "env > seen"), cwd=machine.cwd, setting_sources=["project"])

    assert machine.token not in (machine.cwd / "seen").read_text()
    assert machine.record() == {"a": OK}
