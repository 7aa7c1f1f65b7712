"""Fuzzes the receipt verifier: python -m tests.fuzz.fuzz_receipt -max_total_time=60

Needs atheris. `test_receipt.py` runs the same check on seeded inputs without it.
"""

import sys

import atheris

with atheris.instrument_imports(include=["tenbri"]):
    from .receipt_target import check

if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
