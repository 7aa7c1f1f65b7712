"""Commands on several streams."""

import shutil
from pathlib import Path

import pytest

import tenbri
from tests.support.calls import record_call


@pytest.fixture
def pins(monkeypatch):
    """Two replicas whose calls alternate in time, as seen from a machine without their keys."""
    pins = {}
    for name, minutes in (("eu/a", (1, 3)), ("us b", (2, 4))):
        with tenbri.Tenbri.open(f"fleet/{name}", keys="keys", create=True) as log:
            for minute in minutes:
                record_call(log, target=f"ch_{minute}", ts=f"2020-01-01T00:0{minute}:00.000Z")
            pins[f"fleet/{name}"] = log.fingerprint
    return pins


def key_flags(pins):
    return [word for pin in pins for word in ("--key", pin)]


@pytest.mark.parametrize("where", [["fleet"], ["fleet/us b", "fleet/eu/a"], ["fleet", "fleet/eu"]])
def test_rows_merge_by_time(pins, cli, where):
    done = cli("calls", *where, *key_flags(pins.values()))

    assert [row["target"] for row in done.rows] == ["ch_1", "ch_2", "ch_3", "ch_4"]
    assert {row["verification"] for row in done.rows} == {"verified"}
    assert done.code == 0


def test_a_limit_is_for_the_whole_fleet_and_a_cursor_for_one_stream(pins, cli):
    assert len(cli("query", "fleet", "--action", "issue_refund", "--limit", 3).rows) == 3
    assert cli("calls", "fleet", "--limit", 0).rows == []
    assert cli("calls", "fleet", "--after", 3).code == 2


@pytest.mark.parametrize("placed", [True, False])
def test_a_file_of_pins_as_people_save_it(pins, cli, placed):
    lines = [f"  {where * placed}\t {pin} " for where, pin in pins.items()]
    Path("pins").write_text("\n".join(["# replicas", "", *lines]), "utf-8-sig", newline="\r\n")

    done = cli("verify", "fleet", "--pins", "pins")

    assert (done.code, done.out.count("verified 6 entries")) == (0, 2)
    assert cli("verify", "fleet/eu/a", "--pins", "pins").code == 0


def test_a_bad_line_of_pins_is_named(pins, cli):
    Path("pins").write_text("\nsha256:12\n")

    done = cli("verify", "fleet", "--pins", "pins")

    assert (done.code, "pins, line 2" in done.err) == (2, True)


def test_a_stream_with_none_of_the_pins_is_untrusted(pins, cli):
    done = cli("calls", "fleet", "--key", pins["fleet/eu/a"])

    assert [row["target"] for row in done.rows] == ["ch_1", "ch_3"]
    assert (done.code, "untrusted_root" in done.err) == (1, True)


def test_streams_that_changed_places_are_caught_by_placed_pins(pins, cli):
    Path("pins").write_text(
        "".join(f"{w} {p}\n" for w, p in zip(pins, reversed(pins.values()), strict=True))
    )

    assert cli("verify", "fleet", "--pins", "pins").out.count("untrusted_root") == 2


def test_a_deleted_replica_is_missed(pins, cli):
    shutil.rmtree("fleet/us b")

    assert cli("verify", "fleet").code == 3
    for knowing in (key_flags(pins.values()), ["--pins", "keys/pins"], ["--keys", "keys"]):
        assert cli("verify", "fleet", *knowing).code == 1


def test_one_broken_stream_does_not_hide_the_others(pins, cli):
    Path("fleet/eu/a/batches/000000000001.jsonl").write_text("{}\n")

    done = cli("calls", "fleet")

    assert (done.code, [row["target"] for row in done.rows]) == (1, ["ch_2", "ch_4"])
    assert "eu/a is broken at entry 1" in done.err


@pytest.mark.parametrize("folder", ["link", "fleet"])
@pytest.mark.parametrize("listed", ["link", "fleet", "{uri}/fleet"])
def test_a_deleted_stream_is_missed_however_its_folder_is_spelt(pins, cli, folder, listed):
    Path("link").symlink_to("fleet")
    listed = listed.format(uri=Path.cwd().as_uri())
    Path("pins").write_text("".join(f"{w.replace('fleet', listed)} {p}\n" for w, p in pins.items()))
    assert cli("verify", folder, "--pins", "pins").code == 0

    shutil.rmtree("fleet/us b")

    for knowing in (["--pins", "pins"], ["--keys", "keys"]):
        done = cli("verify", folder, *knowing)
        assert (done.code, "us b" in done.out + done.err) == (1, True)


def test_a_link_to_another_stream_does_not_stand_in_for_a_deleted_one(pins, cli):
    shutil.rmtree("fleet/us b")
    Path("fleet/us b").symlink_to("eu/a")

    for where in ("fleet", "fleet/us b"):
        assert cli("verify", where, "--pins", "keys/pins").code == 1


def test_a_copy_in_the_folder_is_pointed_out(pins, cli):
    assert cli("calls", "fleet").err == ""
    shutil.copytree("fleet/eu/a", "fleet/backup")

    assert "copies of one stream" in cli("calls", "fleet").err
