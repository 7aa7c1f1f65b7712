import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

import tenbri

from ..support.calls import record_call
from .streams import audit, enlist, watch, write
from .test_dishonest_operator import commit_theft, rewrite_and_go_on


@pytest.fixture(autouse=True)
def _no_wait_before_deleting(monkeypatch):
    monkeypatch.setattr("tenbri._log.read.pruned.GRACE_SECONDS", 0)


def prune():
    time.sleep(0.002)  # an entry's time is in milliseconds
    with tenbri.Tenbri.open("audit") as log:
        return log.prune(datetime.now(UTC), by="person:carol")


def test_the_watcher_alerts_on_each_pruning_and_its_state_still_holds():
    pin = write("old")
    with tenbri.Tenbri.open("audit") as log:
        slow = record_call(log, target="slow", status="open")
        watch(pin)
        for _ in range(2):
            record_call(log)
            assert len(watch(pin).calls) == 1
            pruning = prune()

            done = watch(pin, "--reread", "0.001s")

            assert [(row["alert"], row["message"]) for row in done.rows] == [
                ("pruned", str(pruning))
            ]
        log.outcome(slow, "ok")
    assert [row["call"]["target"] for row in watch(pin).rows] == ["slow"]


def test_it_says_so_if_entries_were_pruned_before_it_read_them():
    pin = write()
    with tenbri.Tenbri.open("audit") as log:
        slow = record_call(log, target="slow", status="open")
        watch(pin)
        log.outcome(slow, "ok")
    write("unseen")
    prune()
    write("after")

    done = watch(pin)

    assert [row["call"]["target"] for row in done.calls] == ["after"]
    assert ["had not yet read entries 4 to 6" in row["message"] for row in done.alerts] == [True]
    (state,) = Path("state").glob("stream-*")
    assert json.loads(state.read_text())["calls"]["open"] == {}
    assert watch(pin, "--reread", "0.001s").code == 0


def test_a_pruning_does_not_hide_a_rewrite_from_the_watcher():
    pin = write()
    commit_theft()
    watch(pin)

    rewrite_and_go_on()
    prune()

    assert audit(pin).code == 0
    assert watch(pin).kinds == ["fork"]


def test_a_witness_that_was_away_is_caught_up_across_a_pruning(new_witness):
    witness = new_witness()
    pin = enlist(witness)
    write("a")
    witness.is_down = True
    write("b", "c")
    prune()
    witness.is_down = False
    assert "entries 1 to 5 were witnessed" in audit(pin, witness.asked).out

    write("d")

    assert "entries 1 to 12 were witnessed" in audit(pin, witness.asked).out
