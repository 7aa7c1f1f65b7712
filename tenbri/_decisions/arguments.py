"""A function's arguments and result as JSON, which is what digests, templates and `record` take."""

import dataclasses
import inspect
import math
import os
from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from tenbri._format.canonical import MAX_DEPTH, canonical_json
from tenbri._format.values import MAX_INTEGER
from tenbri.errors import InvalidRequestError

MAX_VALUES = 5_000_000
"""Objects can share their parts, so a small one can stand for a vast amount of JSON."""

_NOT_PLAIN: Any = object()


def bind(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    """Return one call's arguments by name, with the defaults, and `**kwargs` spread among them."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        is_spread = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        named = {**value, **named} if is_spread else {**named, name: value}
    return named


def as_json(value: object) -> Any:
    """Return a JSON copy of `value`. No iterator is consumed, and no `repr` is taken.

    What is neither data nor a known kind of value, such as a connection, becomes `"<its type>"`.
    """
    room = MAX_VALUES
    path: set[int] = set()

    def copy(item: Any) -> Any:
        nonlocal room
        room -= 1
        item = item.value if isinstance(item, Attributes) else item
        if room < 0 or len(path) >= MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, or is nested more than {MAX_DEPTH} deep"
            raise InvalidRequestError(f"it holds more than {limits}")
        if (kind := type(item)) is str:
            return item
        if kind not in (dict, list) and (plain := _plain(item)) is not _NOT_PLAIN:
            return plain
        if id(item) in path or (parts := _parts(item)) is None:
            return f"<{type(item).__qualname__}>"
        path.add(id(item))
        try:
            if kind is not list and isinstance(parts, Mapping):
                return {_key(copy(key)): copy(part) for key, part in parts.items()}
            copies = list(map(copy, parts))
            is_unordered = isinstance(parts, (set, frozenset))
            return sorted(copies, key=canonical_json) if is_unordered else copies
        finally:
            path.remove(id(item))

    return copy(value)


class Attributes(Mapping[str, Any]):
    """Lets a dotted name reach an object's attributes as it does a dict's items."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __getitem__(self, name: str) -> Any:
        value = self.value
        try:
            found = value[name] if isinstance(value, Mapping) else getattr(value, name)
        except AttributeError:
            raise KeyError(name) from None
        if (plain := _plain(found)) is not _NOT_PLAIN:
            return plain
        is_list = isinstance(found, (list, tuple, set, frozenset)) and not hasattr(found, "_fields")
        return as_json(found) if is_list else Attributes(found)

    def __iter__(self) -> Iterator[str]:
        parts = _parts(self.value)
        return (key for key in (parts if isinstance(parts, Mapping) else ()) if type(key) is str)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _plain(value: object) -> Any:
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(Decimal(value))  # and not null
    if isinstance(value, int):
        # As text it keeps its digits, which JSON's numbers would not.
        return int(value) if abs(value) <= MAX_INTEGER else str(Decimal(value))
    if isinstance(value, (Decimal, UUID, timedelta)):
        return str(value)
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    return os.fsdecode(value) if isinstance(value, os.PathLike) else _NOT_PLAIN


def _parts(value: Any) -> Any:
    """Return the items of a collection, or the fields of a record. None for any other object."""
    if isinstance(value, (dict, list, tuple, set, frozenset, Mapping)):
        return value
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif hasattr(kind, "__attrs_attrs__"):
        names = [field.name for field in kind.__attrs_attrs__]
    elif not (names := getattr(kind, "model_fields", getattr(kind, "__struct_fields__", []))):
        return None  # nor is it Pydantic's or msgspec's
    return {name: getattr(value, name, None) for name in names}


def _key(key: Any) -> str:
    return key if isinstance(key, str) else canonical_json(key).decode()
