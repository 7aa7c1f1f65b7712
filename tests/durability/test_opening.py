"""Opening costs the same at any length, and a snapshot that cannot be used is made again."""

import os
import tracemalloc
from pathlib import Path

import pytest

import tenbri

from .processes import CALL, NOTE, SOAK

FILLER = """
log = tenbri.init("audit")
for _ in range(int(sys.argv[1]) // 200):
    for _ in range(100):
        intent = log.submit({"kind": "decision", "phase": "intent", **CALL})
        ending = {"kind": "decision", "phase": "outcome", "status": "ok"}
        last = log.submit({**ending, "intent": intent.id})
    last.result()
"""


def snapshot():
    (path,) = Path.home().glob(".config/tenbri/keys/*/snapshot")
    return path


def batch_bytes(reads):
    return sum(size for path, size in reads if path.endswith(".jsonl"))


def test_opening_and_writing_cost_the_same_at_any_length(start, reads, monkeypatch, check_whole):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    costs = []
    for added in (200, 800, 10_000 * SOAK):  # the first warms this process up
        start(FILLER, added).finish()
        reads.clear(), listed.clear()
        tracemalloc.start()
        with tenbri.init("audit") as log:
            log.intent(**CALL, id=(intent := tenbri.new_id()))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            costs.append((len(reads), sum(size for _, size in reads), peak))
            log.outcome(intent, "ok")
        assert listed == []

    _, (files, size, memory), long = costs
    assert long[0] == files
    assert long[1] < size + 1500  # the Merkle frontier grows by a hash for each doubling
    assert long[2] < memory + 50_000
    check_whole()


def test_after_a_crash_only_the_open_batch_is_read(start, reads, check_whole):
    start(FILLER + "os._exit(0)", 3400).finish()
    open_batch = max(Path("audit/batches").glob("0*"))

    with tenbri.init("audit") as log:
        log.append(NOTE)
        assert batch_bytes(reads) < open_batch.stat().st_size + 100_000

    check_whole()


DAMAGE = {
    "missing": None,
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "not text": lambda data: b"\xff\n\xff",
    "altered": lambda data: data.replace(b'"checkpointed":', b'"checkpointed":9'),
    "nested": lambda data: b"00\n" + b'{"x":' + b"[" * 100_000,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_or_missing_snapshot_is_rebuilt(reads, check_whole, damage):
    with tenbri.init("audit") as log:
        intent = log.intent(**CALL)
        for _ in range(200):
            log.submit(NOTE)
    whole = sum(path.stat().st_size for path in Path("audit/batches").iterdir())
    if DAMAGE[damage]:
        snapshot().write_bytes(DAMAGE[damage](snapshot().read_bytes()))
    else:
        snapshot().unlink()

    reads.clear()
    tenbri.init("audit").close()
    assert batch_bytes(reads) >= whole

    reads.clear()
    with tenbri.init("audit") as log:
        assert batch_bytes(reads) < whole / 20
        log.outcome(intent["id"], "ok")
    check_whole()


def test_an_old_snapshot_is_read_on_from(check_whole):
    with tenbri.init("audit") as log:
        closed = log.intent(**CALL)
    old = snapshot().read_bytes()
    with tenbri.init("audit") as log:
        log.outcome(closed, "ok")
    snapshot().write_bytes(old)

    with tenbri.init("audit") as log, pytest.raises(tenbri.InvalidEntryError, match="no open"):
        log.outcome(closed, "error")

    assert len(check_whole()) == 4
