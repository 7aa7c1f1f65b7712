"""RFC 8785 canonical JSON: strict for stored lines, total for the values that are digested."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import msgspec

from tenbri.errors import InvalidEntryError, InvalidRequestError

from .values import MAX_INTEGER

MAX_BYTES = 1 << 20
MAX_DEPTH = 127

_encode_sorted = msgspec.json.Encoder(order="deterministic").encode
_ABOVE_BMP = re.compile("[\U00010000-\U0010ffff]")


def canonical_json(value: Any) -> bytes:
    """Return the RFC 8785 form of any JSON value, however deep.

    What the RFC leaves undefined is spelt as JavaScript would: a lone surrogate is escaped, a
    huge integer becomes the nearest double, and an infinity or NaN is `null`.
    """
    return plain_json(value) or b"".join(_pieces(value))


def plain_json(value: Any) -> bytes | None:
    """Return the RFC 8785 form if msgspec writes it: never for a value with a lone surrogate."""
    try:
        return _encode_sorted(value) if is_plain(value, MAX_DEPTH, fractions=True) else None
    except UnicodeEncodeError:
        return None


def as_bytes(content: object) -> bytes:
    """Return what is digested of bytes, of text, or of any other JSON value."""
    if isinstance(content, str):
        return content.encode("utf-8", "surrogatepass")
    if isinstance(content, (bytes, bytearray, memoryview)):
        return bytes(content)
    return canonical_json(content)


def encode_line(value: Any) -> bytes:
    """Return `value` as a stored line. Refuse what a line cannot hold, rather than convert it."""
    try:
        _check_storable([value], MAX_DEPTH + 1, MAX_BYTES)
        line = _encode_sorted(value)
    except (TypeError, ValueError) as error:
        cause = (
            "a lone surrogate" if isinstance(error, UnicodeError) else "a name that is no string"
        )
        _fail("parse", f"the entry is not JSON: it holds {cause}")
    return line if line.isascii() else canonical_json(value)  # msgspec orders names by code point


def parse_line(line: bytes) -> Any:
    """Return the value of a stored line, which must be canonical and hold no fractions."""
    value = parse_document(line)
    if canonical_json(value) != line:
        _fail("not_canonical", "the bytes are not in canonical form")
    return value


def is_plain(value: Any, depth: int, *, fractions: bool = False) -> bool:
    """Say whether msgspec's sorted output of `value` is RFC 8785, within `depth` levels."""
    kind = type(value)
    if kind is dict:
        for name in value:
            if type(name) is not str or (not name.isascii() and _ABOVE_BMP.search(name)):
                return False
        value = value.values()
    elif kind is int:
        return bool(-MAX_INTEGER <= value <= MAX_INTEGER)
    elif kind is float:
        return fractions and 1e-4 <= abs(value) < 1e15 and not value.is_integer()
    elif kind is not list:
        return kind is str or kind is bool or value is None
    if depth == 0:
        return False
    for item in value:
        if type(item) is not str and not is_plain(item, depth - 1, fractions=fractions):
            return False
    return True


def parse_document(line: bytes, limit: int = MAX_BYTES, *, wrappers: int = 0) -> Any:
    """Return a value in any spacing that could be stored, inside `wrappers` more levels."""
    if len(line) > limit:
        _too_large(limit)
    try:
        value = json.loads(
            line.decode(),
            object_pairs_hook=_object,
            parse_int=_integer,
            parse_float=lambda _: _not_integer(),
            parse_constant=lambda _: _fail("parse", "not JSON"),
        )
        _encode_sorted(value)  # refuses lone surrogates
    except ValueError:
        _fail("parse", "not one JSON value in UTF-8")
    except RecursionError:
        _too_deep()
    if is_deeper(value, MAX_DEPTH + wrappers):
        _too_deep()
    return value


