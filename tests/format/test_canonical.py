import json
import math
import random
import struct
from pathlib import Path

import pytest
import rfc8785
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tenbri
from tenbri._format.canonical import encode_line, parse_line

VECTORS = Path(__file__).parents[3] / "shared/vectors/rfc8785"

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
# Where escaping changes, and where UTF-16 order parts from code point order.
texts = st.text('a"\\/\0\b\n\x1f\x7f\x80é\u2028\ud7ff\ue000\uffff\U00010000\U0010ffff', max_size=3)
storable = st.none() | st.booleans() | texts | st.integers(1 - 2**53, 2**53 - 1)


def documents(scalars):
    return st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=12
    )


@seeded
@given(documents(storable | st.floats(allow_nan=False, allow_infinity=False)))
def test_any_value_is_spelt_as_rfc8785_spells_it(value):
    assert tenbri.canonical_json(value) == rfc8785.dumps(value)


@seeded
@given(documents(storable))
def test_a_line_is_canonical_and_parses_only_in_that_spelling(value):
    line = encode_line(value)

    assert line == rfc8785.dumps(value)
    assert parse_line(line) == value
    for options in ({}, {"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False}):
        if (other := json.dumps(value, **options).encode()) != line:
            with pytest.raises(tenbri.InvalidEntryError) as caught:
                parse_line(other)
            assert caught.value.reason == "not_canonical"


def test_doubles_of_every_magnitude_are_spelt_as_rfc8785_spells_them():
    chance = random.Random(8785)
    numbers = [*struct.unpack("3000d", chance.randbytes(24000)), -0.0, 5e-324]
    for power in range(-9, 24):
        edge = 10.0**power
        numbers += [edge, math.nextafter(edge, 0), math.nextafter(edge, math.inf)]
        numbers += [chance.uniform(-edge, edge) for _ in range(100)]

    for number in filter(math.isfinite, numbers):
        assert tenbri.canonical_json(number) == rfc8785.dumps(number)


def test_every_character_is_spelt_as_rfc8785_spells_it():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10100), 0x10FFFF]))

    assert tenbri.canonical_json(text) == rfc8785.dumps(text)
    assert tenbri.canonical_json((text, 1e30)) == rfc8785.dumps([text, 1e30])


@pytest.mark.skipif(
    not VECTORS.is_dir(), reason="RFC 8785's test files are not beside the checkout"
)
@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_the_standards_own_vectors(name):
    value = json.loads((VECTORS / f"input/{name}.json").read_bytes())

    assert tenbri.canonical_json(value) == (VECTORS / f"output/{name}.json").read_bytes()


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        (["\ud800", "\ud83d\ude00"], '["\\ud800","\U0001f600"]'),
        ({"\udc00": 1, "a": 2}, '{"a":2,"\\udc00":1}'),
        ([2**53 + 1, 10**30], "[9007199254740992,1e+30]"),
        ([10**400, math.inf, math.nan], "[null,null,null]"),
    ],
    ids=["surrogates", "a surrogate in a name", "huge integers", "no double"],
)
def test_what_the_standard_leaves_out_is_spelt_as_javascript_does(value, spelling):
    assert tenbri.canonical_json(value) == spelling.encode()


def test_a_value_of_any_depth_has_a_spelling():
    value = []
    for _ in range(4999):
        value = [value]

    assert tenbri.canonical_json(value) == b"[" * 5000 + b"]" * 5000


def test_what_is_not_json_has_no_spelling():
    loop = []
    loop.append(loop)

    for value in (loop, {1: 2}, [b"x"], {"a": {1}}):
        with pytest.raises(tenbri.InvalidRequestError, match="not a JSON value"):
            tenbri.canonical_json(value)


@pytest.mark.parametrize(
    ("value", "code"),
    [
        *((number, "not_integer") for number in (1.0, 1.5, math.nan, math.inf)),
        *((number, "integer_range") for number in (2**53, -(2**53))),
        *((other, "parse") for other in (b"x", {1}, {1: 2}, Path("x"), "\ud800")),
    ],
    ids=ascii,
)
def test_a_draft_that_a_line_cannot_hold_is_refused_and_not_converted(log, value, code):
    with pytest.raises(tenbri.InvalidEntryError) as caught:
        log.append({"kind": "note", "ext": {"x": [value]}})

    assert caught.value.reason == code
    assert log.append({"kind": "note", "ext": {"x": (1, 2)}})["seq"] == 3
