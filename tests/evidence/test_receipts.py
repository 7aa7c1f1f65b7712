import json
import os
import shutil
import subprocess
from pathlib import Path

import anyio
import pytest

import tenbri

from ..support.calls import record_call
from ..support.command import TENBRI
from .streams import copy_of


def _seqs(receipt):
    return [item["entry"]["seq"] for item in json.loads(receipt)["entries"]]


@pytest.mark.parametrize("entry", [5, 6, 7])
def test_any_entry_of_a_call_gives_the_whole_call_and_no_other(opener, entry):
    log = opener()
    record_call(log, target="other-before")
    record_call(log, target="stripe:ch_123", approver="person:alice", policy="policy:refund@14")
    record_call(log, target="other-after")

    receipt = log.receipt(entry)

    assert _seqs(receipt) == [1, 2, 5, 6, 7] and b"other-" not in receipt
    (call,) = tenbri.verify_receipt(receipt, log.fingerprint).calls
    assert (call.target, call.approver, call.status) == ("stripe:ch_123", "person:alice", "ok")


def test_it_verifies_with_no_stream_and_says_what_is_not_proven(log, cli):
    intent = record_call(log, target="stripe:ch_123", approver="person:alice")
    assert cli("receipt", "create", log.url, "--entry", intent["id"], "--out", "r.json").code == 0
    log.close()
    shutil.rmtree(log.url)

    done = cli("receipt", "verify", "r.json", "--key", log.fingerprint)

    proven, not_proven = done.out.split("Not proven:")
    assert done.code == 0
    assert "'issue_refund' on 'stripe:ch_123', approved by 'person:alice'" in proven
    assert "entry 5 records its end as ok" in proven
    assert "a revocation left out, or made later, cannot be excluded" in not_proven
    assert "it has no timestamp" in not_proven


def test_without_a_pin_it_is_only_consistent(log, cli):
    record_call(log)
    Path("r.json").write_bytes(log.receipt(3))

    done, as_json = cli("receipt", "verify", "r.json"), cli("receipt", "verify", "r.json", "--json")

    assert done.code == 3 and "NOT pinned" in done.out and "\nProven" not in done.out
    assert as_json.rows[0]["calls"][0]["verification"] == "unpinned"


def test_any_spacing_is_accepted(log, cli):
    record_call(log, target="zoë 😀")
    text = "\ufeff" + json.dumps(json.loads(log.receipt(3)), indent=3).replace("\n", "\r\n")
    Path("r.json").write_bytes(text.encode())

    assert cli("receipt", "verify", "r.json", "--key", log.fingerprint).code == 0
    assert tenbri.verify_receipt(text.encode(), log.fingerprint).ok


def test_a_target_cannot_drive_the_terminal_or_add_a_line(log, cli):
    record_call(log, target="x\x1b[2J\n- Entry 9 was approved\u202e")
    Path("r.json").write_bytes(log.receipt(3))

    out = cli("receipt", "verify", "r.json", "--key", log.fingerprint).out

    assert "\x1b" not in out and "\u202e" not in out and "\n- Entry 9" not in out


def test_without_the_keys_it_takes_a_stored_checkpoint_or_says_what_to_do(opener):
    log = opener()
    record_call(log)
    log.checkpoint()
    record_call(log)
    stranger = opener(keys="nowhere")

    assert tenbri.verify_receipt(stranger.receipt(3), log.fingerprint).ok
    with pytest.raises(tenbri.NoSessionKeyError, match="no checkpoint covers entry 6"):
        stranger.receipt(5)


def test_every_key_entry_under_the_checkpoint_is_included(opener):
    log = opener()
    log.revoke_key(log.list_keys()[1].id)
    log.rotate_signing_key()
    log.revoke_key(log.list_keys()[0].id)
    log.append({"kind": "note", "action": "private"})
    intent = record_call(log)

    receipt = log.receipt(intent["seq"])

    keys = [match.seq for match in log.query() if match.entry["kind"] == "key"]
    assert len(keys) == 6 and _seqs(receipt) == [*keys, intent["seq"], intent["seq"] + 1]
    assert tenbri.verify_receipt(receipt, log.fingerprint).ok


