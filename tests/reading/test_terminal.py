"""What reaches a real terminal."""

import os
import pty
import re
import subprocess
import sys
import sysconfig
from contextlib import suppress

import pytest

from tests.support.calls import record_call
from tests.support.command import TENBRI

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e\u2066\r\n\x7f[red]:smile:é"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def on_terminal(command, columns=200):
    ours, theirs = pty.openpty()
    env = {
        **os.environ,
        "TERM": "xterm",
        "COLUMNS": str(columns),
        "NO_COLOR": "",
        "PYTHONUTF8": "1",
    }
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def test_calls_are_a_coloured_table(log):
    record_call(log, target="stripe:ch_1", approver="person:alice")

    shown = on_terminal([*TENBRI, "calls", "audit", "--key", log.fingerprint])

    header, row = COLOUR.sub("", shown).splitlines()
    assert header.index("APPROVER") == row.index("person:alice")
    assert "\x1b[32mok" in shown


def test_a_narrow_terminal_loses_nothing(log):
    record_call(log, target="stripe:ch_1", approver="person:alice", policy="policy:refund@14")

    shown = COLOUR.sub("", on_terminal([*TENBRI, "calls", "audit"], columns=60))

    for value in ("stripe:ch_1", "person:alice", "policy:refund@14", "NOT pinned"):
        assert value in shown


@pytest.mark.parametrize(
    "command",
    [["calls"], ["query"], ["show", "3"], ["tail", "--no-follow"], ["calls", "--format", "jsonl"]],
)
def test_hostile_text_stays_text(log, command):
    ext = {"claude": {"session": HOSTILE, "agent_type": HOSTILE}, HOSTILE: {HOSTILE: [HOSTILE]}}
    record_call(log, HOSTILE, HOSTILE, approver=f"person:{HOSTILE}", reason=HOSTILE, ext=ext)

    shown = COLOUR.sub("", on_terminal([*TENBRI, command[0], "audit", *command[1:]], columns=900))

    assert shown.replace("\n", "").isprintable()
    assert "[red]:smile:é" in shown


def test_json_keeps_the_hostile_value(log, cli):
    record_call(log, target=HOSTILE + "\U000e0041")

    assert cli("calls", "audit").rows[0]["target"] == HOSTILE + "\U000e0041"


def test_long_work_shows_progress_on_a_terminal_only(log):
    for _ in range(5000):
        log.submit({"kind": "note"})
    log.flush()
    impatient = "from tenbri._cli import main, output; output._QUIET_SECONDS = 0; main.main()"
    command = [sys.executable, "-c", impatient, "verify", "audit", "--quick"]

    assert "Verifying" in on_terminal(command)
    assert subprocess.run(command, capture_output=True).stderr == b""


def test_the_shell_completes_commands_and_options():
    def complete(words):
        env = {"_TENBRI_COMPLETE": "bash_complete", "COMP_WORDS": words}
        env["COMP_CWORD"] = str(words.count(" "))
        script = os.path.join(sysconfig.get_path("scripts"), "tenbri")
        return subprocess.check_output([script], env=os.environ | env, text=True)

    assert complete("tenbri ver") == "plain,verify\n"
    assert complete("tenbri calls --status ref") == "plain,refused\n"


def test_what_all_rows_share_is_said_once_so_that_a_table_fits(log):
    for charge in ("ch_1", "ch_2"):
        record_call(log, target=charge, approver="person:alice", policy="policy:refund@14")

    shown = COLOUR.sub("", on_terminal([*TENBRI, "calls", "audit"], columns=80))

    shared, header, first, second = shown.splitlines()[:4]
    assert shared.endswith("action=issue_refund rule=policy:refund@14")
    assert header.index("TARGET") == first.index("ch_1") == second.index("ch_2")


@pytest.mark.parametrize(
    ("command", "target"),
    [(["calls"], "ch_1 approver=person:al"), (["show", "3"], "ch_1, approved by person:al")],
)
def test_a_target_cannot_pass_for_an_approval(log, command, target):
    record_call(log, target=target)

    shown = on_terminal([*TENBRI, command[0], "audit", *command[1:]], columns=70)

    assert f'"{target}"' in " ".join(COLOUR.sub("", shown).split())
