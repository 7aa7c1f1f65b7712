"""The forms that 0.3.0 first stored keep opening. Never regenerate a sample.

The keys and tokens in `frozen/0.3.0` were made for this test and protect nothing. Its session keys
have expired. Files of the keys directory that are tied to a folder of one machine were left out.
"""

import json
import os
import re
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import pytest

import tenbri
from tenbri._format.head import sign_head
from tenbri._format.signing import Signer

from ..buckets.conftest import Bucket, admin, aim, minio  # noqa: F401
from ..oversight.conftest import new_witness  # noqa: F401
from ..oversight.streams import audit, watch
from ..oversight.witness import Service
from ..support.frozen import thaw
from ..support.proxy import Proxy
from ..support.signer import RunningSigner

FROZEN = Path(__file__).with_name("frozen") / "0.3.0"
PRUNED_PIN = "sha256:5d55289b1faa8dc76a696e3e004e8b65011d525fa844664e3ff15695de1e53a6"
SIGNED_PIN = "sha256:cdf267c4632ca115d921ca8fdfd8bb54f519ce0ebdbb1daf6513374d0a9ccf77"
BUCKET_PIN = "sha256:6e4a8bd2e8828c244ee5c1a96256d0b2ee6cc1d5188a54a0c70fa1e6c2d59847"


def read_json(name):
    return json.loads(Path(name).read_bytes())


def refund(log, target):
    intent = log.intent(principal="agent:support", action={"type": "refund", "target": target})
    return log.outcome(intent, "ok")


class TestPruned:
    """Two prunings took entries 3 to 5 and 8 to 10. They kept the call at entry 6, ended later."""

    @pytest.fixture(autouse=True)
    def _thawed(self):
        thaw(FROZEN / "pruned")

    @pytest.mark.parametrize("quick", [False, True])
    def test_it_verifies_and_reads_without_its_keys(self, quick):
        with tenbri.Tenbri.open("audit", key=PRUNED_PIN) as log:
            report = log.verify(quick=quick)

            assert (report.broken, report.entries) == (None, 13)
            assert [(it.seq, it.by, it.before, it.entries) for it in report.pruned] == [
                (12, "person:carol", "2021-01-01T00:00:00.000Z", 3),
                (13, "person:carol", "2023-01-01T00:00:00.000Z", 3),
            ]
            assert [(it.seq, it.status, it.approver) for it in log.calls()] == [
                (6, "ok", "person:alice")
            ]

    def test_a_kept_call_has_its_body_and_a_receipt(self):
        with tenbri.Tenbri.open("audit", keys="keys", key=PRUNED_PIN, read_only=True) as log:
            assert [body.data for body in log.reveal(6)] == [b"kept"]
            assert tenbri.verify_receipt(log.receipt(6), PRUNED_PIN).ok

    def test_it_can_be_written_on_and_pruned_again(self, monkeypatch):
        monkeypatch.setattr("tenbri._log.read.pruned.GRACE_SECONDS", 0)
        held = Path("audit/checkpoints/000000000011.note").read_bytes()

        with tenbri.Tenbri.open("audit", keys="keys", create=True) as log:
            refund(log, "new")
            assert [call.target for call in log.calls()] == ["charge-kept", "new"]
            pruning = log.prune("2027-01-06", by="person:carol")
            assert [call.target for call in log.calls()] == ["new"]

        report = log.verify(PRUNED_PIN, checkpoints=[held])
        assert report.broken is None
        assert [each.seq for each in report.pruned] == [12, 13, pruning.seq]


