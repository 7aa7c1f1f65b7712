import json
import os
import shutil
from pathlib import Path

import pytest

import tenbri

from ..support.calls import record_call
from .streams import keys_folder

SENT = {"charge": "ch_123", "amount_eur": 30, "note": "zoë"}


@pytest.fixture
def confirm(log, cli):
    def run(text, *options, entry=3, part="--input"):
        Path("claim.json").write_bytes(text.encode())
        return cli("confirm", log.url, entry, part, "claim.json", *options)

    return run


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('\ufeff{ "note": "zo\\u00eb",\r\n\t"amount_eur": 3.0e1, "charge":"ch_123" }\r\n', 0),
        ('{"charge": "ch_123", "amount_eur": 31, "note": "zoë"}', 1),
        ('{"charge": "ch_123", "amount_eur": "30", "note": "zoë"}', 1),
        ('{"charge": "ch_123", "amount_eur": 30}', 1),
        ('"{\\"amount_eur\\":30,\\"charge\\":\\"ch_123\\",\\"note\\":\\"zoë\\"}"', 1),
        ("null", 1),
    ],
)
def test_only_the_same_value_is_confirmed(log, confirm, text, code):
    record_call(log, arguments=SENT)

    done = confirm(text)

    assert done.code == code and done.out.startswith("NOT confirmed" if code else "confirmed")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"amount_eur": 3000, "amount_eur": 30}', "appears twice"),
        ('{"amount_eur": NaN}', "not finite"),
        ('{"amount_eur": 1e999}', "not finite"),
        ("{charge", "not one JSON value"),
        ("", "not one JSON value"),
        pytest.param("[" * 1_000_000, "claim.json is", id="deep"),
    ],
)
def test_json_that_is_unclear_gets_no_verdict(log, confirm, text, said):
    record_call(log, arguments=SENT)

    done = confirm(text)

    assert done.code == 2 and said in done.err and not done.out


def test_a_confirmed_input_that_never_ran_says_so(log, confirm):
    record_call(log, arguments=SENT, status="refused", reason="superseded")

    assert "refused (superseded)" in confirm(json.dumps(SENT), entry=4).out
    assert confirm(json.dumps(SENT), "--json").rows[0]["call"]["status"] == "refused"
    assert "no digest of its output" in confirm("1", part="--output").err


def test_the_output_is_held_against_the_outcome(log, confirm):
    intent = record_call(log, arguments=SENT, status="open")
    pinned = {"ref": "claude:tool_output", "version": "1", "digest": log.digest(["done"])}
    log.outcome(intent, "ok", inputs=[pinned])

    assert confirm('["done"]', part="--output").code == 0
    assert confirm('["done"]').code == 1
    assert confirm(json.dumps(SENT), part="--output").code == 1


def test_an_auditor_confirms_one_subject_with_its_digest_key(log, cli, confirm):
    record_call(log, arguments=SENT, subject="zoe")
    log.rotate_data_key("zoe")
    later = record_call(log, arguments=SENT, subject="zoe")
    other = record_call(log, arguments=SENT, subject="max")
    cli("keys", "export", log.url, "--digest", "--subject", "zoe", "--out", "zoe.key")
    auditor = ["--keys", "nowhere", "--digest-key", "zoe.key"]

    assert os.stat("zoe.key").st_mode & 0o777 == 0o600
    assert confirm(json.dumps(SENT), *auditor).code == 0
    assert confirm(json.dumps(SENT), *auditor, entry=later["id"]).code == 0
    assert confirm("{}", *auditor).code == 1
    refused = confirm(json.dumps(SENT), *auditor, entry=other["seq"])
    assert refused.code == 2 and "no key of subject 'max' was given" in refused.err


