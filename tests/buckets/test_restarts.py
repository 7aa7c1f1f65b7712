"""Writers that exit, die or linger, and the next one to open the stream."""

import json
import math
import shutil
import subprocess
import sys

import pytest

import tenbri

from ..support.proxy import Fault
from .test_requests import first_intent
from .writing import notes

KILLED = """
import os, sys, tenbri
tenbri.init(sys.argv[1]).intent(principal="agent:a", action="refund")
os.kill(os.getpid(), 9)
"""


def test_opening_after_a_kill_closes_its_intent_within_twelve_round_trips(bucket, proxy):
    subprocess.run([sys.executable, "-c", KILLED, bucket.url])

    assert first_intent(bucket, proxy)[0] <= 12
    assert [call.status for call in bucket.open(read_only=True).calls()] == ["unknown", "open"]


@pytest.mark.timeout(60)
def test_opening_does_not_wait_for_ever_to_close_a_dead_writers_intent(
    bucket, proxy, caplog, monkeypatch
):
    subprocess.run([sys.executable, "-c", KILLED, bucket.url])
    monkeypatch.setattr("tenbri._stores.s3_client.RETRY_SECONDS", 0.1)
    proxy.faults = [Fault("PUT .*/batches/", True, (503, "SlowDown"), count=math.inf)]

    with bucket.open(timeout=0.3) as log:
        assert "could not be reconciled" in caplog.text
        proxy.faults = []
        log.submit({"kind": "note"}, timeout=30).result()
    assert [match.entry["kind"] for match in log.query(after=3)] == ["reconcile", "note"]


def test_a_writer_that_closes_late_leaves_the_later_snapshot(bucket, proxy):
    with bucket.open() as old:
        notes(old, 1)
        with bucket.open() as new:
            notes(new, 10)

    assert first_intent(bucket, proxy)[1] == 2


@pytest.mark.parametrize("also", [[], [".snapshot"]])
def test_a_replica_refuses_a_stream_that_falls_short_of_a_checkpoint(bucket, also):
    with bucket.open(keys="keys") as log:
        shutil.copytree("keys", "mounted")
        head = bucket.get("HEAD")
        notes(log, 1)
    bucket.put("HEAD", head)
    for name in ("batches/000000000003.jsonl", *also):
        bucket.delete(name)

    with pytest.raises(tenbri.StreamBrokenError, match="a checkpoint shows that it had 3"):
        bucket.open(keys="mounted")


EXITING = """
import sys, threading, tenbri
from tenbri._log.write import sealer

def refuse(thread):
    raise RuntimeError("can't create new thread at interpreter shutdown")

sealer.SEAL_SECONDS = 0
log = tenbri.init(sys.argv[1])
threading.Thread.start = refuse  # as Python does at exit
for _ in range(3):
    log.submit({"kind": "note"}, body=b"sealed")
"""


def test_a_seal_that_falls_due_at_exit_needs_no_thread(bucket):
    done = subprocess.run([sys.executable, "-c", EXITING, bucket.url], capture_output=True)

    assert done.stderr == b""
    assert json.loads(bucket.get("HEAD"))["seq"] == 5
    assert bucket.names("checkpoints/")[-1] == "checkpoints/000000000005.note"