class TestSigner:
    """The token `support` wrote three calls, and left the last one open."""

    OPEN_INTENT = "01MBJX76X1RQNNZNASB8RD1Y4T"

    @pytest.fixture
    def tokens(self):
        thaw(FROZEN / "signed")
        return read_json("tokens.json")

    @pytest.fixture
    def signer(self, tokens):
        with RunningSigner("audit", "keys", "--lease", 600) as running:
            assert running.pin == SIGNED_PIN
            yield running

    def test_its_calls_name_their_token(self, tokens):
        with tenbri.Tenbri.open("audit", key=SIGNED_PIN) as log:
            assert log.verify().ok
            assert [(call.target, call.status, call.row()["token"]) for call in log.calls()] == [
                ("before", "unknown", "support"),
                ("across", "ok", "support"),
                ("open", "open", "support"),
            ]

    def test_its_tokens_keep_their_rights_and_gain_none(self, signer, tokens):
        with signer.open(tokens["support"]) as log:
            last = refund(log, "new")
            approval = log.append({"kind": "approval", "principal": "person:alice", "action": "a"})
            with pytest.raises(tenbri.InvalidEntryError) as refused:
                log.intent(principal="agent:billing", action="refund")
        with signer.open(tokens["auditor"]) as log:
            report = log.verify(SIGNED_PIN)

        assert last["ext"]["tenbri"]["token"] == "support"
        assert refused.value.reason == "forbidden"
        assert (report.broken, report.entries) == (None, approval["seq"])
        assert signer.ask("entries", tokens["support"]).status == 403
        assert signer.ask("intents", tokens["auditor"], {"action": "refund"}).status == 403

    @pytest.mark.parametrize("name", ["revoked", "expired"])
    def test_a_token_that_had_ended_is_refused_for_that_reason(self, signer, tokens, name):
        reply = signer.ask("ready", tokens[name])

        assert reply.status == 401
        assert f"is {name}" in reply.error["message"]

    def test_its_token_can_be_revoked(self, signer, tokens, cli):
        assert signer.ask("ready", tokens["support"]).status == 200

        assert cli("token", "revoke", "audit", "support", "--keys", "keys").code == 0

        assert signer.ask("ready", tokens["support"]).status == 401

    def test_only_the_token_that_began_its_open_call_can_end_it(self, signer, tokens):
        (intent,) = [entry for entry in signer.entries() if entry["id"] == self.OPEN_INTENT]

        with (
            signer.open(signer.token("--principal", "agent:support")) as log,
            pytest.raises(tenbri.InvalidEntryError) as refused,
        ):
            log.outcome(intent, "ok")
        with signer.open(tokens["support"]) as log:
            outcome = log.outcome(intent, "ok")

        assert refused.value.reason == "forbidden"
        assert outcome in signer.entries()


class TestWitnessed:
    """Two witnesses, one with each kind of key, cosigned all 14 entries."""

    @pytest.fixture
    def known(self):
        thaw(FROZEN / "signed")
        return read_json("witnesses.json")

    @pytest.mark.parametrize("kind", ["ed25519", "ml-dsa"])
    def test_its_cosignature_verifies_in_the_stream_and_in_a_receipt(self, known, kind):
        if kind == "ml-dsa":
            pytest.importorskip("cryptography.hazmat.primitives.asymmetric.mldsa")

        (row,) = audit(SIGNED_PIN, known[kind], more=["--json"]).rows

        assert row["broken"] is None
        assert (row["witnessed"]["size"], row["witnessed"]["time"]) == (14, "2027-01-05T12:30:35Z")
        with tenbri.Tenbri.open("audit", key=SIGNED_PIN) as log:
            assert tenbri.verify_receipt(log.receipt(11), SIGNED_PIN, witnesses=[known[kind]]).ok

    def test_a_witness_that_knows_its_key_and_tree_cosigns_more(self, known, new_witness):  # noqa: F811
        origin, size, root = read_json("audit/witnessed/000000000014.json")["checkpoint"].split()[
            :3
        ]
        witness = new_witness()
        witness.register(known["vkey"])
        witness.trees[origin] = int(size), b64decode(root)
        # Asking submits the stored note, whose signature by the checkpoint key the witness checks.
        assert audit(SIGNED_PIN, witness.asked).code == 0

        with tenbri.Tenbri.open("audit", keys="keys", witnesses=[witness.asked]) as log:
            last = refund(log, "new")
            log.receipt(last["seq"])  # it waits for the cosignature

        assert log.verify(SIGNED_PIN, witnesses=[witness.asked]).witnessed.size >= last["seq"]
        assert log.verify(SIGNED_PIN, witnesses=[known["ed25519"]]).witnessed.size == 14


