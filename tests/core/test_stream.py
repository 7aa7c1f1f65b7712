"""`Tenbri` and `AsyncTenbri`."""

import math
import os
import subprocess
import sys
import time
from contextlib import closing

import anyio
import pytest

import tenbri
from tenbri import AsyncTenbri, Tenbri
from tenbri._log.write.drafts import new_write, parse_draft
from tenbri._stream import handle_of

REFUND = {"principal": "agent:support", "action": {"type": "refund", "target": "stripe:ch_1"}}


def test_writes_return_the_stored_entry(log, tmp_path):
    intent = log.intent(**REFUND)
    outcome = log.outcome(intent, "ok")

    stored = b"".join(path.read_bytes() for path in sorted(tmp_path.glob("audit/batches/*")))
    assert stored.splitlines()[2:] == [tenbri.canonical_json(e) for e in (intent, outcome)]
    assert intent["principal"] == {"kind": "agent", "id": "support"}
    assert (intent["seq"], intent["source"], intent["durability"]) == (3, "sdk", "local")
    assert (outcome["intent"], outcome["prev"]) == (intent["id"], tenbri.entry_hash(intent))


def test_an_outcome_by_id_takes_after_its_intent(log):
    intent = log.intent(**REFUND, subject="customer:1")

    outcome = log.outcome(intent["id"], "error")

    for member in ("principal", "action", "subject"):
        assert outcome[member] == intent[member]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({**REFUND, "colour": "red"}, "unknown_field"),
        ({**REFUND, "ext": {"amount": 1.5}}, "not_integer"),
        ({**REFUND, "ext": {"amount": 2**60}}, "integer_range"),
        ({**REFUND, "ext": {"when": object()}}, "parse"),
        ({**REFUND, "principal": "persn:alice"}, "invalid_request"),
        ({**REFUND, "seq": 9}, "invalid_field"),
        ({**REFUND, "action": "tenbri.erase"}, "invalid_field"),
        ({"principal": "agent:support"}, "invalid_field"),
    ],
)
def test_a_bad_draft_is_refused_and_the_stream_goes_on(log, fields, reason):
    with pytest.raises(tenbri.TenbriError) as refused:
        log.intent(**fields)

    assert refused.value.reason == reason
    assert log.intent(**REFUND)["seq"] == 3


def test_an_intent_takes_one_outcome(log):
    intent = log.intent(**REFUND)
    log.outcome(intent, "ok")

    with pytest.raises(tenbri.InvalidEntryError) as refused:
        log.outcome(intent, "error")

    assert refused.value.reason == "bad_intent"


def test_reading_sees_what_was_only_submitted(log):
    pending = [log.submit({"kind": "note", "ext": {"n": n}}) for n in range(300)]

    assert [match.entry["id"] for match in log.query(after_seq=2)] == [p.id for p in pending]
    assert log.verify().entries == 302


def test_without_its_keys_a_stream_is_read_only(log, tmp_path):
    log.intent(**REFUND)
    log.flush()

    with Tenbri.open("audit", keys=tmp_path / "elsewhere", key=log.fingerprint) as reader:
        assert not reader.writable
        assert [match.verification for match in reader.query()] == ["verified"] * 3
        assert reader.verify().pinned_key == log.fingerprint
        with pytest.raises(
            tenbri.NoSessionKeyError, match=f"read-only: no stream key for {log.id}"
        ):
            reader.intent(**REFUND)
    assert not (tmp_path / "elsewhere").exists()


def test_another_pin_is_not_trusted(log):
    report = log.verify("sha256:" + "0" * 64)

    assert not report.ok
    assert (report.broken.seq, report.broken.code) == (1, "untrusted_root")


def test_opening_nothing_creates_nothing(tmp_path):
    with pytest.raises(tenbri.NotFoundError, match="no stream at"):
        Tenbri.open("audit")

    assert list(tmp_path.iterdir()) == []


def test_a_closed_stream_can_be_read_but_not_written(log):
    log.intent(**REFUND)
    log.close()
    log.close()

    assert len(log.query()) == 3
    with pytest.raises(tenbri.StoreUnavailableError, match="closed"):
        log.intent(**REFUND)


