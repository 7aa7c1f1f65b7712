"""Streams that a release wrote keep opening. Never regenerate one: add a folder for a new release.

The keys in `frozen/` were made for this test and protect nothing.
"""

from pathlib import Path

import pytest

import tenbri

from ..support.frozen import thaw

FROZEN = Path(__file__).with_name("frozen") / "0.2.0"
PIN = "sha256:90406b4c15681e4f61c63281405fbad00eb834e73a980a396198e96669005396"
ENTRIES = 11


@pytest.fixture(autouse=True)
def _thawed():
    thaw(FROZEN)


def test_it_verifies_and_reads_without_its_keys():
    with tenbri.Tenbri.open("stream", key=PIN) as log:
        assert not log.writable
        for quick in (False, True):
            report = log.verify(quick=quick)
            assert (report.broken, report.entries) == (None, ENTRIES)
        assert [call.status for call in log.calls()] == ["ok", "refused"]


def test_its_receipt_verifies():
    report = tenbri.verify_receipt(Path("receipt.json").read_bytes(), PIN)

    assert report.ok
    assert {3, 4, 5} <= {entry["seq"] for entry in report.entries}


def test_its_keys_open_a_body_of_an_earlier_epoch_and_confirm_its_digest():
    with tenbri.Tenbri.open("stream", keys="keys", key=PIN, read_only=True) as log:
        assert [body.data for body in log.reveal(3)] == [b'{"cents":4200}']

    next(Path("keys").glob("*/data/s-*.2.json")).unlink()
    with tenbri.Tenbri.open("stream", keys="keys", key=PIN, read_only=True) as log:
        (ticket,) = log.story(3)[0].entry["inputs"]
        assert log.digest("charged twice", subject="customer:1") == ticket["digest"]


@pytest.mark.parametrize("snapshot", [True, False], ids=["from its snapshot", "without one"])
def test_it_can_be_written_on(snapshot):
    if not snapshot:
        next(Path("keys").glob("*/snapshot")).unlink()

    with tenbri.Tenbri.open("stream", keys="keys", create=True) as log:
        log.rotate_signing_key()
        last = log.outcome(log.intent(principal="agent:support", action="reopen"), "ok")

    report = log.verify(
        PIN, checkpoints=[(FROZEN / "stream/checkpoints/000000000011.note").read_bytes()]
    )
    assert (report.broken, report.entries) == (None, last["seq"])
    assert last["seq"] >= ENTRIES + 3
