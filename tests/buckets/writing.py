import time

NOTE = {"kind": "note"}


def notes(log, count):
    """One batch each."""
    return [log.append(NOTE) for _ in range(count)]


def until(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up, "it did not happen"
        time.sleep(0.01)
