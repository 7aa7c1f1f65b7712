"""What a token can do, and all that it cannot."""

import json
import shutil
import time
from pathlib import Path

import pytest

import tenbri
from tenbri._format.stamps import is_among
from tenbri._format.values import format_id
from tenbri._keys import tokens
from tenbri._server.app import ROUTES

from ..support.signer import name_of
from .conftest import REFUND, SUPPORT, until

INTENT = {"kind": "decision", "phase": "intent", **REFUND}
CITED = {"by": {"kind": "service", "id": "ci"}, "entry": "sha256:" + "0" * 64}


def post(signer, token, draft):
    return signer.ask("entries", token, {"entries": [{"id": tenbri.new_id(), **draft}]})


def test_a_token_is_stored_hashed_and_noted_and_revoked_at_once(signer, cli):
    keys = ("--keys", signer.keys)
    made = cli("token", "create", signer.stream, *keys, *SUPPORT, "--name", "life")
    token = made.out.removesuffix("\n")
    assert (made.err, token.split()) == ("", [token])
    stored = b"".join(f.read_bytes() for f in Path(signer.keys).parent.rglob("*") if f.is_file())
    assert token.rpartition("_")[2].encode() not in stored
    assert post(signer, token, INTENT).status == 200

    assert cli("token", "revoke", signer.stream, "life", *keys).code == 0

    assert post(signer, token, INTENT).error["message"] == "the token life is revoked"
    (row,) = [r for r in cli("token", "list", signer.stream, *keys).rows if r["name"] == "life"]
    assert (row["state"], row["principals"]) == ("revoked", ["agent:support"])
    assert "person:*" in cli("token", "list", signer.stream, *keys, "--format", "table").out
    notes = signer.entries(action="tenbri.token.*", target="life")
    assert [note["action"]["type"][13:] for note in notes] == ["create", "revoke"]
    assert "used twice" in cli("token", "create", signer.stream, *keys, "--read", "--name=life").err


def test_a_request_that_is_held_open_does_not_outlast_its_token(signer, token, cli):
    data = json.dumps(INTENT).encode()
    held = signer.send("intents", token, data[:1], {"Content-Length": str(len(data))})
    assert signer.ask("", token).status == 200  # so the signer has let the first one in

    cli("token", "revoke", signer.stream, name_of(token), "--keys", signer.keys)
    time.sleep(0.02)
    held.send(data[1:])

    assert held.getresponse().status == 401
    held.close()


def test_a_token_expires(signer):
    token = signer.token("--read", "--expires", "1s")
    until(lambda: signer.ask("", token).status == 401)
    assert signer.ask("", token).error["message"].endswith("is expired")
    assert signer.ask("", signer.token("--read", "--expires", "2999-01-01")).status == 200


def test_a_token_is_revoked_even_if_the_stream_is_broken(tmp_path, cli):
    token = cli("token", "create", "audit", "--keys", "keys", "--read").out.strip()
    shutil.rmtree(tmp_path / "audit/batches")

    done = cli("token", "revoke", "audit", token, "--keys", "keys")

    assert done.code and "the token is revoked" in done.err and token not in done.err
    assert tokens.Tokens(str(next(tmp_path.glob("keys/tnb1*")))).recognise(token).revoked


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "give --principal"),
        (("--principal", "support"), "--principal: 'support' is not a principal"),
        (("--read", "--approver", "person:*"), "give --principal too"),
        (("--read", "--name", "../x"), "--name"),
        (("--read", "--expires", "2001-01-01"), "in the past"),
        (("--read", "--expires", "soon"), "--expires"),
        (("--read", "--expires", "2999-W05"), "--expires"),
        (("--read", "--expires", "999999999w"), "--expires"),
    ],
)
def test_a_bad_option_makes_nothing(cli, tmp_path, options, words):
    done = cli("token", "create", "audit", *options)
    assert (done.code, done.out, list(tmp_path.iterdir())) == (2, "", []) and words in done.err


def test_no_route_answers_without_its_right(signer, token):
    forged = token[:-1] + "01"[token[-1] == "0"]
    powerless = signer.token("--metrics")
    for route in (route for route in ROUTES if route.need):
        path = route.path.format_map(_Names()) if ":" not in route.path else "objects/HEAD"
        body = {} if route.method == "POST" else None
        assert signer.ask(path, None, body).status == 401, path
        assert signer.ask(path, forged, body).status == 401, path
        if route.need != "token":
            lacking = powerless if route.need == "write" else token
            assert signer.ask(path, lacking, body).status == 403, path
    assert signer.ask("/v1/streams/other").status == 401
    assert signer.ask("/v1/streams/other", token).status == 404


class _Names(dict):
    def __missing__(self, name):
        return "audit"


