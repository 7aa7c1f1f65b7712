"""A person's Yes and No: at Claude Code's prompt, and in a TypeScript agent's callback."""

import getpass
import json
import shutil
import subprocess

import pytest

from tenbri_claude_agent_sdk.testing import ToolCall

from ..adapter.harness import OK, REFUND, ROOT, bash, refused, stuck, subagent, unknown
from ..support import needs
from .conftest import CLI, PATIENCE, until


class Terminal:
    """An interactive `claude`, in a tmux server of its own."""

    def __init__(self, machine, socket):
        self._tmux, self._env = [needs.program("tmux"), "-S", str(socket)], machine.env
        known = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [machine.env["ANTHROPIC_API_KEY"][-20:]]},
            "projects": {str(machine.cwd): {"hasTrustDialogAccepted": True}},
        }
        (machine.model.config_dir / ".claude.json").write_text(json.dumps(known))
        size = "-x", "160", "-y", "50"
        self.do("new-session", "-d", *size, "-c", machine.cwd, CLI, "--permission-mode", "default")

    def do(self, *arguments):
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.run(command, env=self._env, capture_output=True, text=True).stdout

    def wait_for(self, *texts):
        try:
            until(lambda: all(text in self.do("capture-pane", "-p") for text in texts))
        except AssertionError:
            pytest.fail(f"no {texts} on the screen:\n{self.do('capture-pane', '-p')}")

    def prompt(self, text):
        self.do("send-keys", "-l", text)
        self.wait_for(text)
        self.do("send-keys", "Enter")

    def answer(self, about, key, is_taken):
        """The prompt ignores keys for its first moments."""
        self.wait_for("Do you want to proceed?", about)
        until(lambda: is_taken() or self.do("send-keys", key))


@pytest.fixture
def terminal(machine, tmp_path_factory):
    machine.install("--scope", "user", permissions={"allow": ["Bash(touch ruled)"]})
    opened = Terminal(machine, tmp_path_factory.mktemp("t") / "s")
    yield opened
    opened.do("kill-server")


def test_yes_no_and_esc_at_the_prompt(machine, terminal, peer):
    machine.model.script(bash("ruled"), bash("yes"), "Ready.", cue="first")
    machine.model.script([bash("no"), bash("queued")], cue="second")
    machine.model.script(bash("esc", "python3 waits.py"), cue="third")
    wait = stuck("esc").input["command"]
    (machine.cwd / "waits.py").write_text(f"import os; os.system({wait!r})")

    def is_answered():
        return "Do you want to proceed?" not in terminal.do("capture-pane", "-p")

    terminal.wait_for("for shortcuts")
    terminal.prompt("first")
    terminal.answer("touch yes", "Enter", is_answered)
    terminal.wait_for("Ready.")
    terminal.prompt("second")
    terminal.answer("touch no", "Escape", is_answered)
    until(lambda: machine.calls(status="refused"))
    terminal.prompt("third")
    terminal.answer("waits.py", "Enter", is_answered)
    until(lambda: "esc" in machine.files)
    terminal.do("send-keys", "Escape")

    found = machine.record()
    (machine.cwd / "release").touch()
    assert machine.files == {"ruled", "yes", "esc", "waits.py"}
    assert found == {
        "ruled": OK,
        "yes": ["intent", "approval:alice!", "ok"],
        "no": refused("callback"),
        "esc": ["intent", "approval:alice!", unknown("interrupted")[1]],
    }
    rows = [(call.approver, call.refused_by) for call in machine.calls()]
    assert rows[:3] == [(None, None), ("person:alice", None), (None, "person:alice")]
    terminal.do("kill-server")
    machine.check_against_transcripts(peer)


def test_dont_ask_again_holds_and_a_subagent_is_no_finding(machine, terminal):
    run = "python3 -m this"
    machine.model.script(bash("a", run), bash("b", run), subagent("sub"), "Ready.", cue="first")
    machine.model.script("Done.", cue="task-sub")

    terminal.wait_for("for shortcuts")
    terminal.prompt("first")
    terminal.answer(run, "2", (machine.cwd / ".claude/settings.local.json").exists)
    until(lambda: len(machine.calls(status="ok")) == 3)

    assert machine.record() == {"a": ["intent", "approval:alice!", "ok"], "b": OK, "sub": OK}
    terminal.do("kill-server")
    machine.check_against_transcripts()


def run_example(machine, cli, **answers):
    """The model asks for one refund for each name, and the person gives its answer."""
    for name in ("agent.ts", "package.json"):
        shutil.copy(ROOT / "examples" / "typescript" / name, machine.cwd)
    (machine.cwd / "node_modules").symlink_to(needs.node_modules())
    (machine.cwd / "hooks.json").write_text(
        cli("hooks", "install", machine.signer.url, "--print").out
    )
    machine.model.script(*(ToolCall(REFUND, {"charge": id}, id=id) for id in answers))
    done = subprocess.run(
        [needs.program("npm"), "start", "--silent", "--", "Refund them"],
        env={**machine.env, "SIGNER": machine.signer.url},
        input="".join(f"{answer}\n" for answer in answers.values()),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_typescript_example(machine, cli, peer):
    # With telemetry too, in which a callback's answer looks like that of a person at a terminal.
    machine.install("--scope", "user")
    machine.token = machine.signer.token("--principal", "agent:billing", "--approver", "person:*")

    done = run_example(machine, cli, yes="y", no="n")

    assert "Refunded yes" in done.stdout and "Refunded no" not in done.stdout
    user = getpass.getuser()
    assert machine.record() == {
        "yes": ["intent", f"approval:{user}", "ok"],
        "no": refused("callback"),
    }
    assert [call.refused_by for call in machine.calls()] == [None, f"person:{user}"]
    machine.check_against_transcripts(peer)


def test_the_typescript_example_says_why_an_answer_is_not_recorded(machine, cli):
    machine.token = machine.signer.token("--principal", "agent:billing")

    done = run_example(machine, cli, yes="y")

    assert "Refunded" not in done.stdout and "it has no --approver" in done.stderr
