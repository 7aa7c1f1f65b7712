import json
import os
import subprocess
from pathlib import Path

import claude_agent_sdk
import pytest

import tenbri

from ..adapter.conftest import _uninstrumented, anyio_backend  # noqa: F401
from ..adapter.harness import record
from ..signer.conftest import _no_token_left_over, until  # noqa: F401
from ..support import command
from ..support.signer import PATIENCE, RunningSigner

CLI = str(Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude")
ALICE = ("--principal", "agent:claude-code", "--approver", "person:alice")


class Machine:
    """A project, a user's settings and a token, for the real CLI on a scripted model."""

    def __init__(self, signer, model, cwd):
        self.signer, self.model, self.cwd = signer, model, cwd
        self.token = signer.token(*ALICE)

    @property
    def env(self):
        own = {name: value for name, value in self.model.env.items() if value}
        return {"PATH": os.environ["PATH"], **own, "TENBRI_TOKEN": self.token}

    def install(self, *options, **settings):
        (self.cwd / ".claude").mkdir(exist_ok=True)
        (self.cwd / ".claude/settings.json").write_text(json.dumps(settings))
        done = command.run("hooks", "install", self.signer.url, *options)
        assert done.code == 0, done.err
        return done.out

    def start(self, *turns, arguments=("--allowedTools", "Bash,Agent"), env=(), wrapper=()):
        self.model.script(*turns)
        return subprocess.Popen(
            [*wrapper, CLI, "-p", "secret-prompt", "--permission-mode", "default", *arguments],
            cwd=self.cwd,
            env={**self.env, **dict(env)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )

    def run(self, *turns, **options):
        assert self.start(*turns, **options).wait(2 * PATIENCE) == 0

    @property
    def files(self):
        return {path.name for path in self.cwd.iterdir()} - {".claude", "release"}

    @property
    def transcripts(self):
        return "".join(file.read_text() for file in self.model.config_dir.rglob("*.jsonl"))

    def open(self):
        return tenbri.Tenbri.open(self.signer.stream, keys=self.signer.keys, read_only=True)

    def calls(self, **filters):
        with self.open() as log:
            return log.calls(**filters)

    def record(self):
        """Each call's entries in short, once none is open."""
        until(lambda: not self.calls(status="open"))
        with self.open() as log:
            return record(log)

    def check_against_transcripts(self, peer=None):
        signer, transcripts = self.signer, self.model.config_dir / "projects"
        keys = "--keys", signer.keys, "--key", signer.pin
        done = command.run("crosscheck", signer.stream, transcripts, *keys)
        assert done.code == 0, done.out + done.err
        if peer is not None:
            assert peer.verify(signer.stream, signer.pin)["ok"]


def resolve_to(monkeypatch, *addresses):
    """No name is looked up. With no address, none has any."""

    def getaddrinfo(host, port):
        if not addresses:
            raise OSError("no such name")
        return [(0, 0, 0, "", (address, 0)) for address in addresses]

    monkeypatch.setattr("tenbri._hooks.diagnosis.getaddrinfo", getaddrinfo)


@pytest.fixture
def settings_home(tmp_path, scripted_model, monkeypatch):
    """The test runs in an empty project, and sees no settings or `claude` of this machine."""
    (cwd := tmp_path / "work").mkdir()
    monkeypatch.chdir(cwd)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(scripted_model.config_dir))
    monkeypatch.setattr("tenbri._hooks.diagnosis.ask_version", lambda *_: "2.1.358")
    monkeypatch.setattr("tenbri._hooks.diagnosis.rejected_settings", list)
    resolve_to(monkeypatch, "127.0.0.1")
    managed = {"linux": str(tmp_path / "etc" / "managed-settings.json")}
    monkeypatch.setattr("tenbri._hooks.scopes.MANAGED_FILES", managed)
    monkeypatch.delenv("TENBRI_PASS", raising=False)
    return cwd


@pytest.fixture
def new_machine(tmp_path, scripted_model, settings_home):
    """Takes the signer's arguments."""
    signers = []

    def make(*arguments, **options):
        signers.append(RunningSigner(tmp_path / "audit", tmp_path / "keys", *arguments, **options))
        return Machine(signers[-1].start(), scripted_model, settings_home)

    yield make
    for signer in signers:
        signer.__exit__()


@pytest.fixture
def machine(new_machine):
    return new_machine()
