"""Run by `test_limits.py`: meets oversized input with little memory, and prints the codes."""

import json
import os
import resource
import sys

import tenbri

SPARE_BYTES = 128 << 20


def cap_memory():
    with open("/proc/self/statm") as file:
        limit = int(file.read().split()[0]) * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def refusal(action):
    try:
        action()
    except tenbri.TenbriError as error:
        return error.reason
    return None


def read(path):
    """Return what `verify`, a quick `verify`, a query and a write make of a stream."""
    with tenbri.Tenbri.open(path, read_only=True) as log:
        faults = [log.verify(quick=quick).broken for quick in (False, True)]
        answers = [fault and fault.code for fault in faults]
        return [*answers, refusal(log.query), refusal(lambda: write_on(path))]


def write_on(path):
    with tenbri.Tenbri.open(path, create=True) as log:
        log.append({"kind": "note"})


def nest(levels, wrap):
    value = 0
    for _ in range(levels):
        value = wrap(value)
    return value


def loop():
    value = []
    value += [value, value]
    return value


DRAFTS = {
    "64 MiB of text": lambda: "x" * (64 << 20),
    "32 MiB beyond ASCII": lambda: {"\U0001f600": "é" * (16 << 20)},
    "a million items": lambda: [0] * 10**6,
    "a million digits": lambda: 1 << 3_400_000,
    "deep arrays": lambda: nest(100_000, lambda value: [value]),
    "deep objects": lambda: nest(100_000, lambda value: {"a": value}),
    "a loop": loop,
    "one list 2^100 times": lambda: nest(100, lambda value: [value, value]),
    "text that grows when escaped": lambda: "\0" * 10**6,
    "128 levels": lambda: nest(126, lambda value: [value]),
    "127 levels": lambda: nest(125, lambda value: [value]),
    "nearly 1 MiB": lambda: "x" * (2**20 - 1000),
}


def write(path):
    with tenbri.Tenbri.open(path, create=True) as log:
        log.append({"kind": "note"})
        cap_memory()
        codes = {
            name: refusal(lambda make=make: log.append({"kind": "note", "ext": {"x": make()}}))
            for name, make in DRAFTS.items()
        }
        return codes, log.verify().entries


def read_each(folder):
    cap_memory()
    return {name: read(os.path.join(folder, name)) for name in os.listdir(folder)}


if __name__ == "__main__":
    print(json.dumps({"read": read_each, "write": write}[sys.argv[1]](sys.argv[2])))
