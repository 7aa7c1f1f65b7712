"""Servers that are not the signer: one at its address, and a proxy that the environment names."""

from contextlib import closing

import pytest

from tenbri_claude_agent_sdk.testing import ToolCall

from ..adapter.harness import OK, bash
from ..oversight.witness import Service
from ..support import command

either_way = pytest.mark.parametrize("how", [(), ("--curl",)], ids=["http", "curl"])


class Stranger(Service):
    def __init__(self):
        self.heard, self.reply = [], (200, b"{}")
        super().__init__()

    def answer(self, path, body):
        self.heard.append(path)
        return self.reply


@pytest.fixture
def stranger():
    with closing(Stranger()) as server:
        yield server


@either_way
@pytest.mark.parametrize("answer", [(200, b"{}"), (204, b""), (200, b"<p>Welcome</p>")], ids=str)
def test_no_tool_runs_if_another_server_agrees_to_everything(machine, stranger, how, answer):
    stranger.reply = answer
    assert command.run("hooks", "install", f"{stranger.url}/audit", *how).code == 0

    machine.run(bash("a"))

    assert stranger.heard and machine.files == set()


@either_way
@pytest.mark.parametrize("name", ["http_proxy", "HTTPS_PROXY", "ALL_PROXY"])
def test_a_signer_on_loopback_is_not_reached_through_a_proxy(machine, stranger, how, name):
    machine.install("--scope", "user", *how)
    model = machine.env["ANTHROPIC_BASE_URL"].removeprefix("http://")

    machine.run(bash("a"), env={name: stranger.url, "no_proxy": model})

    assert stranger.heard == []
    assert machine.record() == {"a": OK}


def test_curl_takes_no_proxy_to_a_unix_socket(new_machine, stranger, tmp_path_factory):
    machine = new_machine(listen=f"unix:{tmp_path_factory.mktemp('s')}/s")
    machine.install()

    machine.run(bash("a"), env={"http_proxy": stranger.url, "no_proxy": "127.0.0.1"})

    assert stranger.heard == []
    assert machine.record() == {"a": OK}


def test_http_hooks_record_on_a_machine_without_curl(machine, tmp_path):
    machine.install()
    (tmp_path / "bin").mkdir()

    write = ToolCall("Write", {"file_path": "a", "content": ""}, id="a")
    machine.run(write, arguments=("--allowedTools", "Write"), env={"PATH": str(tmp_path / "bin")})

    assert machine.record() == {"a": OK}
