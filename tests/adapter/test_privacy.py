"""Nothing private is stored unless it is asked for, and any input at all has a digest."""

import json
import logging
import threading
from pathlib import Path

import pytest
from claude_agent_sdk import PermissionResultDeny

import tenbri
from tenbri._keys.data import DataKeys
from tenbri_claude_agent_sdk.testing import ToolCall

from .harness import OK, REFUND, bash, not_on_old_sdk, refund, refused

pytestmark = pytest.mark.anyio


def stored(log):
    log.flush()
    return b"".join(path.read_bytes() for path in Path(log.url).rglob("*") if path.is_file())


@pytest.mark.filterwarnings("ignore:can_use_tool")
async def test_no_secret_reaches_the_stream_or_the_log(agent, caplog):
    async def ask(tool, tool_input, context):
        return PermissionResultDeny(message="secret-denial")

    caplog.set_level(logging.DEBUG, logger="tenbri")
    url = "https://secret-user:secret-password@localhost:1/page?secret-query#secret-fragment"

    await agent.run(
        bash("a", "echo secret-command; exit 1"),
        refund("b", note="secret-input"),
        refund("c", fail="raise"),
        ToolCall("WebFetch", {"url": url, "prompt": "secret-prompt"}, id="d"),
        ToolCall("mcp__other__Read", {"file_path": "secret-path"}, id="e"),
        can_use_tool=ask,
        allowed_tools=["Bash", REFUND],
    )

    assert len(agent.record()) == 5
    assert agent.entries("d")[0]["action"]["target"] == "https://localhost:1/page"
    assert b"secret" not in stored(agent.log)
    assert not [r for r in caplog.records if r.name == "tenbri" and "secret" in r.getMessage()]


@not_on_old_sdk("keeps half a surrogate pair")
async def test_odd_inputs_are_digested_and_their_tools_run(agent):
    texts = {
        "surrogate": '{"charge":"\\ud800","\\udc00":1}',
        "numbers": '{"charge":"n","n":[1e999,123456789012345678901234567890,-0.0,1e-7,0.1]}',
        "astral": '{"charge":"\\u0000","\\ud83d\\ude00":1,"\\uff5e":2}',
        "deep": '{"charge":"d","d":' + "[" * 150 + "]" * 150 + "}",
    }
    agent.instrument(actions={"issue_refund": {"target": "{charge}"}})

    await agent.run(*(ToolCall(REFUND, text, id=id) for id, text in texts.items()))

    assert agent.record() == dict.fromkeys(texts, OK)
    assert len(agent.refunds) == 4 and all(map(agent.pins, texts, agent.refunds, strict=False))


@not_on_old_sdk("cannot parse them")
async def test_deep_inputs_are_digested(agent):
    def nested(id, depth):
        text = json.dumps({"charge": id})[:-1] + ',"d":' + "[" * depth + "]" * depth + "}"
        return ToolCall(REFUND, text, id=id)

    await agent.run(nested("deep", 500), nested("deeper", 1000))

    # The CLI itself does not take 1,000 levels.
    assert agent.record() == {"deep": OK, "deeper": refused("not_started")}
    assert agent.charges == ["deep"] and agent.pins("deep", agent.refunds[0])


async def test_a_large_input_is_digested_off_the_event_loop(agent, monkeypatch):
    def watched(value):
        data = canonical_json(value)
        if len(data) > 1_000_000:
            threads.add(threading.current_thread())
        return data

    canonical_json, threads = tenbri.canonical_json, set()
    monkeypatch.setattr("tenbri._claude.respelling.plain_json", watched)

    await agent.run(refund("a", text="x" * 50_000_000), max_buffer_size=1 << 28)

    assert agent.record() == {"a": OK}
    assert agent.pins("a", agent.refunds[0]) and len(agent.refunds[0]["text"]) == 50_000_000
    assert threads and threading.current_thread() not in threads


async def test_a_new_subjects_key_is_synced_off_the_event_loop(agent, monkeypatch):
    def watched(keys, subject, epoch):
        threads[subject] = threading.current_thread()
        return start(keys, subject, epoch)

    start, threads = DataKeys.start, {}
    monkeypatch.setattr(DataKeys, "start", watched)
    agent.instrument(actions={"issue_refund": {"subject": "customer:{charge}"}})

    await agent.run([refund("a"), refund("b")])

    assert agent.record() == {"a": OK, "b": OK}
    assert threading.current_thread() not in (threads["customer:a"], threads["customer:b"])


async def test_capture_seals_the_input_and_the_output(agent, tmp_path):
    Path("tenbri.toml").write_text(
        '[actions.issue_refund]\nsubject = "customer:{charge}"\ncapture = ["input", "output"]\n'
    )
    agent.log = tenbri.init(tmp_path / "sealed", agent="agent:support")
    agent.instrument(actions={"Bash": {"capture": ["input"]}})

    await agent.run(refund("a", note="secret-input"), bash("b", "echo secret-command"))

    a, b = (agent.log.reveal(agent.entries(id)[0]["seq"]) for id in "ab")
    assert [body.data for body in a] == [
        b'{"charge":"a","note":"secret-input"}',
        b'[{"text":"secret-output","type":"text"}]',
    ]
    assert [body.data for body in b] == [b'{"command":"echo secret-command"}']
    assert b"secret" not in stored(agent.log)


async def test_a_subject_erased_while_its_tool_runs_gets_no_new_key(agent):
    action = {"subject": "customer:{charge}", "capture": ["output"]}
    agent.instrument(actions={"issue_refund": action})
    agent.on_refund = lambda _: agent.log.erase("customer:a", reason="request:1")

    await agent.run(refund("a"))

    assert agent.record() == {"a": OK}
    assert not {"inputs", "body"} & set(agent.entries("a")[1])
    assert not agent.log.has_key("customer:a")
