"""Settings, permissions, and servers that are wrong or absent."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import tenbri

from ..support import needs, servers
from ..support.calls import record_call
from .test_contract import MANUAL
from .writing import NOTE

SECRET = "not-the-password"


def refusal(url, kind=tenbri.StoreUnavailableError):
    with pytest.raises(kind) as raised:
        tenbri.init(url)
    told = "".join(map(str, (raised.value, raised.value.__cause__)))
    assert SECRET not in told and servers.PASSWORD not in told
    return str(raised.value)


def test_wrong_credentials_are_named(bucket, minio, aim, cli):
    aim(minio, servers.USER, SECRET)
    assert "the secret key does not match" in refusal(bucket.url)
    aim(minio, "nobody", SECRET)
    assert "the access key id is not known" in refusal(bucket.url)
    aim(minio, SECRET + "\n", SECRET)
    assert "has a line break" in refusal(bucket.url)

    done = cli("verify", bucket.url)
    assert (done.code, done.err.count("\n")) == (2, 1)


def test_no_credentials_are_named(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "Unable to locate credentials" in refusal(bucket.url)


def test_a_missing_bucket_is_named(bucket):
    assert "the bucket does not exist" in refusal("s3://no-such-bucket/audit")


def test_an_endpoint_that_is_closed_or_silent_is_named(aim):
    aim(port := servers.free_port())
    assert f"cannot connect to http://127.0.0.1:{port}" in refusal("s3://bucket/audit")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        aim(silent.getsockname()[1])
        assert "no answer from" in refusal("s3://bucket/audit")


def test_plain_http_must_be_allowed(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    assert "set AWS_ALLOW_HTTP=true" in refusal(bucket.url, tenbri.InvalidRequestError)


def test_a_prefix_with_other_objects_is_left_alone(bucket):
    bucket.put("holiday.jpg", b"x")
    assert "is not empty" in refusal(bucket.url, tenbri.InvalidRequestError)
    assert bucket.names() == ["holiday.jpg"]


@pytest.mark.parametrize("prefix", ["audit\r", "audit /", "\udcff"])
def test_a_prefix_that_a_pin_could_not_name_is_refused(bucket, prefix):
    told = refusal(f"s3://{bucket.name}/{prefix}", tenbri.InvalidRequestError)
    assert "is not a stream's location" in told


def test_a_server_that_ignores_conditions_is_refused(tmp_path, aim):
    (tmp_path / "served" / "bucket").mkdir(parents=True)
    with servers.rclone(needs.program("rclone"), tmp_path / "served") as port:
        aim(port)
        assert "ignores conditional writes" in refusal("s3://bucket/audit")
    assert not list(tmp_path.rglob("*.jsonl"))


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_each_condition_is_probed_before_an_existing_stream_is_written(bucket, proxy, header):
    bucket.open().close()
    proxy.ignored = header.encode()

    assert f"ignores conditional writes ({header})" in refusal(bucket.url)
    with bucket.open(create=False) as log, pytest.raises(tenbri.StoreRefusedError):
        log.append(NOTE)
    assert log.verify().entries == 2


def test_the_file_and_a_profile_alone_configure_it(bucket, minio, monkeypatch):
    for name in ("ENDPOINT_URL", "REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv("AWS_" + name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    Path("credentials").write_text(
        f"[audit]\naws_access_key_id = {servers.USER}\naws_secret_access_key = {servers.PASSWORD}\n"
    )
    Path("tenbri.toml").write_text(
        f'stream = "{bucket.url}"\n[store]\nendpoint_url = "http://127.0.0.1:{minio}"\n'
        'region = "us-east-1"\nprofile = "audit"\n'
    )
    tenbri.init().close()

    assert "HEAD" in bucket.names()


def test_r2_signs_for_the_region_auto(bucket, proxy):
    with tenbri.init(f"r2://{bucket.name}/audit") as log:
        assert record_call(log)["durability"] == "replicated"

    assert all(b"/auto/s3/aws4_request" in request.head for request in proxy.log)
    for put in proxy.seen("PUT"):
        assert b"Content-MD5" in put.head and b"x-amz-checksum" not in put.head.lower()


def test_r2_finds_its_endpoint_by_the_account(monkeypatch):
    with pytest.raises(tenbri.InvalidRequestError, match="CLOUDFLARE_ACCOUNT_ID"):
        tenbri.BucketStore("r2://bucket/audit")
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "abc123")

    endpoint = tenbri.BucketStore("r2://bucket/audit")._client._settings[0]  # never contacted
    assert endpoint == "https://abc123.r2.cloudflarestorage.com"


def test_boto3_is_imported_only_for_a_bucket():
    code = "import sys, tenbri; tenbri.init('audit'); assert 'boto3' not in sys.modules;"
    code += "sys.modules['boto3'] = None; tenbri.init('s3://bucket/audit')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert "a bucket needs boto3" in done.stderr.splitlines()[-1]


def test_the_manuals_policies_suffice_on_a_locked_bucket(minio, admin, aim, cli):
    admin.create_bucket(Bucket="audit", ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    lock = {"ObjectLockEnabled": "Enabled", "Rule": rule}
    admin.put_object_lock_configuration(Bucket="audit", ObjectLockConfiguration=lock)
    env = {"HOME": os.environ["HOME"]}
    env["MC_HOST_here"] = f"http://{servers.USER}:{servers.PASSWORD}@127.0.0.1:{minio}"
    policies = re.findall(r"```json\n(.*?)```", MANUAL.read_text(), re.S)
    for user, policy in zip(("writer", "auditor"), policies, strict=True):
        Path("policy.json").write_text(policy)
        for words in (
            f"user add here {user} {SECRET}",
            f"policy create here {user} policy.json",
            f"policy attach here {user} --user {user}",
        ):
            subprocess.run([needs.program("mc"), "admin", *words.split()], env=env, check=True)

    aim(minio, "writer", SECRET)
    for _ in range(2):
        with tenbri.init("s3://audit/support", keys="keys") as log:
            record_call(log, body=b"sealed")
    versions = admin.list_object_versions(Bucket="audit", Prefix="support/HEAD")["Versions"]
    assert len(versions) >= 3

    aim(minio, "auditor", SECRET)
    assert cli("verify", log.url, "--key", log.fingerprint).code == 0
    assert len(cli("calls", log.url, "--key", log.fingerprint).rows) == 2
    with tenbri.Tenbri.open(log.url, keys="keys") as reader:
        assert reader.verify().entries == 6
    with pytest.raises(tenbri.StoreRefusedError, match="access is denied"):
        tenbri.init(log.url, keys="keys")
