"""A disk that is full, read-only or failing gives a clear error, and the same handle recovers."""

import errno
import os
import sys

import pytest

import tenbri
from tenbri import _files, _locks

from .drive import SYNCS, Drive
from .processes import CALL, NOTE, ids

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="it syncs through fcntl")

WRITES = {"mkdir", "link", "pwrite", "write"}
FAULTS = {
    "No space left on device": (errno.ENOSPC, WRITES),
    "Read-only file system": (errno.EROFS, {"open", "unlink", "replace", "ftruncate", *WRITES}),
    "Input/output error": (errno.EIO, SYNCS),
}


@pytest.fixture
def drive(monkeypatch, tmp_path):
    drive = Drive(tmp_path / "disk")
    for module in (_files, _locks):
        monkeypatch.setattr(module, "os", drive)
    yield drive
    drive.close_all()


def failing(code, steps):
    def fault(_, name):
        if name in steps:
            raise OSError(code, os.strerror(code))

    return fault


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("batch", ["new", "open"])
def test_a_failed_write_is_refused_and_leaves_nothing(drive, check_whole, cause, batch):
    log = tenbri.init("audit")
    kept = [log.append(NOTE)["id"]]
    if batch == "new":
        log.flush()

    drive.fault = failing(*FAULTS[cause])
    for body in (None, b"private"):
        with pytest.raises(
            tenbri.StoreUnavailableError, match=f"cannot (write|sync|lock) /.*: {cause}"
        ):
            log.intent(**CALL, body=body)
    assert ids()[2:] == kept
    assert log.verify().ok

    drive.fault = lambda *_: None
    kept.append(log.append(NOTE)["id"])
    log.close()
    assert [entry["id"] for entry in check_whole()[2:]] == kept


@pytest.mark.parametrize("cause", FAULTS)
def test_a_failed_creation_or_seal_can_be_tried_again(drive, check_whole, cause):
    drive.fault = failing(*FAULTS[cause])
    with pytest.raises(tenbri.StoreUnavailableError, match=cause):
        tenbri.init("audit")
    drive.fault = lambda *_: None
    log = tenbri.init("audit")
    entry = log.append(NOTE)

    drive.fault = failing(*FAULTS[cause])
    with pytest.raises(tenbri.StoreUnavailableError, match=cause):
        log.flush()
    drive.fault = lambda *_: None
    log.flush()

    check_whole([entry["id"]])


def test_a_line_that_could_be_neither_synced_nor_taken_back_is_not_acknowledged(drive, check_whole):
    log = tenbri.init("audit")
    log.append(NOTE)
    draft = {**NOTE, "id": tenbri.new_id()}

    drive.fault = failing(errno.EIO, {"ftruncate", *SYNCS})
    for _ in range(2):  # the second time it is found in the file
        with pytest.raises(tenbri.StoreUnavailableError):
            log.append(draft)

    drive.fault = lambda *_: None
    assert log.append(draft)["seq"] == 4
    log.close()
    assert len(check_whole([draft["id"]])) == 4


def test_a_writer_that_saw_a_line_before_it_was_taken_back_goes_on(drive, check_whole):
    log = tenbri.init("audit")
    log.append(NOTE)
    others = []

    def open_another_then_fail(_, name):
        if name in SYNCS:
            drive.fault = lambda *_: None
            others.append(tenbri.Tenbri.open("audit", create=True))
            raise OSError(errno.EIO, "Input/output error")

    drive.fault = open_another_then_fail
    with pytest.raises(tenbri.StoreUnavailableError):
        log.append(NOTE)

    with log, others[0] as other:
        assert [other.append(NOTE)["seq"], log.append(NOTE)["seq"]] == [4, 5]
    check_whole()


def test_the_kernel_refuses_a_write_half_way(start, check_whole):
    """A limit on file size binds root too."""
    *said, refusal, after = start("""
        from resource import RLIM_INFINITY, RLIMIT_FSIZE, setrlimit
        log = tenbri.init("audit")
        setrlimit(RLIMIT_FSIZE, (2000, RLIM_INFINITY))
        try:
            while True:
                say(log.append(NOTE)["id"])
        except tenbri.StoreUnavailableError as error:
            say(str(error))
        setrlimit(RLIMIT_FSIZE, (RLIM_INFINITY, RLIM_INFINITY))
        say(log.append(NOTE)["id"])
    """).finish()

    assert refusal.endswith("audit/batches/000000000003.jsonl: File too large")
    assert [entry["id"] for entry in check_whole()[2:]] == [*said, after]
