"""A table maps a verdict to the streams that earn it.

A verdict is `(seq, code)` for a broken stream, and the number of entries for a good one. Each
stream starts as a new `Forge`, so the first entry that a case adds is entry 3.
"""

from collections.abc import Callable
from dataclasses import dataclass

import tenbri

from ...support.forge import Forge

NO_HASH = "sha256:" + "0" * 64
NO_SIGNATURE = "ed25519:" + "0" * 128
OTHER_STREAM = "tnb1:" + "0" * 32
NOT_A_POINT = "ed25519:02" + "0" * 62
SMALL_ORDER_KEY = "ed25519:01" + "0" * 62
# R is the identity and S is 0, which a lenient verifier accepts from that key for any message.
ANY_MESSAGE_SIGNATURE = "ed25519:01" + "0" * 126


@dataclass
class Case:
    expected: tuple[int, str] | int
    build: Callable[[Forge], object]

    def write(self, path):
        """Store the stream at `path`, and return its pin."""
        forge = Forge()
        self.build(forge)
        forge.write(path)
        return forge.pin


def collect(*modules):
    cases = {}
    for module in modules:
        for expected, streams in module.TABLE.items():
            for name, build in streams.items():
                assert name not in cases, name
                cases[name] = Case(expected, build)
    return cases


def note(**members):
    return lambda forge: forge.add(**members)


def edit(old, new):
    return lambda forge: forge.edit(old, new)


def verdict(path, pin, **options):
    with tenbri.Tenbri.open(path, read_only=True) as log:
        report = log.verify(pin, **options)
    return (report.broken.seq, report.broken.code) if report.broken else report.entries
