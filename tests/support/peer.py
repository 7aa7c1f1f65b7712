"""The Rust implementation, as a black box in a process of its own."""

import json
import os
import subprocess

_SERVER = """
import json, os, sys, tenbri

for line in sys.stdin:
    request = json.loads(line)
    os.environ.clear()
    os.environ.update(request["env"])
    names = {"tenbri": tenbri, "result": None, **request["names"]}
    try:
        exec(request["code"], names)
        answer = {"result": names["result"]}
    except Exception as error:
        answer = {"error": repr(error), "reason": getattr(error, "reason", None)}
    names.clear()
    print(json.dumps(answer), flush=True)
"""
_VERIFY = """
report = tenbri.Tenbri.open(location, keys=keys).verify(key)
fault = report.broken
result = {"ok": report.ok, "entries": report.entries, "broken": fault and [fault.seq, fault.code]}
"""


class PeerError(Exception):
    def __init__(self, message, reason):
        super().__init__(message)
        self.reason = reason


class Peer:
    def __init__(self, python):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([python, "-I", "-c", _SERVER], text=True, **pipes)

    def run(self, code, **names):
        """Run `code` with `tenbri`, `names` and this environment, and return its `result`."""
        request = {"code": code, "names": names, "env": dict(os.environ)}
        print(json.dumps(request, default=os.fspath), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise PeerError(answer["error"], answer["reason"])
        return answer["result"]

    def verify(self, location, key):
        """Return `ok`, `entries` and `broken` ([seq, code] or None), as a stranger sees them."""
        no_keys = os.path.join(os.environ["HOME"], "no-keys")
        return self.run(_VERIFY, location=location, keys=no_keys, key=key)

    def __enter__(self):
        return self

    def __exit__(self, *exc):
        self._process.communicate()