class TestWatcher:
    """It stopped at entry 12, with the call `across` open and approved, and one alert unsent."""

    @pytest.fixture(autouse=True)
    def _thawed(self):
        """The state has its stream's path, and its file is named after that as 0.3.0 named it."""
        thaw(FROZEN / "signed")
        location = os.path.abspath("audit")
        for path in Path("state").rglob("*.json*"):
            spelt = json.dumps(location)[1:-1].encode()
            path.write_bytes(path.read_bytes().replace(b"STREAM_LOCATION", spelt))
        name = sha256(os.fsencode(location)).hexdigest()[:32]
        os.rename("state/stream.json", f"state/stream-{name}.json")

    @staticmethod
    def watch(*more):
        # The sample gained its last entry more than a day ago, so `silent` would be true.
        return watch(SIGNED_PIN, "--silence", "never", *more)

    def test_it_resumes_with_no_repeated_call_and_no_false_alert(self):
        done = self.watch()

        assert (done.code, done.alerts) == (0, [])
        assert [(row["call"]["target"], row["call"]["approver"]) for row in done.calls] == [
            ("across", "person:alice")
        ]

        with tenbri.Tenbri.open("audit", keys="keys") as log:
            refund(log, "new")
        done = self.watch()

        assert (done.code, done.alerts) == (0, [])
        assert [row["call"]["target"] for row in done.calls] == ["new"]
        assert len([*Path("state").glob("stream-*")]) == 1

    def test_it_notices_a_cut_that_was_made_with_the_keys(self):
        os.remove("audit/batches/000000000009.jsonl")
        os.remove("audit/checkpoints/000000000014.note")
        last = read_json("audit/batches/000000000008.jsonl")
        (secret,) = Path("keys").glob(f"*/{last['signer'].rpartition(':')[2]}.secret")
        key = Signer(bytes.fromhex(secret.read_text()), id=last["signer"])
        place = {"stream": last["stream"], "seq": 8, "batch": 8, "counter": 9}
        Path("audit/HEAD").write_bytes(sign_head(key, hash=tenbri.entry_hash(last), **place))
        assert audit(SIGNED_PIN).code == 0  # only the watcher's memory shows the cut

        done = self.watch()

        assert (done.code, done.kinds) == (1, ["truncated"])
        assert "saw it reach 12" in done.alerts[0]["message"]

    def test_it_delivers_the_alert_that_was_waiting(self):
        posted, webhook = [], Service()
        webhook.answer = lambda path, body: posted.append(json.loads(body)) or (200, b"")
        try:
            codes = [self.watch("--webhook", webhook.url).code for _ in range(2)]
        finally:
            webhook.close()

        assert codes == [0, 0]
        assert [(alert["alert"], alert["seq"], alert["id"]) for alert in posted] == [
            ("unknown", 9, "0ddacdf455ba0c6baa356be6e3d58a48")
        ]


def test_its_pack_is_read_and_its_bucket_can_be_written_on(minio, admin, aim):  # noqa: F811
    """The pack has entries 1 to 10 of 11.

    To keep the sample small, 0.3.0 wrote it with a span of 10 entries in place of 256. So the
    sample has no `.packed`, whose number would have been one that no release stores.
    """
    thaw(FROZEN / "bucket")
    bucket = Bucket("frozen", admin)  # the keys directory and the snapshot have this name
    admin.create_bucket(Bucket=bucket.name)
    for path in filter(Path.is_file, Path("audit").rglob("*")):
        bucket.put(path.relative_to("audit").as_posix(), path.read_bytes())

    with Proxy(minio) as proxy:
        aim(proxy.port)
        with tenbri.Tenbri.open(bucket.url, key=BUCKET_PIN, read_only=True) as log:
            report = log.verify()
            assert (report.broken, report.entries) == (None, 11)
            assert len([*log.query()]) == 11
        # A pack that cannot be parsed is ignored, so only the requests show that it was used.
        read = re.findall(r"GET \S*/batches/0*(\d+)", "\n".join(it.line for it in proxy.log))
        assert {*map(int, read)} - {1} == {11}

        with bucket.open(keys="keys") as log:
            last = refund(log, "new")
        report = log.verify(BUCKET_PIN)
        assert (report.broken, report.entries) == (None, last["seq"])
