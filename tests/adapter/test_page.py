"""The programs of the product's page run unchanged. They are read from the page itself."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import tenbri
from tenbri_claude_agent_sdk.testing import ToolCall

from ..support import needs
from .harness import APPROVED, OK, REFUND, ROOT, python, record, refused

PAGE = ROOT.parent / "shared" / "product-page.txt"
LAST_LINES = {
    "tenbri.toml": r"policy = .*",
    "test_agent.py": r" +assert log\.verify.*",
}

pytestmark = pytest.mark.skipif(not PAGE.exists(), reason="the product's page is not at hand")


def save(name):
    last = LAST_LINES.get(name, r"asyncio\.run\(main\(\)\)")
    found = re.search(rf"^{re.escape(name)}\n((?:.*\n)*?{last}\n)", PAGE.read_text(), re.MULTILINE)
    Path(name).write_text(found[1])
    return name


@pytest.fixture
def run(scripted_model):
    def run(name, answer="", **variables):
        scripted_model.script(ToolCall(REFUND, {"charge": "ch_123", "amount_eur": 30}, id="t"))
        # The programs set no permission mode, and a real model is needed for auto mode.
        scripted_model.config_dir.mkdir()
        settings = {"permissions": {"defaultMode": "default"}}
        (scripted_model.config_dir / "settings.json").write_text(json.dumps(settings))
        env = {**os.environ, **scripted_model.env, "TENBRI_KEYS": "keys", **variables}
        command = python(save(name))
        done = subprocess.run(command, env=env, input=answer, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    save("tenbri.toml")
    return run


def recorded():
    with tenbri.Tenbri.open("audit") as log:
        return record(log)


def test_the_quick_start(run, cli):
    out = run("agent.py", TENBRI_STREAM="./audit", TENBRI_AGENT="agent:support")

    pin = out.split("pin this: ")[1].strip()
    intent, outcome = cli("tail", "./audit", "-n", 2, "--no-follow").rows
    assert intent["action"] == {"target": "stripe:ch_123", "type": "issue_refund"}
    assert intent["rule"] == {"ref": "policy:refund", "result": "allow", "version": "14"}
    assert (intent["seq"], outcome["intent"], outcome["status"]) == (3, intent["id"], "ok")
    assert cli("verify", "./audit", "--key", pin).out.startswith("verified 4 entries, stream ")


@pytest.mark.parametrize(
    ("answer", "words", "printed"),
    [
        ("y", APPROVED, "4 approval   person:alice \n5 decision outcome ok agent:support sha256:"),
        ("n", refused("callback"), "4 decision outcome refused agent:support"),
    ],
)
def test_the_approval(run, answer, words, printed):
    variables = {"TENBRI_AGENT": "agent:support", "TENBRI_APPROVER": "person:alice"}

    out = run("refund.py", answer, TENBRI_STREAM="./audit", **variables)

    assert f"3 decision intent  agent:support \n{printed}" in out
    assert recorded() == {"t": words}


def test_the_lower_level_api():
    needs.program("node")
    # Its tool is served by nobody, so only the stand-in can play it.
    Path("sitecustomize.py").write_text(
        "from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport\n"
        f"SubprocessCLITransport._find_cli = lambda _: {str(ROOT / 'testing/fake-claude.mjs')!r}\n"
    )
    scenario = json.dumps([{"tool": REFUND, "input": {"charge": "ch_123"}, "id": "t"}])
    env = {**os.environ, "PYTHONPATH": ".", "FAKE_CLAUDE_SCENARIO": scenario}

    done = subprocess.run(python(save("hooks.py")), env=env, capture_output=True, text=True)

    action = {"target": "stripe:ch_123", "type": "issue_refund"}
    assert done.stdout == f"{[('intent', action), ('outcome', action)]}\n", done.stderr
    assert recorded() == {"t": OK}


def test_the_offline_test():
    needs.program("node")
    shutil.copy(ROOT / "testing" / "fake-claude.mjs", ".")

    command = python("-m", "pytest", "-q", save("test_agent.py"))
    done = subprocess.run(command, capture_output=True, text=True)

    assert "1 passed" in done.stdout, done.stdout
