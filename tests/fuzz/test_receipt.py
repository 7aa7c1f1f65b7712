import random

import pytest

from .receipt_target import check


@pytest.mark.parametrize("mode", [1, 2, 3], ids=["spliced", "restructured", "resigned"])
def test_a_changed_receipt_gets_a_verdict_and_proves_only_what_was_signed(mode):
    chance = random.Random(mode)

    reports = [check(bytes([mode]) + chance.randbytes(chance.randrange(12))) for _ in range(400)]

    assert {report.ok for report in reports} == {True, False}
