"""`--where` and `where=`, and the columns of context and recorded arguments."""

import csv
import io
import random
import tracemalloc
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

import tenbri
from tenbri._format.conditions import parse_condition
from tenbri._stream import view_of
from tenbri._views.filters import Filters
from tenbri._views.reading import Reading
from tenbri._views.turns import by_conversation, turns
from tests.support.calls import record_call


def refund(log, context=None, model=None, status="ok", approver=None, **arguments):
    ours = {"context": context or {}, "arguments": arguments}
    ext = {"claude": {"model": model}, "tenbri": ours}
    return record_call(log, status=status, approver=approver, ext=ext)["seq"]


@pytest.mark.parametrize(
    ("text", "found", "verdict"),
    [
        ("n>500", "1000", True),
        ("n > 500", "500.00", False),
        ("n>500", "500.000000000000000000001", True),
        ("n<=-1.5", "-2e3", True),
        ("n==500", "500.0", True),
        ("n!=500", "5e2", False),
        ("n>500", "600 EUR", None),
        ("n>500", "NaN", None),
        ("n>500", "1e99999999999999999999", None),
        ("n>500", None, None),
        ("n=007", "7", False),
        ('n="500"', "500.0", False),
        ("n=T-*", "T-1", True),
        ("n='T-*'", "T-1", False),
        ("n=Ann Lee", "Ann Lee", True),
        ('n=""', "", True),
        ('n<"2027-02-01"', "2027-01-31", True),
    ],
)
def test_the_grammar(text, found, verdict):
    assert parse_condition(text).holds(found) is verdict


@pytest.mark.parametrize(
    "text",
    ["n", "n=", "=1", "n=>1", "n<>1", "n>1,000", "n>5 EUR", "a=x and b>1", 'a="x" or b="y"', 5],
)
def test_what_is_not_one_comparison_is_refused(text):
    with pytest.raises(tenbri.InvalidRequestError):
        parse_condition(text)


@pytest.mark.parametrize("text", ["rush = True", "n =! 5", "n =~ a", "to = \u201cEUR\u201d"])
def test_a_slip_that_would_match_nothing_is_refused(text):
    with pytest.raises(tenbri.InvalidRequestError, match="put it in quotes"):
        parse_condition(text)


@pytest.mark.parametrize("text", ["status=okay", "approver=alice", "refused_by!=bob*", "time>2026"])
def test_a_value_that_a_column_never_has_is_refused(log, text):
    with pytest.raises(tenbri.InvalidRequestError, match=r"^where: "):
        log.calls(where=text)


def test_any_space_will_do():
    assert parse_condition("n\xa0>\t5").holds("6")


@pytest.mark.parametrize("selective", [0, 20_000])
def test_where_agrees_with_a_plain_search(log, monkeypatch, selective):
    monkeypatch.setattr("tenbri._views.search._SELECTIVE", selective)
    rng, made = random.Random(2), {}
    for _ in range(40):
        amount = rng.choice(["5", "500", "500.00", "500.000000000000000001", "1e3"])
        ticket, model = rng.choice(["T-1", "T-2", "U\0-1"]), rng.choice(["opus", "haiku"])
        status = rng.choice(["ok", "open"])
        seq = refund(log, {"ticket": ticket}, model, status, amount_eur=amount)
        made[seq] = Decimal(amount), ticket, model, status
    record_call(log, "Read")
    tests = {
        "amount_eur>500": lambda call: call[0] > 500,
        "arguments.amount_eur <= 500": lambda call: call[0] <= 500,
        "amount_eur=500": lambda call: call[0] == 500,
        "amount_eur!=500": lambda call: call[0] != 500,
        "ticket=T-1": lambda call: call[1] == "T-1",
        "ticket=*-1": lambda call: call[1] != "T-2",
        "model=opus": lambda call: call[2] == "opus",
        "action=issue_*": lambda call: True,
        "status=open": lambda call: call[3] == "open",
    }

    for where in [[one] for one in tests] + [rng.sample(list(tests), 2) for _ in range(15)]:
        expected = [seq for seq, call in made.items() if all(tests[w](call) for w in where)]
        calls = log.calls(where=where)
        assert [call.seq for call in calls] == expected, where
        assert [call.seq for call in log.calls(where=where, limit=2)] == expected[:2]
        assert [m.entry for m in log.query(where=where)] == [e for c in calls for e in c.entries]