def test_a_digest_depends_on_the_value_and_the_subject(log):
    plain = log.digest({"b": 1, "a": "é"})

    assert plain == log.digest('{"a":"é","b":1}') == log.digest('{"a":"é","b":1}'.encode())
    assert plain != log.digest({"b": 2, "a": "é"})
    assert not log.has_key("customer:1")
    assert plain != log.digest({"b": 1, "a": "é"}, subject="customer:1")
    assert log.has_key("customer:1")


def test_a_close_callback_can_still_write(log):
    log.on_close(lambda: log.submit({"kind": "note", "action": "last"}))
    log.on_close(lambda: log.submit({"kind": "note", "action": "withdrawn"}))()

    log.close()

    assert [match.entry["action"]["type"] for match in log.query(after_seq=2)] == ["last"]


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_many_tasks_share_an_async_stream(backend):
    async def call(log):
        await log.outcome(await log.intent(**REFUND), "ok", body=b"done")

    async def main():
        async with await AsyncTenbri.open("audit", create=True) as log:
            async with anyio.create_task_group() as tasks:
                for _ in range(20):
                    tasks.start_soon(call, log)
            await log.flush()
            return await log.calls(), await log.query(), await log.verify(log.fingerprint)

    calls, matches, report = anyio.run(main, backend=backend)

    assert [call.status for call in calls] == ["ok"] * 20
    assert (len(matches), report.ok, report.entries) == (42, True, 42)


def test_the_async_stream_has_every_method():
    public = {name for name in dir(Tenbri) if name[0] != "_" and not name.startswith("iter_")}

    assert public <= set(dir(AsyncTenbri))


def test_importing_and_the_command_load_nothing_heavy(log):
    program = (
        "import sys, threading, tenbri; assert threading.active_count() == 1\n"
        "from tenbri._cli.main import main\n"
        "main(['calls', 'audit'], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    heavy = {"claude_agent_sdk", "boto3", "rich", "jinja2", "pyarrow", "asyncio"}
    assert done.returncode == 0, done.stderr
    assert heavy.isdisjoint(done.stdout.split())


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_busy_loop_does_not_starve_the_writer(backend):
    async def compute():
        while True:
            sum(range(30_000))
            await anyio.sleep(0)

    async def main():
        async with await AsyncTenbri.open("audit", create=True) as log:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(compute)
                seqs = [(await log.intent(**REFUND))["seq"] for _ in range(30)]
                tasks.cancel_scope.cancel()
            return seqs

    assert anyio.run(main, backend=backend) == list(range(3, 33))


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_wait_that_times_out_does_not_undo_the_write(log, backend):
    with closing(tenbri.DiskStore("audit").lock(math.inf)):
        pending = log.submit({"kind": "note"})
        with pytest.raises(tenbri.DeadlineExceededError, match="not durable within 50 ms"):
            anyio.run(pending.wait, 0.05, backend=backend)

    assert anyio.run(pending.wait, 30, backend=backend)["seq"] == 3


@pytest.mark.parametrize("name", ["audit ", "au\rdit", "au\0dit", "au\udcffdit"])
def test_a_path_that_no_pin_could_name_is_refused(name):
    with pytest.raises(tenbri.InvalidRequestError, match="is not a stream's location"):
        tenbri.init(name)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_ids_differ_in_one_instant_and_across_a_fork(monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1_469_918_176_385_000_000)
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os._exit(os.write(writing, tenbri.new_id().encode()))
    ids = [tenbri.new_id(), tenbri.new_id(), os.read(reading, 26).decode()]
    os.waitpid(child, 0)

    assert len(set(ids)) == 3
    assert {each[:10] for each in ids} == {"01ARYZ6S41"}


@pytest.mark.parametrize("company", ["a write", "flush", "close"])
def test_a_write_that_can_wait_goes_with_the_next_work(company):
    note = {"kind": "note", "principal": "agent:a", "action": "b"}
    with tenbri.Tenbri.open("audit", create=True) as log:
        write = new_write(parse_draft(note, "local"), 60)
        write.waits_until = math.inf
        handle_of(log).writer.submit(write)
        with pytest.raises(tenbri.DeadlineExceededError):
            write.pending.result(0.05)

        {"a write": lambda: log.append(note), "flush": log.flush, "close": log.close}[company]()

        assert write.pending.result(0)["seq"] == 3
