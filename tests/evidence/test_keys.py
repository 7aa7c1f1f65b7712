import json
import shutil
import threading
from pathlib import Path

import pytest

import tenbri
from tenbri import _files

from ..support.calls import record_call
from .streams import keys_folder


def _ids(log, role, state="current"):
    return [key.id for key in log.list_keys() if (key.role, key.state) == (role, state)]


def test_the_list_tells_each_keys_state_and_no_secret(log, cli):
    record_call(log, subject="zoe")
    log.revoke_key(*_ids(log, "session"))
    assert cli("keys", "rotate", log.url, "--signing").code == 0
    assert cli("keys", "rotate", log.url, "--subject", "zoe").code == 0
    assert cli("keys", "rotate", log.url, "--tenant").code == 0

    listed, table = cli("keys", "list", log.url), cli("keys", "list", log.url, "--format", "table")

    assert [(row["role"], row["epoch"], row["state"]) for row in listed.rows] == [
        ("stream", None, "replaced"),
        ("session", None, "revoked"),
        ("session", None, "current"),
        ("stream", None, "current"),
        ("tenant", 1, "replaced"),
        ("tenant", 2, "current"),
        ("subject", 1, "replaced"),
        ("subject", 2, "current"),
    ]
    secrets = [path.read_text() for path in keys_folder(log).glob("*.secret")]
    secrets += [json.loads(path.read_text())["key"] for path in keys_folder(log).glob("data/*")]
    assert "zoe" in table.out and not any(secret in listed.out + table.out for secret in secrets)
    elsewhere = cli("keys", "list", log.url, "--keys", "nowhere").rows
    assert [row["here"] for row in elsewhere] == [False] * 4


def test_a_running_writer_carries_on_through_each_operation(opener):
    admin, writer = opener(), opener()
    stop, written = threading.Event(), []
    progress = threading.Semaphore(0)

    def work():
        while not stop.wait(0.005):
            written.append(record_call(writer, subject="zoe", arguments={"n": len(written)}))
            progress.release()

    def let_it_write():
        wanted = len(written) + 2
        while len(written) < wanted:
            assert progress.acquire(timeout=60)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        first_stream_key, first_session = _ids(admin, "stream") + _ids(admin, "session")
        for operation in (
            admin.rotate_signing_key,
            lambda: admin.revoke_key(first_session),
            lambda: admin.revoke_key(first_stream_key),
            lambda: admin.rotate_data_key("zoe"),
        ):
            let_it_write()
            operation()
        let_it_write()
    finally:
        stop.set()
        thread.join()
    writer.close()

    assert admin.verify(admin.fingerprint).ok
    assert written[0]["signer"] == first_session != written[-1]["signer"]
    last = len(written) - 1
    assert admin.confirm(written[0]["id"], input={"n": 0})
    assert written[last]["inputs"][0]["digest"] == admin.digest({"n": last}, subject="zoe")
    assert written[0]["inputs"][0]["digest"] != admin.digest({"n": 0}, subject="zoe")


def test_each_operation_is_sealed_and_checkpointed_at_once(log):
    record_call(log, subject="zoe")
    for operation in (
        log.rotate_signing_key,
        log.rotate_data_key,
        lambda: log.revoke_key(*_ids(log, "session")),
        lambda: log.erase("zoe", reason="t:1"),
    ):
        seq = operation()["seq"]

        head = json.loads(Path(log.url, "HEAD").read_text())["seq"]
        assert head >= seq and Path(log.url, f"checkpoints/{head:012d}.note").exists()


def test_no_rotation_is_written_unless_the_new_key_is_saved(log, monkeypatch):
    create = _files.create

    def full_disk(path, *arguments):
        if path.endswith(".secret"):
            raise OSError(28, "No space left on device")
        return create(path, *arguments)

    monkeypatch.setattr(_files, "create", full_disk)
    with pytest.raises(tenbri.StoreUnavailableError, match="No space"):
        log.rotate_signing_key()

    assert log.verify().entries == 2


def test_a_copy_of_the_keys_from_before_a_rotation_cannot_certify(opener):
    log = opener()
    shutil.copytree(keys_folder(log).parent, "stolen")
    log.rotate_signing_key()
    log.revoke_key(*_ids(log, "session"))
    thief = opener(keys="stolen")

    for attempt in (lambda: record_call(thief), thief.rotate_signing_key, thief.checkpoint):
        with pytest.raises(tenbri.NoSessionKeyError):
            attempt()
    assert log.verify(log.fingerprint).ok


def test_a_backup_of_the_keys_writes_on(log):
    record_call(log, subject="zoe", arguments={"n": 1})
    shutil.copytree(keys_folder(log).parent, "backup")
    record_call(log)
    log.close()

    with tenbri.Tenbri.open(log.url, keys="backup") as restored:
        record_call(restored)

    assert restored.verify(log.fingerprint).entries == 8 and restored.confirm(3, input={"n": 1})


