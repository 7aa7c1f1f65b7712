"""What the real CLI sent and got, from `tenbri.toml` to `show --reveal`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenbri

from .sessions import RESULT


@pytest.fixture
def recorded(played):
    return tenbri.Tenbri.open(played.stream, keys=played.keys, key=played.pin, read_only=True)


def test_a_captured_call_opens_and_confirms(played, recorded, cli):
    (call,) = recorded.calls(target="stripe:paid")

    rows = cli("show", played.stream, call.id, "--keys", played.keys, "--reveal").rows

    sent, got = (row["revealed"]["json"] for row in rows)
    assert (sent, got) == ({"charge": "paid", "amount_eur": 30}, RESULT)
    assert recorded.confirm(call.id, input=sent) and recorded.confirm(call.id, output=got)


def test_a_changed_input_is_captured_as_asked_and_as_run(recorded):
    calls = recorded.calls(target="stripe:lowered")

    amounts = [json.loads(recorded.reveal(call.id)[0].data)["amount_eur"] for call in calls]

    assert (amounts, [call.status for call in calls]) == ([30, 1], ["refused", "ok"])


def test_nothing_else_is_captured_and_nothing_is_in_the_clear(played, recorded, cli):
    assert {call.action for call in recorded.calls() if recorded.reveal(call.id)} == {
        "issue_refund"
    }
    stored = b"".join(path.read_bytes() for path in played.stream.rglob("*") if path.is_file())
    assert b"amount_eur" not in stored and b"re_77" not in stored
    without_keys = cli("show", played.stream, 3, "--reveal")
    assert "its key is not here" in without_keys.err and "amount_eur" not in without_keys.out


def test_the_peer_verifies_a_captured_session(played, peer):
    assert peer.verify(played.stream, played.pin)["ok"]


def test_the_example_plays_a_dispute_and_leaves_the_users_stream_alone():
    example = Path(__file__).parents[2] / "examples" / "dispute.py"
    env = {**os.environ, "TENBRI_STREAM": "theirs", "TENBRI_KEYS": "their-keys"}

    done = subprocess.run([sys.executable, example], capture_output=True, text=True, env=env)

    assert (done.returncode, done.stderr) == (0, "")
    for step in ("30 EUR is what", "300 EUR is not what", "fork at entry 5", "so does the receipt"):
        assert step in done.stdout
    assert os.listdir() == []