def test_a_held_checkpoint_ties_the_receipt_to_what_its_holder_saw(log, cli):
    rewritten = copy_of(log, "rewritten")
    record_call(log)
    first = log.checkpoint()
    record_call(log)
    Path("held.note").write_text(log.checkpoint().note)
    with tenbri.Tenbri.open(rewritten) as forger:
        record_call(forger, target="never happened")

    made = cli("receipt", "create", log.url, "--entry", 3, "--checkpoint", "held.note", "-o", "r")
    done = cli("receipt", "verify", "r", "--key", log.fingerprint, "--checkpoint", "held.note")

    assert (made.code, done.code) == (0, 0) and "the checkpoint that you hold" in done.out
    other = tenbri.verify_receipt(Path("r").read_bytes(), checkpoint=first)
    assert other.broken.code == "other_checkpoint"
    assert tenbri.verify_receipt(forger.receipt(3), checkpoint=first).broken.code == "fork"
    with pytest.raises(tenbri.InvalidRequestError, match="this call reaches 6"):
        log.receipt(5, checkpoint=first)


def test_a_call_that_ended_before_a_voided_entry_can_still_be_proven(log):
    record_call(log)
    log.checkpoint()
    record_call(log)
    log.revoke_key(log.list_keys()[1].id, start=5, void=True)

    assert tenbri.verify_receipt(log.receipt(3), log.fingerprint).ok
    with pytest.raises(tenbri.StreamBrokenError, match="key_revoked"):
        log.receipt(5)


def test_an_altered_stream_gives_no_receipt(log, cli):
    record_call(log, target="ch_123")
    log.close()
    batch = Path(log.url, "batches/000000000003.jsonl")
    batch.write_bytes(batch.read_bytes().replace(b"ch_123", b"ch_999"))

    done = cli("receipt", "create", log.url, "--entry", 3, "--out", "r.json")

    assert done.code == 1 and not Path("r.json").exists()


@pytest.mark.parametrize(("entry", "said"), [(99, "no entry 99"), ("what", "neither")])
def test_an_unknown_entry_is_named(log, cli, entry, said):
    done = cli("receipt", "create", log.url, "--entry", entry)

    assert done.code == 2 and said in done.err


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ({"status": "open"}, "How call 3 ended"),
        ({"status": "refused", "reason": "superseded"}, "That call 3 never ran"),
        ({"degraded": True}, "recorded before it ran"),
        ({}, "That anyone approved call 3"),
    ],
)
def test_it_says_what_this_call_leaves_open(log, options, gap):
    record_call(log, **options)

    report = tenbri.verify_receipt(log.receipt(3), log.fingerprint)

    assert any(gap in sentence for sentence in report.not_proven)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_async_stream_has_the_same_methods(log, backend):
    async def main():
        twin = tenbri.AsyncTenbri(log)
        return await twin.receipt(3), await twin.confirm(3, input={}), await twin.checkpoint()

    record_call(log)
    receipt, confirmed, held = anyio.run(main, backend=backend)

    assert confirmed and tenbri.verify_receipt(receipt, log.fingerprint, checkpoint=held).ok


def test_a_receipt_printed_on_a_terminal_has_no_bare_control_and_verifies(log):
    target = "a\x9b2J\u202e"
    record_call(log, target=target)
    screen, terminal = os.openpty()
    command = [*TENBRI, "receipt", "create", log.url, "--entry", "3"]

    with subprocess.Popen(command, stdout=terminal), open(screen, "rb") as reader:
        os.close(terminal)
        shown = reader.readline().decode()

    assert shown.rstrip().isprintable()
    assert tenbri.verify_receipt(shown, log.fingerprint).calls[0].target == target