def test_a_receipt_and_a_digest_key_confirm_without_the_stream(log, cli):
    record_call(log, arguments=SENT, subject="zoe")
    Path("receipt").write_bytes(log.receipt(3))
    Path("zoe.key").write_text(log.export_digest_key("zoe"))
    Path("true.json").write_text(json.dumps(SENT, indent=1))
    Path("false.json").write_text(json.dumps({**SENT, "amount_eur": 300}))
    verify = ["receipt", "verify", "receipt", "--key", log.fingerprint, "--input"]

    true, false = (cli(*verify, f"{x}.json", "--digest-key", "zoe.key") for x in ("true", "false"))
    no_key = cli(*verify, "true.json")

    assert true.code == 0 and "The input that you gave" in true.out
    assert "What the output was" in true.out.split("Not proven")[1]
    assert false.code == 1 and "entry 3: not_confirmed" in false.out
    assert no_key.code == 2 and "no digest key of subject 'zoe'" in no_key.err


def test_the_export_holds_no_data_key(log):
    record_call(log, subject="zoe")
    (secret,) = Path(os.environ["HOME"]).glob("**/data/s-*.json")

    assert json.loads(secret.read_text())["key"] not in log.export_digest_key("zoe")


def test_a_missing_or_outdated_key_is_never_a_mismatch(opener):
    log = opener()
    record_call(log, arguments=SENT)
    outdated = log.export_digest_key()
    log.rotate_data_key()
    later = record_call(log, arguments=SENT)
    stranger = opener(keys="nowhere")

    assert stranger.confirm(3, input=SENT, digest_keys=[outdated])
    assert not stranger.confirm(3, input={}, digest_keys=[outdated])
    with pytest.raises(tenbri.NotFoundError, match="newer key at entry 5"):
        stranger.confirm(later["id"], input=SENT, digest_keys=[outdated])
    with pytest.raises(tenbri.NotFoundError, match="no key of the tenant"):
        stranger.confirm(3, input=SENT)


def test_a_wrong_key_file_or_entry_is_named(log, confirm):
    record_call(log)
    with tenbri.Tenbri.open("other", create=True) as other:
        record_call(other)
        Path("other.key").write_text(other.export_digest_key())

    assert f"is of stream {other.id}" in confirm("{}", "--digest-key", "other.key").err
    assert "not a digest key" in confirm("{}", "--digest-key", "claim.json").err
    assert "not part of a call" in confirm("{}", entry=1).err
    assert "either --input" in confirm("{}", "--output", "claim.json").err


def test_a_key_from_before_an_erasure_is_never_a_mismatch(opener):
    log = opener()
    record_call(log, subject="zoe", arguments=SENT)
    old = log.export_digest_key("zoe")
    shutil.copytree(keys_folder(log).parent, "backup")
    log.erase("zoe", reason="ticket:1")
    returned = record_call(log, subject="zoe", arguments=SENT)["id"]
    new = log.export_digest_key("zoe")
    log.rotate_data_key("zoe")
    rotated = record_call(log, subject="zoe", arguments=SENT)["id"]

    with pytest.raises(tenbri.NotFoundError, match="from before entry 5 erased it"):
        log.confirm(returned, input=SENT, digest_keys=[old])
    with pytest.raises(tenbri.NotFoundError, match="from before entry 5 erased it"):
        opener(keys="backup", read_only=True).confirm(returned, input=SENT)
    with pytest.raises(tenbri.NotFoundError, match="newer key"):
        log.confirm(rotated, input=SENT, digest_keys=[old, new])
    for keys in ([], [new], [old, new]):
        assert log.confirm(returned, input=SENT, digest_keys=keys)
        assert not log.confirm(returned, input={}, digest_keys=keys)


def test_text_that_was_digested_by_hand_is_confirmed(log, confirm):
    ticket = {"ref": "ticket", "version": "1", "digest": log.digest("charged twice")}
    log.intent(principal="agent:support", action="issue_refund", inputs=[ticket])

    assert log.confirm(3, input="charged twice") and log.confirm(3, input=b"charged twice")
    assert not log.confirm(3, input="charged once")
    assert confirm('"charged twice"').code == 0
