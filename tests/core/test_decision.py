"""Actions that are not tools."""

import asyncio
import inspect
import json
import os
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import anyio
import pytest

import tenbri
from tenbri import InvalidRequestError, Refused, decision

TOML = """
[actions.refund]
target = "stripe:{order.charge}"
subject = "customer:{order.customer}"
policy = "policy:refund@14"
record = ["amount", "order.charge"]
capture = ["input", "output"]
"""


@dataclass
class Order:
    charge: str = "ch_1"
    customer: int = 7


@pytest.fixture
def log():
    Path("tenbri.toml").write_text(TOML)
    return tenbri.init("audit", agent="service:nightly", approver="person:never")


def endings(log):
    return [(call.status, call.reason) for call in log.calls()]


def test_a_function_is_described_by_the_file_and_its_arguments(log, peer):
    class Job:
        @decision("refund")
        def refund(self, order, amount, db, on=date(2027, 1, 2), **more):
            assert endings(log) == [("open", None)]
            return {"id": 2**60}

    with tenbri.context(ticket="T-1"):
        assert Job().refund(Order(), Decimal("19.90"), object(), why="lost") == {"id": 2**60}

    (call,) = log.calls(where="amount>19.8")
    intent, outcome = call.entries
    assert (call.agent, call.target) == ("service:nightly", "stripe:ch_1")
    assert (call.rule, call.status, call.approver) == ("policy:refund@14", "ok", None)
    assert intent["subject"] == "customer:7"
    arguments = {"amount": "19.90", "order.charge": "ch_1"}
    assert intent["ext"] == {"tenbri": {"arguments": arguments, "context": {"ticket": "T-1"}}}
    order = {"charge": "ch_1", "customer": 7}
    sent = {"order": order, "amount": "19.90", "db": "<object>", "on": "2027-01-02", "why": "lost"}
    assert [json.loads(body.data) for body in log.reveal(call.seq)] == [sent, {"id": str(2**60)}]
    assert log.confirm(call.seq, input=sent) and list(outcome["ext"]) == ["tenbri"]
    log.close()
    assert peer.verify(log.url, log.fingerprint)["ok"]


def wrap(kind, body):
    """Return a function that runs `body` in a decision of this kind."""

    async def coroutine():
        return body()

    def generator():
        yield
        body()

    async def async_generator():
        yield
        body()

    def block():
        with tenbri.default().decision("a"):
            body()

    async def async_block():
        async with tenbri.AsyncTenbri(tenbri.default()).decision("a"):
            body()

    async def iterate():
        async for _ in decision("a")(async_generator)():
            pass

    return {
        "function": decision("a")(body),
        "coroutine": lambda: anyio.run(decision("a")(coroutine), backend="trio"),
        "generator": lambda: list(decision("a")(generator)()),
        "async generator": lambda: asyncio.run(iterate()),
        "block": block,
        "async block": lambda: asyncio.run(async_block()),
    }[kind]


