"""Readers take the signer's URL, and believe only the pin."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import tenbri
from tenbri._server.routes import objects

from ..support import command, needs
from ..support.signer import RunningSigner, name_of
from .conftest import REFUND, SUPPORT


@pytest.fixture
def call(signer, token, reader, monkeypatch):
    """A call that was stored just now, and a read token in the environment."""
    with signer.open(token) as log:
        intent = log.intent(
            principal="agent:support", action={"type": "pay", "target": "ch-" + name_of(token)}
        )
        log.outcome(intent, "ok")
    monkeypatch.setenv("TENBRI_TOKEN", reader)
    return intent


def test_every_reading_command_takes_the_url(signer, call, token, cli, tmp_path):
    pinned, seq = (signer.url, "--key", signer.pin), call["seq"]
    only = ("--target", call["action"]["target"])
    (tmp_path / "pins").write_text(f"{signer.url} {signer.pin}\n")

    assert cli("verify", signer.url, "--pins", "pins").out.startswith("verified")
    assert cli("verify", signer.url).code == 3
    (row,) = cli("calls", *pinned, *only).rows
    assert (row["status"], row["token"]) == ("ok", name_of(token))
    assert [row["entry"]["seq"] for row in cli("query", *pinned, *only).rows] == [seq, seq + 1]
    assert "pay" in cli("show", *pinned, seq).out
    assert cli("tail", *pinned, "-n", 2, "--no-follow").rows[0] == call
    for arguments in (
        ("export", *pinned, "--out", "calls.csv"),
        ("report", *pinned, "--out", "report.html"),
        ("receipt", "create", *pinned, "--entry", seq, "--out", "receipt.json"),
        ("checkpoint", *pinned, "--out", "held.note"),
        ("verify", *pinned, "--checkpoint", "held.note"),
        ("keys", "list", *pinned),
    ):
        done = cli(*arguments)
        assert done.code == 0, (arguments, done.err)
    assert tenbri.verify_receipt((tmp_path / "receipt.json").read_bytes(), signer.pin).ok
    assert "with its signer" in cli("keys", "rotate", signer.url, "--signing").err
    assert "where the signer runs" in cli("token", "list", signer.url).err


def test_a_token_without_read_reads_nothing(signer, token, cli, monkeypatch):
    monkeypatch.setenv("TENBRI_TOKEN", token)
    done = cli("calls", signer.url)
    assert done.code == 2 and "made without --read" in done.err and token not in done.err


def test_tail_follows_a_batch_that_grows(signer, call, token):
    arguments = [*command.TENBRI, "tail", signer.url, "-n", "1"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as tail, signer.open(token) as log:
        try:
            assert json.loads(tail.stdout.readline())["seq"] == call["seq"] + 1
            for _ in range(2):
                assert log.append({"kind": "note"}) == json.loads(tail.stdout.readline())
        finally:
            tail.kill()


def test_a_stream_that_was_pruned_under_its_signer_is_written_and_read(tmp_path, cli):
    with RunningSigner(tmp_path / "audit", tmp_path / "keys") as signer:
        with signer.open(signer.token(*SUPPORT, "--read"), key=signer.pin) as log:
            log.outcome(log.intent(**REFUND), "ok")
            log.flush()
            done = cli("prune", "audit", "--keys", "keys", "--before", "0s", "--yes")
            assert done.code == 0, done.err
            kept = log.intent(**REFUND)

            report = log.verify()
            assert report.ok and report.pruned
            assert [match.entry for match in log.query(action="refund")] == [kept]
        assert signer.stop() == 0


def test_a_reader_sees_what_the_signer_would_hide(tmp_path, cli, monkeypatch, log):
    with RunningSigner(tmp_path / "served", tmp_path / "keys") as signer:
        monkeypatch.setenv("TENBRI_TOKEN", token := signer.token(*SUPPORT, "--read"))
        with signer.open(token) as agent:
            seq = agent.intent(**REFUND)["seq"]
        last = max((tmp_path / "served/batches").iterdir())
        whole = last.read_bytes()

        last.write_bytes(whole + b'{"half a line')
        assert cli("verify", signer.url, "--key", signer.pin).code == 0
        assert "untrusted_root" in cli("verify", signer.url, "--key", log.fingerprint).out
        last.write_bytes(whole.replace(b"refund", b"REFUND"))
        assert f"BROKEN at entry {seq}" in cli("verify", signer.url, "--key", signer.pin).out
        assert signer.ask("verify", token).json["broken"]["seq"] == seq


@pytest.mark.parametrize("name", ["../keys/pins", "%2e%2e/keys/pins", ".lock", "batches", "HEAD/x"])
def test_only_the_streams_objects_are_served(signer, reader, name):
    assert signer.ask(f"objects/{name}", reader).status == 404
    assert signer.ask("objects?folder=../keys/", reader).status == 400


def test_a_read_token_gets_nothing_else_that_is_in_the_streams_folder(signer, reader):
    folder = Path(signer.stream)
    tenbri.Tenbri.open(folder / "eu", keys=signer.keys, create=True).close()
    (folder / "notes.txt").write_text("private")
    store = tenbri.SignerStore(signer.url, reader)

    for name in ("notes.txt", "eu/HEAD", "eu/batches/000000000001.jsonl"):
        assert (folder / name).exists() and store.read(name, 0, 1) is None
    assert list(store.list("eu/")) == []
    assert {name.split("/")[0] for name in store.list("")} & {"HEAD", "eu", "notes.txt"} == {"HEAD"}


def test_a_long_listing_and_a_large_object_come_in_parts(signer, reader):
    (folder := Path(signer.stream) / "anchors").mkdir()
    names = [f"anchors/{number:012}.x" for number in range(objects._PAGE_NAMES + 2)]
    for name in names:
        (folder.parent / name).touch()
    (folder.parent / names[0]).write_bytes(data := bytes(range(256)) * 20_000)
    store = tenbri.SignerStore(signer.url, reader)

    assert list(store.list("anchors/")) == names
    assert store.read(names[0], 3, 1 << 28) == data[3:]
    shutil.rmtree(folder)
    with pytest.raises(tenbri.StoreRefusedError):
        store.create("new", b"")


def test_queries_are_paged_and_entries_and_receipts_are_found(signer, call, reader):
    page = signer.ask(f"entries?target={call['action']['target']}&limit=1", reader).json
    assert [found["entry"] for found in page["entries"]] == [call]
    assert page["next_after_seq"] == call["seq"] < page["as_of"]["seq"]
    assert signer.ask(f"entries/{call['id']}", reader).json == page["entries"][0]
    receipt = signer.ask(f"entries/{call['id']}/receipt", reader).data
    assert tenbri.verify_receipt(receipt, signer.pin).ok
    assert "acton" in signer.ask("entries?acton=pay", reader).error["message"]
    assert "only once" in signer.ask("entries?action=a&action=b", reader).error["message"]


def test_events_resume_and_end_when_the_token_is_revoked(signer, call, cli):
    token = signer.token("--read")
    connection = signer.send("tail", token, headers={"Last-Event-ID": str(call["seq"] - 1)})
    events = connection.getresponse()
    assert [events.readline(), events.readline()] == [b"event: entry\n", b"id: %d\n" % call["seq"]]
    assert json.loads(events.readline()[6:])["entry"] == call

    cli("token", "revoke", signer.stream, name_of(token), "--keys", signer.keys)

    assert b"is revoked" in events.read()
    connection.close()


def test_a_password_opens_pages_and_nothing_else(signer, reader):
    basic = {"Authorization": "Basic " + base64.b64encode(f"me:{reader}".encode()).decode()}
    assert signer.ask("/audit").headers["WWW-Authenticate"].startswith("Basic")
    assert signer.ask("/audit", headers=basic).status == 200
    assert signer.ask("entries", headers=basic).status == 401


def test_a_browser_gets_the_report_of_a_period(signer, call, reader):
    api = pytest.importorskip("playwright.sync_api")
    chromium = needs.program("chromium", "chromium-browser", "google-chrome")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(http_credentials={"username": "", "password": reader})
        page.goto(signer.url)
        page.fill("[name=since]", call["ts"][:10])
        page.fill("[name=key]", signer.pin)
        page.click("button")
        api.expect(page.get_by_text(call["action"]["target"]).first).to_be_visible(timeout=60_000)
        assert f"since {call['ts'][:10]}" in page.inner_text("body") and reader not in page.url

        page.goto(signer.url + "/report?until=2001-01-01")
        assert call["action"]["target"] not in page.inner_text("body")
        browser.close()


def test_the_peers_client_writes_and_queries(signer, peer, monkeypatch):
    monkeypatch.setenv("TENBRI_TOKEN", token := signer.token(*SUPPORT, "--read", "--digest"))
    code = """