@pytest.mark.parametrize(
    "draft",
    [
        {**INTENT, "principal": "agent:other"},
        {**INTENT, "principal": "person:cfo"},
        {**INTENT, "approval": CITED},
        {**INTENT, "ext": {"tenbri": {"token": "other"}}},
        {**INTENT, "ext": {"tenbri": {"refused_by": "service:ci"}}},
        {**INTENT, "ext": {"claude": {"refused_by": "service:ci"}}},
        {**INTENT, "body": "blob:ct-sha256:" + "0" * 64},
        {**INTENT, "hlc": {"wall": 2**53 - 1, "count": 0}},
        {"kind": "approval", "principal": "service:ci", "action": "refund"},
        {"kind": "approval", "principal": "agent:support", "action": "refund"},
        {"kind": "key", "key": {"op": "revoke", "id": "x", "from": 1}},
        {"kind": "reconcile", "intent": "0" * 26, "status": "unknown"},
        {"kind": "note", "principal": "person:cfo"},
        {"kind": "note", "action": "tenbri.erase"},
        {"kind": "note", "action": {"type": "tenbri.token.revoke", "target": "calls:1"}},
        {"kind": "note", "action": {"type": "tenbri.unrecorded", "target": "calls:-5"}},
    ],
    ids=str,
)
def test_what_a_token_cannot_write(signer, shared_token, draft):
    drafts = [{**INTENT, "id": (good := tenbri.new_id())}, {**draft, "id": tenbri.new_id()}]

    reply = signer.ask("entries", shared_token, {"entries": drafts})

    assert (reply.status, reply.error["code"]) == (403, "TENBRI_FORBIDDEN")
    assert not post(signer, shared_token, {**INTENT, "id": good}).json["entries"][0]["replayed"]


@pytest.fixture(scope="module")
def shared_token(signer):
    return signer.token(*SUPPORT)


def test_what_a_token_can_write(signer, token):
    with signer.open(token) as log:
        intent = log.intent(**REFUND, ts="2001-01-01T00:00:00.000Z", durability="replicated")
        ext = {"claude": {"intent": intent["id"]}}
        yes = log.append({**REFUND, "kind": "approval", "principal": "person:alice", "ext": ext})
        cited = {"by": yes["principal"], "entry": tenbri.entry_hash(yes)}
        written = [
            intent,
            yes,
            log.outcome(intent["id"], "ok", approval=cited),
            log.append({"kind": "note", "principal": "agent:support", "action": "claude.turn"}),
            log.append(
                {"kind": "note", "action": {"type": "tenbri.unrecorded", "target": "calls:2"}}
            ),
        ]
    assert {entry["ext"]["tenbri"]["token"] for entry in written} == {name_of(token)}
    assert intent["ts"] > "2020" and intent["durability"] == "local"


def test_a_token_ends_and_approves_only_its_own_intents(signer, token):
    with tenbri.Tenbri.open(signer.stream, keys=signer.keys) as owner, signer.open(token) as log:
        with signer.open(signer.token(*SUPPORT)) as twin:
            ended = twin.intent(**REFUND)
            twin.outcome(ended, "ok")
            theirs = [owner.intent(**REFUND), twin.intent(**REFUND), ended]
        for intent in theirs:
            approval = {**REFUND, "kind": "approval", "principal": "person:cfo"}
            for draft in (
                {**INTENT, "phase": "outcome", "status": "ok", "intent": intent["id"]},
                {**approval, "ext": {"claude": {"intent": intent["id"]}}},
                {**approval, "ext": {"tenbri": {"intent": intent["id"]}}},
            ):
                with pytest.raises(tenbri.InvalidEntryError, match="did not write the intent"):
                    log.append(draft)
        with pytest.raises(tenbri.IdempotencyConflictError):  # a repeat would read the entry
            log.intent(**REFUND, id=theirs[1]["id"])


def test_an_id_from_the_future_is_refused(signer, token):
    late = format_id(int(time.time() + 3600) * 1000, bytes(16))
    assert post(signer, token, {**INTENT, "id": late}).error["reason"] == "clock_ahead"


@pytest.mark.parametrize(
    ("pattern", "principal", "matches"),
    [
        ("person:*", "person:a", True),
        ("person:*", "agent:person:a", False),
        ("person:*@x.org", "person:a@x.org", True),
        ("person:*@x.org", "person:a@x.org.evil", False),
        ("person:a*a", "person:a", False),
        ("person:?", "person:a", False),
        ("person:a", "person:ab", False),
        ("agent:*-*-eu", "agent:a-b-eu", True),
    ],
)
def test_only_a_star_is_special(pattern, principal, matches):
    assert is_among(principal, [pattern]) == matches
