"""A log shipper that follows `next cursor` ends up with what one whole export holds."""

import random
from contextlib import closing
from pathlib import Path

import pytest

from tenbri._views.cursor import Shipment
from tenbri._views.filters import Filters
from tests.support.calls import record_call


class Shipper:
    def __init__(self, cli, *options):
        self.cli, self.options, self.cursor, self.rows = cli, options, 0, {}

    def ship(self):
        done = self.cli("export", "audit", "--after", self.cursor, *self.options)
        self.cursor = int(done.err.removeprefix("next cursor: "))
        self.rows |= {row["seq"]: row for row in done.rows}
        return [(row["seq"], row["status"]) for row in done.rows]


def reconcile(log, intent):
    log.append({"kind": "reconcile", "status": "unknown", "intent": intent["id"]})


def test_an_open_call_comes_again_with_its_ending(log, cli):
    shipper = Shipper(cli)
    record_call(log)
    slow = record_call(log, status="open")
    assert (shipper.ship(), shipper.cursor) == ([(3, "ok"), (5, "open")], 4)

    log.outcome(slow, "error")

    assert (shipper.ship(), shipper.cursor) == ([(5, "error")], 6)
    assert (shipper.ship(), shipper.cursor) == ([], 6)


def test_an_outcome_that_follows_a_reconcile_is_shipped_from_behind_the_cursor(log, cli):
    shipper = Shipper(cli)
    lost = record_call(log, status="open")
    reconcile(log, lost)
    record_call(log)
    assert (shipper.ship(), shipper.cursor) == ([(3, "unknown"), (5, "ok")], 6)

    log.outcome(lost, "ok")

    assert shipper.ship() == [(3, "ok")]
    assert shipper.ship() == []


def test_the_cursor_does_not_pass_a_call_that_until_leaves_for_later(log, cli):
    record_call(log, ts="2020-01-01T00:00:00.000Z")
    record_call(log)
    shipper = Shipper(cli, "--until", "1h")

    assert (shipper.ship(), shipper.cursor) == ([(3, "ok")], 4)


def test_a_cursor_from_some_longer_stream_is_pointed_out(log, cli):
    assert "--after 99 is past the last sound entry, 2" in cli("export", "audit", "--after", 99).err


@pytest.mark.parametrize("limit", [(), ("--limit", 2)])
@pytest.mark.parametrize("filters", [(), ("--status", "ok"), ("--action", "Read")])
def test_no_order_of_calls_and_exports_loses_an_ending(log, cli, filters, limit):
    chance = random.Random(repr((filters, limit)))
    shipper = Shipper(cli, *filters, *limit)
    waiting, reconciled = [], []
    for step in chance.choices(["begin", "begin", "end", "reconcile", "late", "ship"], k=120):
        source = reconciled if step == "late" else waiting
        if step == "begin":
            waiting.append(record_call(log, chance.choice(["Read", "Bash"]), status="open"))
        elif step == "ship":
            shipper.ship()
        elif source and step == "reconcile":
            reconciled.append(source.pop(0))
            reconcile(log, reconciled[-1])
        elif source:
            log.outcome(source.pop(chance.randrange(len(source))), chance.choice(["ok", "error"]))
    for intent in waiting:
        log.outcome(intent, "ok")

    while shipper.ship():
        pass

    assert shipper.rows == {row["seq"]: row for row in cli("calls", "audit", *filters).rows}
    assert len(shipper.rows) > 5


def test_the_cursor_does_not_pass_a_break_that_is_met_while_reading(log):
    for number in range(3):
        record_call(log, target=f"ch_{number}")
    log.close()
    batch = max(Path("audit/batches").iterdir())

    with closing(log._handle.view(None)) as view:
        batch.write_bytes(batch.read_bytes().replace(b"ch_1", b"ch_9"))
        shipment = Shipment(view, Filters())

        assert ([call.seq for call in shipment], shipment.cursor) == ([3], 4)
