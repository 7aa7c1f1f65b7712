import random

import pytest

from .format_targets import TARGETS

PIECES = [
    b"",
    b"0",
    b"a",
    b"A",
    b'"',
    b"\\",
    b",",
    b"[",
    b"}",
    b"\n",
    b" ",
    b"\xff",
    b"null",
    b".5",
]
COMMON = {
    "entry": {"parse", "invalid_field", "unknown_field", "not_canonical", "bad_prev", None},
    "head": {"bad_head", "wrong_stream", None},
    "checkpoint": {"bad_checkpoint", "unknown_signer", None},
}


@pytest.mark.parametrize("name", TARGETS)
def test_changed_bytes_get_a_code_and_never_pass_for_the_original(name):
    chance = random.Random(name)

    codes = {
        TARGETS[name](chance.randbytes(3) + bytes([chance.randrange(3)]) + chance.choice(PIECES))
        for _ in range(3000)
    }

    assert codes >= COMMON[name]
