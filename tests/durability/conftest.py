import time

import pytest

import tenbri

from .processes import SOAK, Script, stored


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.timeout(180 * SOAK))


@pytest.fixture
def start():
    """Starts a `Script`, and ends it with the test."""
    started = []

    def starting(code, *args):
        started.append(Script(code, *args))
        return started[-1]

    yield starting
    for script in started:
        with script:
            script.kill()


@pytest.fixture
def check_whole(peer, tmp_path):
    """Both implementations verify every entry, and none of `acknowledged` (ids) is missing."""

    def check(acknowledged=(), stream="audit", keys=None):
        entries = stored(stream)
        assert set(acknowledged) <= {entry["id"] for entry in entries}
        log = tenbri.Tenbri.open(stream, keys=keys, read_only=True)
        report = log.verify(log.fingerprint)
        assert (report.broken, report.entries) == (None, len(entries))
        theirs = peer.verify(tmp_path / stream, log.fingerprint)
        assert theirs == {"ok": True, "entries": len(entries), "broken": None}
        return entries

    return check


@pytest.fixture
def reads(monkeypatch):
    """The path and the size of each read of a file, in any thread."""
    seen, read = [], tenbri._files.read

    def counting(path, start, size):
        data = read(path, start, size)
        seen.append((path, len(data or b"")))
        return data

    monkeypatch.setattr(tenbri._files, "read", counting)
    return seen


@pytest.fixture
def shift_clock(monkeypatch):
    """Sets how many hours this process's wall clock is ahead of the true one."""
    true = time.time_ns

    def shift(hours):
        monkeypatch.setattr(time, "time_ns", lambda: true() + int(hours * 3600e9))

    return shift