KINDS = ["function", "coroutine", "generator", "async generator", "block", "async block"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_each_ending(log, kind):
    wrap(kind, lambda: None)()
    for error in (ValueError("secret"), Refused("secret", by="person:bob"), KeyboardInterrupt()):

        def body(error=error):
            raise error

        with pytest.raises(type(error)):
            wrap(kind, body)()

    assert endings(log) == [
        ("ok", None),
        ("error", None),
        ("refused", "code"),
        ("unknown", "interrupted"),
    ]
    assert [call.refused_by for call in log.calls()] == [None, None, "person:bob", None]
    assert "secret" not in str(log.query())


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_runs_without_an_intent(log, kind, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    ran = []
    with monkeypatch.context() as patch, pytest.raises(tenbri.StoreUnavailableError):
        patch.setattr(os, "fsync", fail)
        patch.setattr(os, "fdatasync", fail)
        wrap(kind, lambda: ran.append(1))()

    assert ran == []


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_cancelled_task_is_unknown_unless_it_had_not_begun(log, backend):
    async def main():
        async def cancel(*_):
            scope.cancel()
            await anyio.sleep_forever()

        with anyio.CancelScope() as scope:
            await decision("a")(cancel)()
        with anyio.CancelScope() as scope:
            await decision("a", approver=cancel)(cancel)()

    anyio.run(main, backend=backend)

    assert endings(log) == [("unknown", "interrupted"), ("refused", "interrupted")]


def test_generators_keep_their_protocol(log):
    @decision("a")
    def echo():
        return (yield (yield "first"))

    @decision("a")
    async def catching():
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"

    async def drive():
        running = catching()
        said = [await anext(running), await running.asend(2), await running.athrow(KeyError())]
        await running.aclose()
        return said

    running = echo()
    assert log.calls() == [] and inspect.isgeneratorfunction(echo)
    assert (next(running), running.send(2)) == ("first", 2)
    with pytest.raises(StopIteration, match="3"):
        running.send(3)
    assert asyncio.run(drive()) == ["first", 2, "caught"]
    assert endings(log) == [("ok", None), ("unknown", "interrupted")]


def test_an_approval_takes_one_line(log):
    def ask(amount):
        if amount > 100:
            raise Refused(by="person:bob")
        return "person:bob" if amount > 10 else None

    decision("a", approver="person:{by}")(lambda by: None)("maria")
    pay = decision("a", approver=ask)(lambda amount: amount)
    assert (pay(5), pay(50)) == (5, 50)
    with pytest.raises(Refused):
        pay(500)
    with log.decision("refund", arguments={"order": Order(), "amount": 1.1}) as run:
        run.approve("person:ann")
        assert log.calls()[-1].approver == "person:ann"

    async def later():
        async with log.decision("a") as inner:
            await inner.approve_async("person:eve")
            inner.approve("person:eve")

    asyncio.run(later())

    assert [(call.approver, call.refused_by) for call in log.calls()] == [
        ("person:maria", None),
        (None, None),
        ("person:bob", None),
        (None, "person:bob"),
        ("person:ann", None),
        ("person:eve", None),
    ]
    intent, approval, outcome = log.calls(where="amount=1.1")[0].entries
    assert (run.intent, run.outcome) == (intent, outcome)
    assert outcome["approval"]["entry"] == tenbri.entry_hash(approval)
    with pytest.raises(tenbri.UnrecordedError, match="closed the record"):
        run.approve("person:late")


PROGRAM = """
log = tenbri.init(place, keys="keys", agent="agent:a")

@tenbri.decision("pay", "stripe:{charge}", policy="policy:p@1", subject=lambda charge, n=0: "c:1",
                 inputs=[("doc", "v1", "text"), {"ref": "b", "version": "2", "content": b"x"}],
                 principal="service:job", fail_open=False)
def pay(charge, n=3):
    raise tenbri.Refused("no")

try:
    pay("ch_1")
except tenbri.Refused:
    pass
with log.decision("fix", "a{b}", principal="person:p"):
    pass
names = "action phase status principal rule subject".split()
entries = [match.entry for match in log.query() if match.entry["kind"] == "decision"]
result = [[entry.get(name) for name in names] for entry in entries]
digests = [log.digest(content, subject="c:1") for content in ("text", b"x")]
assert [item["digest"] for item in entries[0]["inputs"][-2:]] == digests
log.close()
"""


def test_a_program_for_the_peer_writes_the_same_here(peer, tmp_path):
    program = PROGRAM.replace('"keys"', repr(str(tmp_path / "keys")))
    names = {"tenbri": tenbri, "place": "ours"}
    exec(program, names)

    assert names["result"] == peer.run(program, place=tmp_path / "theirs")


def test_a_missing_argument_blocks_or_when_failing_open_is_counted(log):
    ran = []
    with pytest.raises(InvalidRequestError, match=r"no argument 'order\.customer'"):
        decision("refund")(ran.append)(1)
    decision("refund", fail_open=True)(ran.append)(2)
    decision("refund", "mine", subject="customer:1")(ran.append)(3)

    assert ran == [2, 3] and endings(log) == [("refused", "blocked"), ("ok", None)]
    assert log.query(action="tenbri.unrecorded")[0].entry["action"]["target"] == "calls:1"


def test_record_reaches_any_attribute_and_a_failed_approval_is_no_refusal(log, monkeypatch):
    class Row:
        customer = 7
        charge = property(lambda self: "ch_9")

    def fail(*_, **__):
        raise tenbri.StoreRefusedError("full")

    arguments = {"order": Row(), "amount": {"eur": Decimal("1.50")}}
    with log.decision("refund", arguments=arguments) as run, monkeypatch.context() as patch:
        patch.setattr("tenbri._calls.gate.write_approval", fail)
        with pytest.raises(tenbri.StoreRefusedError):
            run.approve("person:ann")

    assert log.calls()[0].arguments == {"amount": '{"eur":"1.50"}', "order.charge": "ch_9"}
    assert endings(log) == [("unknown", "blocked")]


def test_awkward_arguments_are_left_as_they_are(log):
    cycle, deep, rows = [], [], iter([1, 2])
    cycle.append(cycle)
    for _ in range(200):
        deep = [deep]
    take = decision("a")(lambda value: None)

    take({"cycle": cycle, "rows": rows, (1, 2): {"b", "a"}})
    with pytest.raises(InvalidRequestError, match="nested more than 127"):
        take(deep)

    sent = {"cycle": ["<list>"], "rows": "<list_iterator>", "[1,2]": ["a", "b"]}
    assert log.confirm(log.calls()[0].seq, input={"value": sent}) and list(rows) == [1, 2]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: decision(print), "expected a name"),
        (lambda: decision("a", policy="p"), "ref@version"),
        (lambda: decision("a", "{x")(print), "unclosed"),
        (lambda: decision("a", inputs={"x": 1}), "arguments="),
        (lambda: decision("a", arguments={})(print), "is for a block"),
        (lambda: decision("a")(lambda: asyncio.sleep(0))(), "directly on the async def"),
    ],
)
def test_a_mistake_is_named(log, use, message):
    with pytest.raises(InvalidRequestError, match=message):
        use()


