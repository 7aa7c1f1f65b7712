from pathlib import Path

import pytest

import tenbri

from ..support.calls import record_call
from ..support.forge import Forge
from .streams import copy_of, keys_folder


def test_a_checkpoint_covers_what_other_writers_added(opener):
    first, second = opener(), opener()
    record_call(first)
    record_call(second)

    held = first.checkpoint()

    assert held.size == 6
    record_call(second)
    assert second.verify(second.fingerprint, checkpoints=[held]).ok


def test_taking_a_checkpoint_adds_no_entry(log):
    assert log.checkpoint() == log.checkpoint()
    assert log.verify().entries == 2


def test_a_session_key_is_certified_if_none_is_left_to_sign(log):
    log.close()
    for about in keys_folder(log).glob("*.json"):
        if "session" in about.read_text():
            about.with_suffix(".secret").unlink()

    with tenbri.Tenbri.open(log.url) as again:
        held = again.checkpoint()

    assert held.size == 3
    assert again.verify(again.fingerprint, checkpoints=[held]).ok


def test_a_truncation_is_caught_only_by_the_held_checkpoint(log, cli):
    record_call(log)
    earlier = copy_of(log, "cut")
    record_call(log)
    assert cli("checkpoint", log.url, "--out", "held.note").code == 0

    assert cli("verify", earlier, "--key", log.fingerprint).code == 0
    caught = cli("verify", earlier, "--key", log.fingerprint, "--checkpoint", "held.note")

    assert caught.code == 1
    assert "entry 5: truncated" in caught.out


def test_a_rewrite_with_the_real_keys_is_caught(log, cli):
    rewritten = copy_of(log, "rewritten")
    record_call(log, target="stripe:ch_123")
    Path("held.note").write_text(cli("checkpoint", log.url).out)
    with tenbri.Tenbri.open(rewritten) as forger:
        record_call(forger, target="stripe:ch_999")
        record_call(forger)

    assert cli("verify", rewritten, "--key", log.fingerprint).code == 0
    caught = cli("verify", rewritten, "--key", log.fingerprint, "--checkpoint", "held.note")

    assert caught.code == 1
    assert "entry 4: fork" in caught.out


def test_a_note_survives_an_editor(log, cli):
    saved = "\ufeff\n" + log.checkpoint().note.replace("\n", " \r\n").rstrip()
    Path("held.note").write_bytes(saved.encode())

    assert cli("verify", log.url, "--key", log.fingerprint, "--checkpoint", "held.note").code == 0
    assert log.verify(checkpoints=[saved.encode()]).ok


def test_without_the_keys_it_is_the_newest_stored_one(log, cli):
    record_call(log)
    stored = log.checkpoint()
    record_call(log)

    given = cli("checkpoint", log.url, "--keys", "nowhere")

    assert (given.code, given.out) == (0, stored.note)
    assert "first 4 entries" in given.err and "newest stored" in given.err


def test_a_stored_checkpoint_of_other_entries_is_not_handed_out(tmp_path, cli):
    forge = Forge()
    forge.checkpoint(tree=bytes(32))

    given = cli("checkpoint", forge.write(tmp_path / "forged"), "--out", "held.note")

    assert given.code == 1 and "fork" in given.err
    assert not Path("held.note").exists()


def _revoked(forge):
    forge.certify("s2")
    forge.revoke("s2", 3)
    return forge.note(signer="s2")


def _certified_later(forge):
    forge.certify("s2")
    return forge.note(2, signer="s2")


@pytest.mark.parametrize(
    ("code", "held"),
    [
        ("wrong_stream", lambda forge: forge.note(stream="tnb1:" + "0" * 32)),
        ("truncated", lambda forge: forge.note(9)),
        ("unknown_signer", lambda forge: forge.note(signer="stranger")),
        ("signer_not_allowed", lambda forge: forge.note(signer="root")),
        ("signer_not_allowed", _certified_later),
        ("key_revoked", _revoked),
        ("bad_checkpoint", lambda forge: forge.note(signed_by="stranger")),
        ("fork", lambda forge: forge.note(tree=bytes(32))),
    ],
)
def test_each_fault_of_a_held_checkpoint_has_its_code(tmp_path, code, held):
    forge = Forge()
    note = held(forge)
    log = tenbri.Tenbri.open(forge.write(tmp_path / "forged"), key=forge.pin)

    assert log.verify(checkpoints=[note]).broken.code == code
    with pytest.raises(tenbri.TenbriError) as refused:
        log.receipt(1, checkpoint=note)
    assert refused.value.reason == code


@pytest.mark.parametrize("spoil", [lambda note: note.replace("—", "-"), lambda _: "", repr])
def test_a_file_that_is_no_checkpoint_is_not_held_against_the_stream(log, cli, spoil):
    record_call(log)
    Path("receipt").write_bytes(log.receipt(3))
    Path("held").write_text(spoil(log.checkpoint().note))

    for command in (
        ["verify", log.url],
        ["receipt", "create", log.url, "--entry", 3],
        ["receipt", "verify", "receipt"],
    ):
        done = cli(*command, "--key", log.fingerprint, "--checkpoint", "held")
        assert (done.code, done.out) == (2, "") and "checkpoint is not valid" in done.err
    with pytest.raises(tenbri.InvalidRequestError) as refused:
        log.verify(checkpoints=[Path("held").read_bytes()])
    assert refused.value.reason == "bad_checkpoint"


def test_a_path_in_place_of_its_content_is_named(log):
    with pytest.raises(tenbri.InvalidRequestError, match="text of its note"):
        log.verify(checkpoints=[Path("held")])
    with pytest.raises(tenbri.InvalidRequestError, match="content of its file"):
        tenbri.verify_receipt(Path("receipt"))


@pytest.mark.parametrize("out", ["", "notes/"])
def test_out_must_name_a_file(log, cli, out):
    done = cli("checkpoint", log.url, "--out", out)

    assert done.code == 2 and "name of a file" in done.err
    assert not Path("notes").exists()
