"""`init`, `verify`, `query`, `calls`, `show` and `tail` on one stream."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.calls import record_call
from tests.support.command import TENBRI, spawn


@pytest.fixture
def refunds(log):
    record_call(log, target="stripe:ch_1", policy="policy:refund@14", approver="person:alice")
    record_call(
        log, target="stripe:ch_2", policy="policy:refund@13", status="refused", reason="rule"
    )
    log.close()
    return log


@pytest.fixture
def altered(refunds):
    batch = Path("audit/batches/000000000003.jsonl")
    batch.write_bytes(batch.read_bytes().replace(b"ch_2", b"ch_9", 1))
    return refunds


def test_init_prints_the_pin_and_can_be_repeated(cli):
    first, again = cli("init", "audit"), cli("init", "audit")

    pin = first.out.split("pin this: ")[1].strip()
    assert first.out.startswith("created stream tnb1:")
    assert again.out.startswith("found stream") and pin in again.out
    assert cli("verify", "audit", "--key", pin).code == 0


def test_verify_with_the_pin(refunds, cli):
    done = cli("verify", "audit", "--key", refunds.fingerprint)

    assert done.code == 0
    assert done.out == f"verified 7 entries, stream {refunds.id}, pinned to {refunds.fingerprint}\n"


def test_verify_without_a_pin(refunds, cli):
    done = cli("verify", "audit")

    assert done.code == 3
    assert done.out.startswith("consistent 7 entries")
    assert "NOT pinned: this only shows the stream agrees with its own genesis key" in done.out


@pytest.mark.parametrize("flags", [[], ["--quick"]])
def test_verify_names_the_break(altered, cli, flags):
    done = cli("verify", "audit", "--key", altered.fingerprint, *flags)
    (report,) = cli("verify", "audit", "--json", *flags).rows

    assert (done.code, done.out[:33]) == (1, "BROKEN at entry 6: bad_signature:")
    assert (report["ok"], report["entries"], report["broken"]["seq"]) == (False, 5, 6)


def test_the_stream_may_come_from_the_variable_or_the_file(refunds, cli, monkeypatch):
    Path("tenbri.toml").write_text('stream = "audit"')
    assert len(cli("calls").rows) == 2

    Path("tenbri.toml").write_text('stream = "elsewhere"')
    monkeypatch.setenv("TENBRI_STREAM", "audit")
    assert len(cli("show", 3).rows) == 3


def test_query_in_a_pipe(refunds, cli):
    (row,) = cli("query", "audit", "--input", "policy:refund@13", "--key", refunds.fingerprint).rows

    assert list(row) == ["verification", "seq", "hash", "entry"]
    assert (row["verification"], row["seq"]) == ("verified", 6)
    assert row["hash"] == cli("query", "audit", "--after", 6).rows[0]["entry"]["prev"]


def test_calls_in_a_pipe(refunds, cli):
    rows = cli("calls", "audit").rows

    assert [(row["target"], row["approver"], row["status"], row["reason"]) for row in rows] == [
        ("stripe:ch_1", "person:alice", "ok", None),
        ("stripe:ch_2", None, "refused", "rule"),
    ]


def test_show_finds_the_call_from_any_of_its_entries(refunds, cli):
    outcome = refunds.query(status="ok")[0].entry

    for name in (3, 4, outcome["id"], outcome["id"].lower()):
        assert [row["seq"] for row in cli("show", "audit", name).rows] == [3, 4, 5]
    told = cli("show", "audit", 4, "--format", "table").out
    assert told.startswith(
        "agent:support called issue_refund stripe:ch_1, approved by person:alice: ok"
    )
    assert [row["seq"] for row in cli("show", "audit", 1).rows] == [1]


def test_tail_prints_the_stored_lines(refunds, cli):
    stored = Path("audit/batches/000000000003.jsonl").read_text().splitlines(keepends=True)

    assert cli("tail", "audit", "-n", 2, "--no-follow").out == "".join(stored[-2:])


def test_tail_follows_until_interrupted(log):
    with subprocess.Popen(
        [*TENBRI, "tail", "audit", "-n", "1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as tail:
        try:
            assert json.loads(tail.stdout.readline())["seq"] == 2
            for seq in (3, 4, 5):
                log.append({"kind": "note"})
                assert json.loads(tail.stdout.readline())["seq"] == seq
                if seq == 4:
                    log.flush()
        finally:
            tail.send_signal(signal.SIGINT)
        assert (tail.wait(), tail.stderr.read()) == (130, b"")


@pytest.mark.parametrize(
    ("command", "seqs"),
    [
        (["query"], [1, 2, 3, 4, 5]),
        (["query", "--limit", 1], [1]),
        (["calls"], [3]),
        (["tail", "-n", 1], [5]),
        (["show", 3], [3, 4, 5]),
        (["show", 7], []),
    ],
)
def test_a_broken_stream_shows_what_precedes_the_break(altered, cli, command, seqs):
    done = cli(command[0], "audit", *command[1:])

    assert (done.code, [row["seq"] for row in done.rows]) == (1, seqs)
    assert "broken at entry 6: bad_signature" in done.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["verify"], "no stream: give STREAM"),
        (["show", "audit"], "[STREAM] SEQ|ID"),
        (["calls", "audit", "--pins", ""], "expected the name of a file"),
        (["calls", "audit", "--status", "ok", "--status", "error"], "--status can be given only"),
        (["verify", "nowhere"], "no stream at"),
        (["verify", "audit/HEAD"], "Not a directory"),
        (["verify", "audit", "--key", "sha256:ebe4"], "whole fingerprint"),
        (["verify", "audit", "--checkpoint", "absent"], "absent: No such file"),
        (["query", "audit", "--since", "soon"], "since: expected a date"),
        (["query", "audit", "--until", "2027-W05"], "until: expected a date"),
        (["query", "audit", "--since", "2027013114"], "since: expected a date"),
        (["query", "audit", "--since", "1801011200000"], "since: expected a date"),
        (["show", "audit", "99"], "no entry 99"),
        (["show", "audit", "latest"], "neither"),
        (["init", "."], "not empty"),
    ],
)
def test_a_mistake_gets_a_message(refunds, cli, command, message):
    done = cli(*command)

    assert done.code == 2
    assert message in done.err


@pytest.mark.parametrize("output", ["jsonl", "table"])
def test_a_closed_pipe_is_quiet(log, output):
    for _ in range(5000):
        log.submit({"kind": "note"})
    log.flush()

    with subprocess.Popen(
        [*TENBRI, "query", "audit", "--format", output],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as query:
        query.stdout.readline()
        query.stdout.close()
        assert (query.stderr.read(), query.wait()) == (b"", 141)


def test_a_closed_output_does_not_pass_for_a_broken_stream(log):
    command = ["sh", "-c", '"$@" >&-', "sh", *TENBRI, "verify", "audit"]

    done = subprocess.run(command, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (2, "tenbri: standard output is closed\n")


def test_help_cuts_no_summary_short(cli):
    listed = cli("--help").out.partition("Commands:")[2]

    assert "opens offline" in " ".join(listed.split())
    assert "..." not in listed


def test_reading_changes_nothing(log):
    record_call(log, status="open")
    before = {path: path.read_bytes() for path in Path("audit").rglob("*") if path.is_file()}

    codes = [spawn(command, "audit").code for command in ("verify", "calls")]

    assert codes == [3, 0]
    assert {path: path.read_bytes() for path in before} == before
