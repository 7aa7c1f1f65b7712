"""The real CLI records into MinIO, every command reads it there, and so does the peer."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import tenbri

from ..support.calls import record_call
from .writing import NOTE

REFUND = Path(__file__).parents[2] / "examples" / "refund.py"

# The peer's writer fails when MinIO hangs up after a 412. The proxy hides that from it.
pytestmark = pytest.mark.usefixtures("proxy")


def test_the_refund_example_records_into_a_bucket(bucket, cli, peer, monkeypatch):
    monkeypatch.setenv("TENBRI_STREAM", bucket.url)
    monkeypatch.setenv("TENBRI_KEYS", "keys")
    subprocess.run([sys.executable, REFUND], check=True, stdout=subprocess.DEVNULL)
    pin = Path("keys/pins").read_text().split()[1]

    calls = [(c["target"], c["approver"], c["status"]) for c in cli("calls", "--key", pin).rows]
    assert calls == [("stripe:ch_123", "person:alice", "ok"), ("stripe:ch_456", None, "refused")]
    entries = [row["entry"] for row in cli("query").rows]
    assert [e["durability"] for e in entries if e.get("phase") == "intent"] == ["replicated"] * 2
    assert peer.verify(bucket.url, pin) == {"ok": True, "entries": 7, "broken": None}


def test_each_implementation_writes_on_after_the_other(bucket, peer):
    theirs = (
        "with tenbri.Tenbri.open(url, create=True) as log:\n"
        "    result = log.append({'kind': 'note'})['seq']"
    )
    seqs = [peer.run(theirs, url=bucket.url)]
    with bucket.open() as log:
        seqs.append(log.append(NOTE)["seq"])
    seqs.append(peer.run(theirs, url=bucket.url))
    with bucket.open() as log:
        seqs.append(log.append(NOTE)["seq"])

    assert seqs == [3, 4, 5, 6]
    assert log.verify(log.fingerprint).entries == 6
    assert peer.verify(bucket.url, log.fingerprint) == {"ok": True, "entries": 6, "broken": None}


@pytest.mark.parametrize("scheme", ["s3", "r2"])
def test_every_command_works_on_a_bucket(bucket, cli, peer, scheme, monkeypatch):
    url = f"{scheme}://{bucket.name}/audit"
    monkeypatch.setenv("TENBRI_STREAM", url)
    assert cli("init").code == 0
    with tenbri.init() as log:
        sent = {"charge": "ch_1"}
        fields = {"subject": "customer:7", "arguments": sent, "body": b'{"charge":"ch_1"}'}
        record_call(log, target="ch_1", approver="person:alice", use_id="toolu_1", **fields)
    Path("input.json").write_text(json.dumps(sent))
    Path("tenbri.toml").write_text("[actions.issue_refund]\napproval = true\n")
    use = {"type": "tool_use", "id": "toolu_1", "name": "issue_refund", "input": sent}
    told = {"assistant": use, "user": {"type": "tool_result", "tool_use_id": "toolu_1"}}
    with open("told.jsonl", "w") as file:
        for kind, block in told.items():
            line = {"type": kind, "sessionId": "session-1", "message": {"content": [block]}}
            print(json.dumps(line), file=file)

    def run(words):
        done = cli(*words.split(), "--key", log.fingerprint)
        assert done.code == 0, (words, done)
        return done

    assert len(run("query --action issue_refund").rows) == 3
    assert run("calls").rows[0]["approver"] == "person:alice"
    assert len(run("tail --no-follow").rows) == 5
    assert "charge" in run(f"show {url} 3 --reveal").out
    assert "ch_1" in run("export --format csv").out
    for words in (
        "schema check",
        "report --out report.html",
        "checkpoint --out held.note",
        "receipt create --entry 3 --out receipt.json",
        "receipt verify receipt.json",
        "keys export --digest --subject customer:7 --out digest.json",
        "confirm 3 --input input.json",
        f"crosscheck {url} told.jsonl",
        "keys rotate --signing",
        "keys rotate --tenant",
        f"keys revoke {log.query()[2].entry['signer']} --yes",
        "erase --subject customer:7 --reason ticket:1 --yes",
        "keys list",
        "verify --checkpoint held.note",
    ):
        run(words)
    assert peer.verify(bucket.url, log.fingerprint) == {"ok": True, "entries": 10, "broken": None}


def test_a_prefix_holds_a_fleet(bucket, cli):
    for replica in ("eu/1", "eu/2", "us & ü+1"):
        with tenbri.init(f"{bucket.url}/{replica}", keys="keys") as log:
            record_call(log, target=replica)

    rows = cli("calls", bucket.url, "--pins", "keys/pins").rows
    assert [row["target"] for row in rows] == ["eu/1", "eu/2", "us & ü+1"]
    assert cli("verify", f"s3://{bucket.name}", "--pins", "keys/pins").code == 0


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_the_async_api_works_on_a_bucket(bucket, anyio_backend):
    async with await tenbri.AsyncTenbri.open(bucket.url, create=True) as log:
        await log.outcome(await log.intent(principal="agent:a", action="refund"), "ok")

        assert [call.status for call in await log.calls()] == ["ok"]
        assert (await log.verify(log.fingerprint)).ok
