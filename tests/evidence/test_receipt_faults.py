import json
from pathlib import Path

import pytest

import tenbri

from ..support.forge import Forge, ulid
from .forged import approved_call, receipt

PIN = Forge().pin


def _verify(value, pin=PIN):
    return tenbri.verify_receipt(value if isinstance(value, bytes) else json.dumps(value), pin)


def _fault(value, pin=PIN):
    report = _verify(value, pin)
    assert not report.ok and not report.proven and not report.calls
    return report.broken.seq, report.broken.code


def test_a_receipt_from_another_implementation_verifies():
    (call,) = _verify(receipt(approved_call())).calls

    assert (call.target, call.approver, call.status) == ("ch_123", "person:alice", "ok")


@pytest.mark.parametrize(
    "change",
    [
        lambda r: b"",
        lambda r: b"\xff",
        lambda r: b"[" * 100_000,
        lambda r: b" " * (2**25 + 1),
        lambda r: b'{"v":1,' + json.dumps(r).encode()[1:],
        lambda r: [r],
        lambda r: {**r, "v": 2},
        lambda r: {**r, "v": True},
        lambda r: {**r, "extra": 1},
        lambda r: {**r, "checkpoint": "\ud800"},
        lambda r: {**r, "rfc3161": ["not base64!"]},
        lambda r: {**r, "entries": []},
        lambda r: {**r, "entries": r["entries"][1:]},
        lambda r: {**r, "entries": r["entries"] + r["entries"][-1:]},
        lambda r: {**r, "entries": [*r["entries"], {"entry": {"seq": "6"}, "proof": []}]},
        lambda r: {**r, "entries": [{**r["entries"][0], "proof": ["md5:00"]}]},
    ],
)
def test_a_wrong_shape_is_bad_receipt(change):
    assert _fault(change(receipt(approved_call()))) == (0, "bad_receipt")


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ((3, "bad_signature"), lambda item: item["entry"]["action"].update(target="ch_999")),
        ((3, "unknown_field"), lambda item: item["entry"].update(extra=1)),
        ((3, "invalid_field"), lambda item: item["entry"].pop("principal")),
        ((3, "too_large"), lambda item: item["entry"].update(ext={"a": "x" * 2**20})),
        ((3, "bad_proof"), lambda item: item["proof"].reverse()),
        ((3, "bad_proof"), lambda item: item["proof"].pop()),
        ((3, "bad_proof"), lambda item: item["proof"].append(item["proof"][0])),
    ],
)
def test_a_changed_entry_or_proof_is_named(fault, change):
    changed = receipt(approved_call())
    change(changed["entries"][2])

    assert _fault(changed) == fault


def _twice_closed(forge):
    intent = forge.intent()
    forge.outcome(intent)
    forge.outcome(intent, status="refused")


@pytest.mark.parametrize(
    ("fault", "write"),
    [
        ((1, "bad_genesis"), lambda forge: forge.genesis(signer="s1")),
        ((3, "wrong_stream"), lambda forge: forge.add(stream="tnb1:" + "0" * 32)),
        ((3, "unknown_signer"), lambda forge: forge.add(signer="stranger")),
        ((3, "signer_not_allowed"), lambda forge: forge.add(signer="root")),
        ((3, "key_expired"), lambda forge: forge.add(ts="2030-01-01T00:00:00.000Z")),
        ((3, "bad_signature"), lambda forge: forge.add(signed_by="stranger")),
        ((3, "bad_key_event"), lambda forge: forge.revoke("root", 3)),
        ((4, "key_revoked"), lambda forge: (forge.revoke("s1", 3), forge.add())),
        ((3, "key_revoked"), lambda forge: (forge.add(), forge.revoke("s1", 3))),
        ((4, "duplicate_id"), lambda forge: (forge.intent(), forge.intent(id=ulid(3)))),
        ((5, "bad_intent"), _twice_closed),
    ],
)
def test_an_entry_that_breaks_a_rule_fails_though_the_checkpoint_covers_it(fault, write):
    forge = Forge()
    write(forge)

    assert _fault(receipt(forge)) == fault


@pytest.mark.parametrize(
    ("fault", "note"),
    [
        ((1, "wrong_stream"), {"stream": "tnb1:" + "0" * 32}),
        ((1, "bad_proof"), {"tree": bytes(32)}),
        ((1, "bad_proof"), {"size": 4}),
        ((5, "unknown_signer"), {"signer": "stranger"}),
        ((5, "signer_not_allowed"), {"signer": "root"}),
        ((5, "bad_checkpoint"), {"signed_by": "stranger"}),
    ],
)
def test_a_wrong_checkpoint_is_named(fault, note):
    assert _fault(receipt(approved_call(), **note)) == fault


def test_a_checkpoint_that_is_malformed_or_signed_by_a_revoked_key_fails():
    forge = Forge()
    forge.revoke("s1", 3)

    assert _fault(receipt(forge)) == (3, "key_revoked")
    assert _fault({**receipt(forge), "checkpoint": "hello"}) == (0, "bad_checkpoint")


def test_another_streams_pin_is_untrusted(cli):
    Path("r.json").write_text(json.dumps(receipt(approved_call())))

    done = cli("receipt", "verify", "r.json", "--key", "sha256:" + "0" * 64)

    assert done.code == 1 and "at entry 1: untrusted_root" in done.out
    assert "ch_123" not in done.out


def test_leaving_out_the_key_that_signed_fails():
    assert _fault(receipt(approved_call(), without=[2])) == (3, "unknown_signer")


def test_an_approval_that_is_only_cited_is_not_proven():
    report = _verify(receipt(approved_call(), without=[4]))

    assert report.calls[0].approver is None
    assert not any("alice" in sentence for sentence in report.proven)


def test_the_approval_and_outcome_of_another_call_do_not_pass_for_this_ones():
    forge = approved_call()
    intent = forge.intent(action={"type": "refund", "target": "ch_999"})
    forge.outcome(intent, status="refused")

    (call,) = _verify(receipt(forge, without=[3, 7])).calls

    assert (call.target, call.approver, call.status) == ("ch_999", None, "open")


def test_an_approval_after_the_outcome_is_not_the_calls():
    forge = Forge()
    intent = forge.intent()
    forge.outcome(intent)
    who = {"principal": {"kind": "person", "id": "late"}, "action": {"type": "refund"}}
    forge.add(kind="approval", ext={"claude": {"intent": intent}}, **who)

    assert _verify(receipt(forge)).calls[0].approver is None


def test_a_reconcile_does_not_prove_that_no_outcome_followed():
    forge = Forge()
    intent = forge.intent()
    forge.reconcile(intent)
    forge.outcome(intent)

    hidden = _verify(receipt(forge, without=[5]))

    assert _verify(receipt(forge)).calls[0].status == "ok"
    assert any("How call 3 ended" in sentence for sentence in hidden.not_proven)
