"""Reading needs nothing of POSIX.

By default the commands run on this Python, without what Windows lacks. `scripts/test-windows` runs
them on a Windows build of Python, under Wine.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import tenbri

from ..support.calls import record_call

WINDOWS_PYTHON = shlex.split(os.environ.get("TENBRI_TEST_WINDOWS_PYTHON", ""))
PROGRAM = """
import json, os, sys

if sys.platform != "win32":
    import click, shutil, subprocess, tempfile, pathlib  # these choose their ways by os.name
    sys.modules.update(dict.fromkeys("fcntl grp pwd resource termios".split()))
    for name in '''O_DIRECTORY O_NOFOLLOW O_NONBLOCK chown fchown fdatasync fork getegid geteuid
        getgroups getuid pread pwrite register_at_fork sched_getaffinity'''.split():
        delattr(os, name)
    os.process_cpu_count = os.cpu_count

import tenbri
from click.testing import CliRunner
from tenbri._cli.main import main

results = []
for command in json.load(sys.stdin):
    done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    results.append([done.exit_code, done.stdout + done.stderr])
with tenbri.Tenbri.open("fleet/audit", keys="keys") as log:
    assert log.verify().ok and len(log.calls()) == 2
    for write in (lambda: log.append({"kind": "note"}), lambda: tenbri.init("new")):
        try:
            write()
        except tenbri.InvalidRequestError as error:
            results.append([2, str(error)])
json.dump(results, sys.stdout)
"""


def test_an_auditor_reads_and_verifies_and_a_writer_is_told_why_not():
    with tenbri.init("fleet/audit", keys="keys") as log:
        record_call(log, body=b"private\r\n\x1a")
        record_call(log)
    with tenbri.init("fleet/gone", keys="keys") as gone:
        shutil.copytree("fleet/audit", "changed")
    shutil.rmtree("fleet/gone")
    batch = Path("changed/batches/000000000003.jsonl")
    batch.write_bytes(batch.read_bytes().replace(b'"ts":"20', b'"ts":"21', 1))
    Path("pins").write_text(f"fleet/audit {log.fingerprint}\nfleet/gone {gone.fingerprint}\n")
    key, posix = f"--key {log.fingerprint}", (2, "writing a stream needs a POSIX system")
    expected = {
        f"verify fleet/audit {key}": (0, "verified 6 entries"),
        f"verify changed {key}": (1, "BROKEN at entry 3"),
        "verify fleet --pins pins": (1, "its stream is gone"),
        f"calls fleet/audit {key}": (0, '"seq":3'),
        f"query fleet/audit {key}": (0, '"seq":6'),
        f"show fleet/audit 3 {key} --keys keys": (0, "intent"),
        f"export fleet/audit {key} --out calls.csv": (0, ""),
        f"report fleet/audit {key} --out report.html": (0, ""),
        "checkpoint fleet/audit --keys keys --out held.note": (0, ""),
        f"verify fleet/audit {key} --checkpoint held.note": (0, "extends 1 held checkpoint"),
        "receipt create fleet/audit --entry 3 --keys keys --out receipt.json": (0, ""),
        f"receipt verify receipt.json {key}": (0, ""),
        "keys list fleet/audit --keys keys": (0, "session"),
        "init new": posix,
        "init fleet/audit --fresh --keys keys": posix,
        "keys rotate fleet/audit --signing --keys keys": posix,
    }

    python = WINDOWS_PYTHON or [sys.executable]
    done = subprocess.run(
        [*python, "-c", PROGRAM], input=json.dumps([*expected]), capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    cases = [*expected.items(), ("append()", posix), ("init()", posix)]
    for (command, (code, words)), result in zip(cases, json.loads(done.stdout), strict=True):
        assert result[0] == code and words in result[1], (command, result)
    assert not Path("new").exists()
    assert tenbri.verify_receipt(Path("receipt.json").read_text(), log.fingerprint).ok