def test_a_name_that_no_call_has_is_an_error(log, cli):
    refund(log, amount_eur="5")

    with pytest.raises(tenbri.InvalidRequestError, match="did you mean amount_eur"):
        log.calls(where="amount_ur>1")
    for command in (["calls"], ["query"], ["export"], ["report", "--out", "r.html"]):
        done = cli(*command, "audit", "--where", "tikket=1")
        assert (done.code, done.out) == (2, "") and "no call has tikket" in done.err
    assert not Path("r.html").exists()


def test_in_a_fleet_one_stream_is_enough_to_have_the_name(cli):
    for name, arguments in (("a", {"amount_eur": "9"}), ("b", {"sku": "x"})):
        with tenbri.Tenbri.open(f"fleet/{name}", create=True) as log:
            refund(log, **arguments)

    done = cli("export", "fleet", "--format", "csv", "--where", "amount_eur>1")

    (row,) = csv.DictReader(io.StringIO(done.out))
    assert (done.code, row["amount_eur"], row["sku"]) == (0, "9", "")


def test_a_value_that_is_no_number_is_not_left_out_silently(log, cli):
    refund(log, amount_eur="900 EUR")

    done = cli("calls", "audit", "--where", "amount_eur>500")

    assert done.rows == [] and "some values of amount_eur are not numbers" in done.err


def test_an_argument_overrules_neither_context_nor_a_column(log):
    refund(log, {"user": "person:u1"}, user="person:admin", reason="damaged")

    (call,) = log.calls(where=["user=person:u1", "arguments.reason=damaged"])

    assert call.row()["reason"] is None
    assert call.named_values() == {
        "user": "person:u1",
        "arguments.user": "person:admin",
        "arguments.reason": "damaged",
    }
    assert log.calls(where="user=person:admin") == []


def test_every_output_has_the_columns(log, cli):
    duckdb = pytest.importorskip("duckdb")
    ours = {"context": {"ticket": "=T"}, "arguments": {"amount_eur": "-0.10"}}
    ext = {"claude": {"model": "opus"}, "tenbri": ours | {"token": "web", "keys_in_reach": True}}
    intent = record_call(log, status="open", ext=ext)
    log.outcome(intent, "refused", ext={"tenbri": {"refused_by": "person:bob", "reason": "no"}})
    record_call(log)
    chosen = [f"--where={each}" for each in ("refused_by=person:bob", "keys_in_reach=true")]
    expected = {"ticket": "=T", "amount_eur": "-0.10", "model": "opus", "token": "web"}
    expected |= {"refused_by": "person:bob", "reason": "no", "keys_in_reach": True}

    def columns(row):
        return {name: row[name] for name in expected}

    assert [*map(columns, cli("calls", "audit", *chosen).rows)] == [expected]
    assert [*map(columns, cli("export", "audit", "--where", "token=web").rows)] == [expected]
    as_csv = csv.DictReader(io.StringIO(cli("export", "audit", "--format", "csv", *chosen).out))
    assert [*map(columns, as_csv)] == [expected | {"ticket": "'=T", "keys_in_reach": "true"}]
    cli("export", "audit", "--out", "calls.parquet", *chosen)
    stored = duckdb.sql(f"SELECT {', '.join(expected)} FROM 'calls.parquet'").fetchall()
    assert stored == [tuple(expected.values())]
    table = cli("calls", "audit", "--format", "table").out
    assert all(word in table for word in ("AMOUNT_EUR", "-0.10", "REFUSED_BY", "opus", "web"))