def test_a_refusal_is_of_its_own_decision_and_not_of_those_around_it(log):
    no = Refused(by="person:bob")

    @decision("pay")
    def pay(amount):
        if amount > 100:
            raise no

    with pytest.raises(Refused), decision("payroll"):
        pay(1), pay(900)
    with pytest.raises(Refused):
        pay(901)

    assert [(call.action, call.status, call.refused_by) for call in log.calls()] == [
        ("payroll", "error", None),
        ("pay", "ok", None),
        *[("pay", "refused", "person:bob")] * 2,
    ]


def test_an_item_of_a_list_is_recorded_and_infinity_is_not_null():
    Path("tenbri.toml").write_text('[actions.pay]\nrecord = ["all", "lines.1.eur", "lines.2.eur"]')
    log = tenbri.init("audit", agent="service:nightly")
    arguments = {"all": float("inf"), "lines": [{"eur": 1}, {"eur": 2}]}

    with decision("pay", arguments=arguments) as run:
        pass

    assert run.intent["ext"]["tenbri"]["arguments"] == {"all": "Infinity", "lines.1.eur": "2"}
    assert not log.confirm(run.intent["seq"], input={**arguments, "all": None})


def test_an_annotation_may_name_a_class_that_is_defined_later(log):
    class Account:
        @decision("merge", "account:{other.id}")
        def merge(self, other: Account) -> Account:
            return other

    Account().merge({"id": 7})

    assert [(call.target, call.status) for call in log.calls()] == [("account:7", "ok")]
