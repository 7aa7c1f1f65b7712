"""After `kill -9` at any moment the next `init()` works, and nothing acknowledged is missing."""

import random
import signal

import pytest

import tenbri

from .processes import NOTE, SOAK

# Each run is a fork of one process that has done its imports. It dies at a seeded call into the
# operating system, whichever thread makes it.
DIES_AT_A_CALL = """
import fcntl, itertools

def die_at(moment):
    calls = itertools.count()
    def mortal(real):
        def call(*args, **options):
            if next(calls) == moment:
                os.kill(os.getpid(), 9)
            return real(*args, **options)
        return call
    for name in "open mkdir write pwrite fsync fdatasync link replace rename unlink".split():
        setattr(os, name, mortal(getattr(os, name)))

tenbri.Tenbri, tenbri.init
for line in sys.stdin:
    stream, moment = line.split()
    if (child := os.fork()) == 0:
        die_at(int(moment))
        with tenbri.init(stream) as log:
            for _ in range(2):
                say((intent := log.intent(**CALL))["id"])
                say(log.outcome(intent, "ok", body=b"result")["id"])
                log.flush()
        os._exit(0)
    say(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
BUSY = """
from concurrent.futures import ThreadPoolExecutor
log = tenbri.init("audit")

def calls(flushes):
    while True:
        say((intent := log.intent(**CALL))["id"])
        say(log.outcome(intent, "ok")["id"])
        if flushes:
            log.flush()

list(ThreadPoolExecutor(4).map(calls, [False, False, False, True]))
"""


def run(script, stream, moment):
    """Return the ids that were acknowledged, and whether the run was killed."""
    print(stream, moment, file=script.stdin, flush=True)
    said = []
    while isinstance(heard := script.hear(), str):
        said.append(heard)
    assert heard in (0, -signal.SIGKILL)
    return said, heard != 0


def reopen(stream):
    with tenbri.init(stream) as log:
        log.append(NOTE)
        assert log.calls(status="open") == []


@pytest.mark.parametrize("seed", range(SOAK))
def test_killed_from_creation_to_close(start, check_whole, seed):
    script, dice, moment, killed = start(DIES_AT_A_CALL), random.Random(seed), 0, True
    while killed:
        said, killed = run(script, stream := f"audit-{moment}", moment)
        reopen(stream)
        check_whole(said, stream)
        moment += dice.randint(1, 4)

    assert moment > 100
    script.finish()


def test_killed_again_and_again_while_recovering(start, check_whole):
    script, dice = start(DIES_AT_A_CALL), random.Random(0)

    said = [each for _ in range(60 * SOAK) for each in run(script, "audit", dice.randrange(120))[0]]

    assert said
    script.finish()
    reopen("audit")
    check_whole(said)


def test_busy_writers_are_killed_beside_one_another(start, check_whole):
    dice, said = random.Random(0), []
    writers = [start(BUSY) for _ in range(3)]

    for turn in range(3 + 3 * SOAK):
        victim = writers.pop(0)
        said += [victim.hear() for _ in range(dice.randint(1, 200))]
        victim.kill()
        said += victim.finish(-signal.SIGKILL)
        if turn < 3 * SOAK:
            writers.append(start(BUSY))

    reopen("audit")
    check_whole(said)
