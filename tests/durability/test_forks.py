"""A child forked after `init()` writes and exits normally, and leaves its parent's calls alone."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

import tenbri

from .processes import NOTE, SOAK

FORKS_WHILE_BUSY = """
import threading
log = tenbri.init("audit")
mine = log.intent(**CALL)
log.on_close(lambda: log.outcome(mine, "ok"))
done = threading.Event()

def keep_busy():
    while not done.is_set():
        say(log.append(NOTE)["id"])

busy = threading.Thread(target=keep_busy)
busy.start()
for number in range(int(sys.argv[1])):
    if (child := os.fork()) == 0:
        if number % 3:
            say(log.outcome(log.intent(**CALL), "error")["id"])
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
done.set()
busy.join()
"""
POOL = """
import multiprocessing
log = tenbri.init("audit")

def work():
    log.on_close(lambda: say(log.append(NOTE)["id"]))
    say(log.outcome(log.intent(**CALL), "error")["id"])

if __name__ == "__main__":
    mine = log.intent(**CALL)
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=work) for _ in range(2)]
    [worker.start() for worker in workers]
    [worker.join() for worker in workers]
    assert [worker.exitcode for worker in workers] == [0, 0]
    log.outcome(mine, "ok")
"""
APP = """
import tenbri
log = tenbri.init("audit")
CALL = {"principal": "agent:web", "action": "serve"}
mine = log.intent(**CALL)
log.on_close(lambda: log.outcome(mine, "ok"))

def app(environ, respond):
    outcome = log.outcome(log.intent(**CALL), "error")
    respond("200 OK", [])
    return [outcome["id"].encode()]
"""


def check_only_the_parent_closed_its_call(entries):
    mine = entries[2]
    assert [e["status"] for e in entries if e.get("intent") == mine["id"]] == ["ok"]
    assert entries[-1]["intent"] == mine["id"]


def test_fork_in_the_middle_of_commits(start, check_whole):
    said = start(FORKS_WHILE_BUSY, 12 * SOAK).finish()

    entries = check_whole(said)
    check_only_the_parent_closed_its_call(entries)
    assert sum(entry.get("status") == "error" for entry in entries) == 8 * SOAK


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_workers_write_and_close(start, check_whole, method):
    said = start(POOL, method).finish()

    assert len(said) == 4
    check_only_the_parent_closed_its_call(check_whole(said))


def test_gunicorn_with_preload_and_recycled_workers(check_whole):
    pytest.importorskip("gunicorn")
    Path("web.py").write_text(APP)

    def get(_):
        connection = HTTPConnection(*address, timeout=60)
        connection.request("GET", "/", headers={"Connection": "close"})
        return connection.getresponse().read().decode()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, fd = listener.getsockname(), listener.fileno()
        options = f"--preload --workers 3 --max-requests 8 --bind fd://{fd} web:app".split()
        command = [sys.executable, "-m", "gunicorn", *options]
        server = subprocess.Popen(command, pass_fds=[fd], stderr=subprocess.PIPE, text=True)
    try:
        with ThreadPoolExecutor(6) as clients:
            said = list(clients.map(get, range(40 * SOAK)))
    finally:
        server.terminate()
        printed = server.communicate(timeout=90)[1]

    assert server.returncode == 0
    assert "Traceback" not in printed
    assert "tenbri:" not in printed
    check_only_the_parent_closed_its_call(check_whole(said))


def test_a_child_does_not_keep_the_lock_or_the_calls_of_its_dead_parent(start, check_whole):
    parent = start("""
        log = tenbri.init("audit")
        say(log.intent(**CALL)["id"])
        held = tenbri.DiskStore("audit").lock(float("inf"))
        if os.fork():
            os.kill(os.getpid(), 9)
        say("orphaned")
        wait()
        say(log.append(NOTE)["id"])
    """)
    abandoned = parent.hear()
    assert (parent.hear(), parent.wait()) == ("orphaned", -signal.SIGKILL)

    with tenbri.init("audit") as log:
        assert log.append(NOTE)["seq"] == 5

    assert check_whole(parent.finish(-signal.SIGKILL))[3]["intent"] == abandoned


def test_a_signal_handler_can_close_the_stream_that_it_interrupted(start, check_whole):
    script = start("""
        import signal
        log = tenbri.init("audit")
        say(log.append(NOTE)["id"])
        signal.signal(signal.SIGTERM, lambda *_: (log.close(), sys.exit()))
        signal.alarm(20)
        with log._handle.writer._guard:  # as in the middle of submit()
            signal.raise_signal(signal.SIGTERM)
    """)

    check_whole(script.finish())
