"""Both implementations write one stream in turn, with one keys directory."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import tenbri

from ..format.cases import verdict
from ..support.peer import PeerError
from .differences import peer_verdict

CALL = """
with tenbri.Tenbri.open("audit", create=True) as log:
    action = {"type": "refund", "target": 'caf\\xe9 "\\U0001f600"\\n'}
    alice = {"kind": "person", "id": "alice"}
    intent = log.intent(
        principal={"kind": "agent", "id": "a"},
        action=action,
        subject="customer:1",
        inputs=[{"ref": "t", "version": "1", "digest": log.digest(b"x", subject="customer:1")}],
        ext={"\\ufb33": [2**53 - 1, None], "\\U0001f600": {"sig": "\\x00\\x7f"}},
    )
    log.append({"kind": "approval", "principal": alice, "action": action})
    result = [log.fingerprint, log.outcome(intent, "ok")["seq"]]
"""
DIGESTS = """
with tenbri.Tenbri.open("audit", create=True) as log:
    contents = [b"", b"\\x00\\xff", "caf\\xe9".encode(), b"x" * 100_000]
    result = [log.digest(c, subject=s) for c in contents for s in (None, "a", "\\xe9/../b")]
"""
DIES_WITH_AN_OPEN_BATCH = """
import json, os, tenbri
log = tenbri.Tenbri.open("audit", create=True)
log.append({"kind": "note"})
print(json.dumps([log.fingerprint, log.intent(principal="agent:a", action="refund")]), flush=True)
os._exit(0)
"""


@pytest.fixture
def run(peer, tmp_path):
    """Runs the same program on either implementation."""

    def run(who, code, **names):
        if who == "peer":
            return peer.run(code.replace('"audit"', "path"), path=tmp_path / "audit", **names)
        exec(code, scope := {"tenbri": tenbri, **names})
        return scope["result"]

    return run


@pytest.fixture
def both_verify(peer, tmp_path):
    path = tmp_path / "audit"
    return lambda pin: (verdict(path, pin), peer_verdict(peer, path, pin))


@pytest.mark.parametrize("turns", ["we peer we peer", "peer we peer we"])
def test_each_writes_on_after_the_other_and_both_verify(run, both_verify, turns):
    for number, who in enumerate(turns.split(), 1):
        pin, seq = run(who, CALL)

        assert seq == 2 + 3 * number  # so each used the session key that the first made
        assert both_verify(pin) == (seq, seq)


@pytest.mark.parametrize("turns", ["we peer", "peer we"])
def test_both_compute_the_same_digests_whoever_made_the_keys(run, turns):
    first, second = (run(who, DIGESTS) for who in turns.split())

    assert first == second
    assert len(set(first)) == 12


def test_the_peer_follows_our_new_keys(run, both_verify):
    pin, _ = run("we", CALL)
    before = run("peer", DIGESTS)
    with tenbri.Tenbri.open("audit") as log:
        log.rotate_signing_key()
        log.revoke_key(log.list_keys()[1].id)
        log.rotate_data_key("a")

    _, seq = run("peer", CALL)

    assert both_verify(pin) == (seq, seq)
    assert before != run("peer", DIGESTS) == run("we", DIGESTS)


def test_the_peer_writes_on_after_our_open_batch_and_closes_its_intent(run, both_verify):
    done = subprocess.run(
        [sys.executable, "-c", DIES_WITH_AN_OPEN_BATCH], check=True, stdout=subprocess.PIPE
    )
    pin, intent = json.loads(done.stdout)
    assert json.loads(Path("audit/HEAD").read_bytes())["seq"] == 2
    assert both_verify(pin) == (4, 2)

    close = 'with tenbri.Tenbri.open("audit") as log: result = log.outcome(intent, "ok")["seq"]'
    with pytest.raises(PeerError, match="bad_intent"):  # it finds the batch only by writing
        run("peer", close, intent=intent)
    assert run("peer", CALL) == [pin, 7]
    assert run("peer", close, intent=intent) == 8
    assert both_verify(pin) == (8, 8)
    assert run("we", CALL) == [pin, 11]
    assert both_verify(pin) == (11, 11)


@pytest.mark.parametrize("writer", ["we", "peer"])
def test_both_read_back_the_same_entries(run, writer):
    run(writer, CALL)
    query = 'with tenbri.Tenbri.open("audit") as log: result = [m.entry for m in log.query()]'

    ours = run("we", query)

    assert ours == run("peer", query)
    assert [entry["seq"] for entry in ours] == [1, 2, 3, 4, 5]