def test_a_decision_is_a_call_and_a_turn_passes_on_its_own_context(log):
    ours = {"context": {"ticket": "T-1"}}
    ext = {"claude": {"model": "opus"}, "tenbri": ours}
    turn = log.append({"kind": "note", "action": "claude.turn", "ext": ext})
    intent = log.intent(principal="service:nightly", action="write_off", ext={"tenbri": ours})
    named = {"tenbri": {"intent": intent["id"]}}
    log.append({"kind": "approval", "principal": "person:al", "action": "write_off", "ext": named})
    log.outcome(intent, "unknown", ext={"tenbri": {"reason": "cancelled", "duration_ms": 7}})

    (call,) = log.calls(where="ticket=T-1")

    assert (call.approver, call.reason, call.duration) == ("person:al", "cancelled", 7)
    assert [match.seq for match in log.query(where="ticket=T-1")] == [3, 4, 5, 6]
    assert [match.entry for match in log.query(where="model=opus")] == [turn]


def test_an_approval_is_demanded_only_under_its_condition(log, cli):
    Path("tenbri.toml").write_text('[actions.issue_refund]\napproval = "amount_eur > 100"\n')
    refund(log, amount_eur="100.00")
    refund(log, amount_eur="100.01", approver="person:al")
    refund(log, amount_eur="900", status="refused")
    wanting = [refund(log, amount_eur="100.01"), refund(log, amount_eur="9e2 EUR"), refund(log)]

    done = cli("schema", "check", "audit", "--json")

    assert (done.code, [row["seq"] - 1 for row in done.rows]) == (1, wanting)
    endings = ['is "100.01")', "not a number)", "was not recorded)"]
    assert all(map(str.endswith, [row["message"] for row in done.rows], endings, strict=False))


def test_a_nul_hides_no_target_and_every_text_filter_takes_a_pattern(log):
    record_call(log)
    call = record_call(
        log,
        target="a\0payroll",
        approver="person:al",
        subject="cust:7",
        policy="p:r@1",
        use_id="u1",
    )

    for filters in (
        {"target": "*payroll*"},
        {"target": "a\0payroll"},
        {"approver": "person:*"},
        {"approver": "*"},
        {"principal": "agent:s*", "subject": "cust:*"},
        {"rule": "*:r"},
        {"input": "*@u1"},
    ):
        assert [found.seq for found in log.calls(**filters)] == [call["seq"]], filters
    for filters in ({"approver": "al*"}, {"target": "*" * 60_000}):
        with pytest.raises(tenbri.InvalidRequestError):
            log.calls(**filters)
    with pytest.raises(tenbri.NotFoundError):
        log.erase("cust:*", reason="t:1", by="person:al")


def test_sessions_groups_any_number_of_turns_without_holding_them(log, monkeypatch):
    def note(target, turn, **facts):
        ext = {"claude": {"turn": str(turn), "session": f"s{turn % 3}", **facts}}
        action = {"type": "claude.turn", "target": target}
        log.submit({"kind": "note", "principal": "agent:a", "action": action, "ext": ext})

    for turn in range(600):
        note("start", turn, tools=[f"tool-{turn}-{number}" for number in range(100)])
        if turn:  # the first never ends
            note("end", turn, status="ok")
    log.query(limit=1)  # builds the index
    monkeypatch.setattr("tenbri._views.turns._LAST_PAGE", 16)
    view = view_of(log)
    with closing(view):
        found = by_conversation(turns(Reading([view], Filters())))
        tracemalloc.start()
        try:
            listed = [(int(turn.turn), turn.status) for turn in found]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    order = sorted(range(600), key=lambda turn: turn % 3)
    assert listed == [(turn, "ok" if turn else "open") for turn in order]
    assert peak < 3_000_000  # the tools' names alone take 4 MB
