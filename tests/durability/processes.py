"""Real processes that write `./audit`, and the check that every test ends with."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

SOAK = int(os.environ.get("TENBRI_TEST_SOAK", "1"))
NOTE = {"kind": "note"}
CALL = {"principal": "agent:support", "action": "issue_refund"}

_PRELUDE = f"""
import json, os, sys, tenbri
NOTE, CALL = {NOTE}, {CALL}
def say(value):
    os.write(1, json.dumps(value).encode() + b"\\n")
def wait():
    sys.stdin.readline()
"""


class Script(subprocess.Popen):
    """Runs `code`, which can `say(value)` to the test and `wait()` for its `go()`."""

    def __init__(self, code, *args):
        # A file, because multiprocessing's spawn imports it again.
        path = Path(f"script_{os.urandom(4).hex()}.py")
        path.write_text(_PRELUDE + textwrap.dedent(code))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-W", "ignore::DeprecationWarning", path, *map(str, args)]
        super().__init__(command, text=True, **pipes)

    def hear(self):
        line = self.stdout.readline()
        assert line, self.stderr.read()
        return json.loads(line)

    def go(self):
        print(file=self.stdin, flush=True)

    def finish(self, code=0):
        """Return the rest of what it said. It must end with `code`, and without a warning."""
        self.stdin.close()
        said = [json.loads(line) for line in self.stdout]
        assert (self.stderr.read(), self.wait()) == ("", code)
        return said


def stored(stream="audit"):
    """Return the entries in the stream's files, read without the library."""
    batches = sorted(Path(stream, "batches").glob("0*.jsonl"))
    return [json.loads(line) for path in batches for line in path.read_bytes().split(b"\n")[:-1]]


def ids(stream="audit"):
    return [entry["id"] for entry in stored(stream)]


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}