def is_deeper(value: Any, levels: int) -> bool:
    """Say whether a JSON value has more than `levels` objects and lists inside one another."""
    level = [value]
    for _ in range(levels):
        level = [item for parent in level for item in _children(parent)]
    return any(isinstance(item, (dict, list)) for item in level)


def _check_storable(parent: Any, depth: int, room: int) -> int:
    """Return what `parent` leaves of `room`, at most. Nothing huge gets as far as the encoder."""
    if depth == 0:
        _too_deep()
    room -= len(parent)
    if isinstance(parent, dict):
        room -= sum(map(len, parent))
        parent = parent.values()
    for item in parent if room >= 0 else ():
        if isinstance(item, str):
            room -= len(item)
        elif isinstance(item, (dict, list, tuple)):
            room = _check_storable(item, depth - 1, room)
        elif isinstance(item, int):
            if abs(item) > MAX_INTEGER:
                _out_of_range()
        elif isinstance(item, float):
            _not_integer()
        elif item is not None:
            _fail("parse", f"the entry is not JSON: it holds a value of type {type(item).__name__}")
    if room < 0:
        _too_large(MAX_BYTES)
    return room


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        _fail("duplicate_key", "a name appears twice in one object")
    return members


def _integer(text: str) -> int:
    if text == "-0":
        _fail("not_integer", "-0 is not an integer")
    if len(text) > 17 or abs(int(text)) > MAX_INTEGER:
        _out_of_range()
    return int(text)


def _not_integer() -> NoReturn:
    _fail("not_integer", "a number is not an integer")


def _out_of_range() -> NoReturn:
    _fail("integer_range", "an integer is beyond 2^53-1")


def _too_large(limit: int) -> NoReturn:
    _fail("too_large", f"longer than the limit of {limit:,} bytes")


def _too_deep() -> NoReturn:
    _fail("parse", f"nested deeper than the limit of {MAX_DEPTH} levels")


def _fail(code: str, message: str) -> NoReturn:
    raise InvalidEntryError(message, reason=code) from None


def _pieces(root: Any) -> Iterator[bytes]:
    # A stack of its own: Python's would overflow on nesting that JSON allows.
    stack: list[tuple[Iterator[tuple[bytes, Any]], bytes, int]] = [(iter([(b"", root)]), b"", 0)]
    inside: set[int] = set()
    while stack:
        for lead, value in stack[-1][0]:
            if not isinstance(value, (dict, list, tuple)):
                yield lead + _scalar(value)
                continue
            if id(value) in inside:
                raise InvalidRequestError("not a JSON value: it contains itself")
            inside.add(id(value))
            is_object = isinstance(value, dict)
            yield lead + (b"{" if is_object else b"[")
            stack.append((_members(value), b"}" if is_object else b"]", id(value)))
            break
        else:
            _, closing, finished = stack.pop()
            inside.discard(finished)
            yield closing


def _members(value: Any) -> Iterator[tuple[bytes, Any]]:
    if not isinstance(value, dict):
        return ((b"," if index else b"", item) for index, item in enumerate(value))
    if not all(isinstance(name, str) for name in value):
        raise InvalidRequestError("not a JSON value: an object's names must be strings")
    names = sorted(value, key=lambda name: name.encode("utf-16-be", "surrogatepass"))
    return (
        ((b"," if index else b"") + _scalar(name) + b":", value[name])
        for index, name in enumerate(names)
    )


def _scalar(value: Any) -> bytes:
    if plain := plain_json(value):
        return plain
    if isinstance(value, str):
        paired = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return json.dumps(paired, ensure_ascii=False).encode("utf-8", "backslashreplace")
    if not isinstance(value, (int, float)):
        raise InvalidRequestError(f"not a JSON value: {type(value).__name__}")
    import rfc8785  # only numbers with an exponent, or without a fraction, need it

    try:
        return rfc8785.dumps(float(value)) if math.isfinite(value) else b"null"
    except OverflowError:
        return b"null"