def test_revoking_says_what_it_voids_before_it_asks(log, cli):
    for _ in range(2):
        record_call(log)
    log.rotate_signing_key()
    record_call(log)
    (session,) = _ids(log, "session")
    revoke = ["keys", "revoke", log.url, session, "--from", 5]

    declined = cli(*revoke, input="n\n")

    assert declined.code == 2 and "voids 4 entries: 5-6, 8-9" in declined.out
    assert log.verify().ok
    with pytest.raises(tenbri.InvalidRequestError, match="void=True"):
        log.revoke_key(session, start=5)

    assert cli(*revoke, "--yes").code == 0

    assert record_call(log)["signer"] != session
    fault = log.verify(log.fingerprint).broken
    assert (fault.seq, fault.code) == (5, "key_revoked")
    assert _ids(log, "session", "revoked") == [session]
    assert log.voided_by(session, start=3) == [3, 4, 5, 6, 8, 9]


def test_revoking_from_now_voids_nothing(log, cli):
    record_call(log)

    done = cli("keys", "revoke", log.url, *_ids(log, "session"), input="y\n")

    assert done.code == 0 and "voids no entry" in done.out
    record_call(log)
    assert log.verify(log.fingerprint).ok


def test_a_mistake_changes_nothing(log, cli):
    (stream_key,), (session,) = _ids(log, "stream"), _ids(log, "session")
    for arguments, said in [
        (["revoke", log.url, stream_key, "--yes"], "rotate it first"),
        (["revoke", log.url, "sess:nope", "--yes"], "no key 'sess:nope'"),
        (["revoke", log.url, session, "--from", 99, "--yes"], "from 1 to 3"),
        (["revoke", log.url, session, "--from", 0, "--yes"], "from 1 to 3"),
        (["revoke", log.url, session, "--keys", "nowhere", "--yes"], "read-only"),
        (["rotate", log.url], "give one of"),
        (["rotate", log.url, "--signing", "--tenant"], "give one of"),
        (["rotate", log.url, "--subject", "nobody"], "has no key here"),
        (["export", log.url, "--digest", "--subject", "nobody"], "has no key here"),
        (["export", log.url, "--tenant"], "give --digest"),
    ]:
        done = cli("keys", *arguments)

        assert done.code == 2 and said in done.err
    assert log.verify().entries == 2 and not log.has_key("nobody")


def test_the_peer_verifies_after_rotation_capture_erasure_and_revocation(log, peer):
    (stream_key,), (session,) = _ids(log, "stream"), _ids(log, "session")
    for operation in (
        log.rotate_signing_key,
        lambda: log.rotate_data_key("zoe"),
        log.rotate_data_key,
        lambda: log.erase("zoe", reason="ticket:88"),
        lambda: log.revoke_key(session),
        lambda: log.revoke_key(stream_key),
    ):
        last = record_call(log, subject="zoe", body=b"{}")
        operation()

        ours = log.verify(log.fingerprint)
        theirs = peer.verify(log.url, log.fingerprint)
        assert ours.ok and theirs == {"ok": True, "entries": ours.entries, "broken": None}

    log.revoke_key(last["signer"], start=last["seq"], void=True)

    assert peer.verify(log.url, log.fingerprint)["broken"] == [last["seq"], "key_revoked"]


def test_a_key_is_revoked_again_only_from_further_back(log, cli):
    record_call(log)
    session = log.list_keys()[1].id
    log.revoke_key(session)

    again = cli("keys", "revoke", log.url, session, "--yes")

    assert again.code == 2 and "already revoked from entry 5" in again.err
    assert log.voided_by(session, start=4) == [4]


def test_a_stream_that_the_peer_wrote_gives_evidence_and_is_handed_back(peer, tmp_path):
    places = {"location": tmp_path / "audit", "keys": tmp_path / "keys"}
    write = """
log = tenbri.init(location, keys=keys, agent="agent:a")
pinned = {"ref": "claude:tool_input", "version": "u", "digest": log.digest(b"[1]", subject="zoe")}
intent = log.intent(principal="agent:a", action={"type": "x"}, subject="zoe", inputs=[pinned])
log.outcome(intent, "ok")
log.close()
"""
    peer.run(write, **places)

    with tenbri.Tenbri.open(**places) as log:
        held, keys = log.checkpoint(), [log.export_digest_key("zoe")]
        receipt = log.receipt(3, checkpoint=held)
        log.rotate_signing_key()
        log.erase("zoe", reason="ticket:1")
    peer.run(write, **places)

    assert tenbri.verify_receipt(receipt, log.fingerprint, input=[1], digest_keys=keys).ok
    assert log.verify(log.fingerprint, checkpoints=[held]).ok
    assert log.confirm(log.calls()[-1].id, input=[1])
