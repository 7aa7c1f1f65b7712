"""The index is a cache: it saves reading, and is never believed over the store."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import tenbri
from tests.support.calls import record_call
from tests.support.forge import Forge


@pytest.fixture
def indexed(log):
    """Calls on ch_0 to ch_3, from entry 3 on, in a batch each, and all in the index."""
    for number in range(4):
        record_call(log, target=f"ch_{number}")
        log.flush()
    log.close()
    assert len(log.calls()) == 4
    return log


def index_file():
    (path,) = Path.home().glob(".cache/tenbri/*.sqlite")
    return path


def edit(batch, old, new):
    path = Path(f"audit/batches/{batch:012d}.jsonl")
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def until_break(log, **filters):
    seen = []
    with pytest.raises(tenbri.StreamBrokenError) as broken:
        seen.extend(match.seq for match in log.iter_query(**filters))
    return seen, broken.value.seq


def test_a_second_query_reads_only_its_answer(tmp_path, monkeypatch):
    forge = Forge()
    for number in range(200):
        forge.intent(action={"type": "refund", "target": f"ch_{number}"})
    log = tenbri.Tenbri.open(forge.write(tmp_path / "audit"))
    monkeypatch.setattr("tenbri._stores.disk._CLOCK_TICK_NS", 0)  # the files are only just written
    log.query()
    names, read = [], tenbri.DiskStore.read
    monkeypatch.setattr(
        tenbri.DiskStore, "read", lambda s, name, *a: names.append(name) or read(s, name, *a)
    )

    (match,) = log.query(target="ch_77")

    assert match.seq == 80
    assert len(names) <= 5


def test_a_change_before_the_answer_is_noticed(indexed):
    edit(5, b"ch_1", b"ch_9")

    assert until_break(indexed, target="ch_3") == ([], 5)
    assert until_break(indexed) == ([1, 2, 3, 4], 5)


def test_a_changed_answer_is_noticed_in_a_batch_too_old_to_be_watched(indexed, monkeypatch):
    monkeypatch.setattr("tenbri._views.update.WATCHED_BATCHES", 1)
    edit(5, b"ch_1", b"ch_9")

    assert until_break(indexed) == ([1, 2, 3, 4], 5)


def test_bytes_added_to_a_sealed_batch_are_noticed(indexed):
    with open("audit/batches/000000000005.jsonl", "ab") as batch:
        batch.write(b"{}\n")

    assert until_break(indexed) == ([1, 2, 3, 4, 5, 6], 7)


def test_a_removed_batch_is_noticed_and_so_is_its_return(indexed):
    shutil.move("audit/batches/000000000007.jsonl", "aside")
    assert until_break(indexed) == ([1, 2, 3, 4, 5, 6], 7)

    shutil.move("aside", "audit/batches/000000000007.jsonl")
    assert len(indexed.query()) == 10


def test_a_break_among_new_entries_is_reported_each_time(indexed):
    with tenbri.Tenbri.open("audit") as log:
        record_call(log, target="ch_4")
        record_call(log, target="ch_5")
    edit(11, b"ch_5", b"ch_9")

    for _ in range(2):
        assert until_break(indexed, after_seq=10) == ([11, 12], 13)


def test_a_revocation_takes_back_what_was_indexed(tmp_path):
    forge = Forge()
    forge.add()
    forge.add()
    log = tenbri.Tenbri.open(forge.write(tmp_path / "audit"))
    assert len(log.query()) == 4
    forge.certify("s2")
    forge.revoke("s1", 4)
    forge.head = {"signer": "s2"}
    forge.write(tmp_path / "audit")

    for _ in range(2):
        assert until_break(log) == ([1, 2, 3], 4)


def test_the_wrong_pin_gets_nothing_from_a_good_index(indexed):
    stranger = tenbri.Tenbri.open("audit", key="sha256:" + "0" * 64)

    assert until_break(stranger) == ([], 1)


def test_a_new_stream_in_the_same_place_is_indexed_afresh(indexed, cli):
    cli("init", "audit", "--fresh")

    assert len(tenbri.Tenbri.open("audit", read_only=True).query()) == 2


def test_a_row_that_points_elsewhere_is_not_believed(indexed):
    with closing(sqlite3.connect(index_file())) as db, db:
        db.execute("UPDATE entries SET batch = 3 WHERE seq = 5")

    assert [call.target for call in indexed.calls()] == ["ch_0", "ch_1", "ch_2", "ch_3"]


@pytest.mark.parametrize("kept", [0, 100, 20_000])
def test_a_damaged_index_is_rebuilt(indexed, kept):
    content = index_file().read_bytes()
    index_file().write_bytes(content[:kept] + b"\xa5" * (len(content) - kept))

    assert len(indexed.calls(target="ch_*")) == 4


def test_queries_work_without_a_cache(indexed, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))

    assert len(indexed.calls()) == 4


def test_the_index_is_private(indexed):
    assert stat.S_IMODE(index_file().stat().st_mode) == 0o600


def test_readers_and_a_writer_at_once(log):
    def work(number):
        record_call(log, target=f"ch_{number}")
        return [call.status for call in log.calls(target=f"ch_{number}")]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(40))) == [["ok"]] * 40
