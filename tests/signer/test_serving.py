"""Where the signer listens, what it serves, and what it says of itself."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tenbri

from ..support import needs
from ..support.signer import RunningSigner, name_of
from .conftest import REFUND, SUPPORT


def test_two_streams_on_a_unix_socket_that_a_killed_signer_left(tmp_path, cli):
    with tempfile.TemporaryDirectory() as short:  # a socket's path is limited to 107 bytes
        listen = f"unix:{short}/s"
        with RunningSigner(tmp_path / "a", tmp_path / "keys", "b", listen=listen) as signer:
            of_a = signer.token(*SUPPORT)
            of_b = cli("token", "create", "b", "--keys", "keys", *SUPPORT).out.strip()
            assert "in use" in cli("serve", "c", "--listen", listen).err
            signer.kill()
            signer.start()

            with signer.open(of_a) as a, signer.open(of_b, f"unix://{short}/s/b") as b:
                assert a.intent(**REFUND)["stream"] != b.intent(**REFUND)["stream"]
            with pytest.raises(tenbri.NotFoundError, match="which is for b"):
                signer.open(of_b)
            assert signer.stop() == 0


def test_tls(tmp_path, monkeypatch):
    request = "req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.crt -subj /CN=signer"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([needs.program("openssl"), *request.split(), *names], check=True)
    tls = ("--tls-cert", "tls.crt", "--tls-key", "tls.key")
    with RunningSigner(tmp_path / "audit", tmp_path / "keys", *tls) as signer:
        token = signer.token(*SUPPORT, "--read")
        with pytest.raises(tenbri.StoreRefusedError, match="not trusted"):
            signer.open(token)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "tls.crt"))
        with signer.open(token, key=signer.pin) as log:
            assert log.url.startswith("https://")
            assert log.outcome(log.intent(**REFUND), "ok") == log.query()[-1].entry


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("audit", "--listen", "0.0.0.0:0"), "plain HTTP"),
        (("audit", "--listen", "7070"), "HOST:PORT"),
        (("audit", "--listen", "127.0.0.1:0", "--tls-cert", __file__), "PEM certificate"),
        (("audit", "--listen", "127.0.0.1:0", "--tls-key", __file__), "needs --tls-cert"),
        (("a/audit", "b/audit"), "would both be audit"),
        (("my audit",), "cannot be served"),
        (("metrics",), "cannot be served"),
    ],
)
def test_a_mistake_creates_nothing(cli, tmp_path, arguments, words):
    done = cli("serve", *arguments)
    assert (done.code, list(tmp_path.iterdir())) == (2, []) and words in done.err


def test_prometheus_reads_the_metrics(signer, token):
    parser = pytest.importorskip("prometheus_client.parser")
    signer.ask("intents", token, REFUND)
    signer.ask("intents", token, {**REFUND, "principal": "agent:other"})

    text = signer.ask("/metrics", signer.token("--metrics")).data.decode()

    samples = [s for family in parser.text_string_to_metric_families(text) for s in family.samples]
    ours = {s.labels["result"]: s.value for s in samples if s.labels.get("token") == name_of(token)}
    assert ours == {"stored": 1, "refused": 1}
    assert [s.value for s in samples if s.name == "tenbri_signer_ready"] == [1]
    assert any(s.labels.get("le") == "+Inf" and s.labels["route"] == "intent" for s in samples)


def test_schemathesis_finds_nothing(tmp_path):
    program = needs.program(str(Path(sys.executable).with_name("schemathesis")))
    with RunningSigner(tmp_path / "audit", tmp_path / "keys") as signer:
        token = signer.token(
            "--principal", "agent:*", "--approver", "person:*", "--read", "--digest"
        )
        with signer.open(token) as log:
            pinned = f'"path.stream" = "audit"\n"body.stream" = "{log.id}"\n'
        (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{pinned}")
        arguments = [
            *("run", f"http://127.0.0.1:{signer.port}/openapi.json", "--no-color"),
            *("--header", f"Authorization: Bearer {token}"),
            *("--phases", "coverage,fuzzing", "--max-examples", "5", "--seed", "1"),
            *("--exclude-operation-id", "tail", "--exclude-operation-id", "checkpoint"),
            # A schema cannot say whom a token may name, or which intents are open.
            *("--exclude-checks", "positive_data_acceptance"),
            *("--suppress-health-check", "all"),
        ]
        done = subprocess.run([program, *arguments], capture_output=True)
        assert done.returncode == 0, done.stdout.decode()
        assert signer.entries()


def test_an_unknown_route_or_method_is_answered_in_json(signer, token):
    unknown = signer.ask("/v1/nothing/here", token)
    wrong = signer.ask("/v1/health", token, body={})

    assert (unknown.status, unknown.error["reason"]) == (404, "no_route")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "GET, HEAD")
    assert wrong.error["code"] == "TENBRI_INVALID_REQUEST"