log = tenbri.Tenbri.open(url, key=pin)
digest = log.digest("the order", subject="c9")
intent = log.intent(
    principal={"kind": "agent", "id": "support"},
    action={"type": "by_peer", "target": "ch_1"},
    inputs=[{"ref": "peer-order", "version": "7", "digest": digest}],
    subject="c9",
)
log.outcome(intent, "ok")
with log.decision("by_peer", "ch_2", principal="agent:support"):
    pass
try:
    log.intent(principal={"kind": "person", "id": "cfo"}, action={"type": "by_peer"})
except tenbri.TenbriError as error:
    refusal = str(error)
report = log.verify(pin)
found = [len(log.query(action="by_peer")), len(log.query(inputs=[("peer-order", "7")]))]
log.close()
result = {"digest": digest, "found": found, "ok": report.ok, "refusal": refusal}
"""
    result = peer.run(code, url=signer.url, pin=signer.pin)

    assert (result["found"], result["ok"]) == ([4, 1], True) and "person:cfo" in result["refusal"]
    with signer.open(token) as log:
        assert result["digest"] == log.digest("the order", subject="c9")
        log.flush()
    stamps = [entry["ext"]["tenbri"]["token"] for entry in signer.entries(action="by_peer")]
    assert stamps == [name_of(token)] * 4
    assert peer.verify(signer.stream, signer.pin)["ok"]
