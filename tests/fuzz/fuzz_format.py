"""Fuzzes one parser: python -m tests.fuzz.fuzz_format entry|head|checkpoint -max_total_time=60

Needs atheris. `test_format.py` runs the same checks on seeded inputs without it.
"""

import sys

import atheris

with atheris.instrument_imports(include=["tenbri"]):
    from .format_targets import TARGETS

if __name__ == "__main__":
    target = TARGETS[sys.argv.pop(1)]
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
