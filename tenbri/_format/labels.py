"""Context and recorded arguments: the named values that an intent holds as plain text."""

import math
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any

from tenbri.errors import InvalidRequestError

from .canonical import canonical_json

MAX_LABELS = 16
"""Of context names on one call, and of recorded arguments."""
MAX_NAME = 64
MAX_VALUE = 256

_CONTEXT_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_ARGUMENT_NAME = r"[A-Za-z_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*"


def parse_context(outer: Mapping[str, str], names: Mapping[str, object]) -> dict[str, str]:
    """Return `outer` with `names` added, less those whose value is None."""
    inner = dict(outer)
    for name, value in names.items():
        _check_name("context: ", name, _CONTEXT_NAME, "letters, digits and _")
        if value is None:
            inner.pop(name, None)
        elif (text := _scalar(value)) is None:
            found = type(value).__name__
            raise InvalidRequestError(f"context: {name}: expected text or a number, not {found}")
        elif len(text) > MAX_VALUE:
            raise InvalidRequestError(f"context: {name}: longer than {MAX_VALUE} characters")
        else:
            inner[name] = text
    if len(inner) > MAX_LABELS:
        raise InvalidRequestError(f"context: more than {MAX_LABELS} names, with the outer blocks'")
    return inner


def parse_record(names: object) -> tuple[str, ...]:
    """Return the arguments that a `record` setting names."""
    if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
        raise InvalidRequestError('expected a list of arguments, such as ["amount_eur"]')
    if len(names) > MAX_LABELS:
        raise InvalidRequestError(f"more than {MAX_LABELS} arguments")
    for name in names:
        _check_name("", name, _ARGUMENT_NAME, "an argument, such as amount or order.total")
    return tuple(names)


def pick(names: tuple[str, ...], arguments: Any) -> dict[str, Any]:
    """Return the value of each argument in `names`, or None where there is none."""
    found = {}
    for name in names:
        value = arguments
        for step in name.split("."):
            if isinstance(value, list) and step.isdigit():
                value = value[int(step)] if int(step) < len(value) else None
            else:
                value = value.get(step) if isinstance(value, Mapping) else None
        found[name] = value
    return found


def recorded(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the text of each value that is not null.

    A model may have chosen it, so a long one is cut, visibly, and does not stop the call.
    """
    return {
        name: cut(_json(value) if (text := _scalar(value)) is None else text, MAX_VALUE)
        for name, value in values.items()
        if value is not None
    }


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _scalar(value: object) -> str | None:
    from decimal import Decimal  # neither is needed to start
    from uuid import UUID

    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, float) and not math.isfinite(value):
        return str(Decimal(value))  # JSON would make it null
    if isinstance(value, (bool, float)):
        return _json(value)  # the shortest digits that give this number: 19.99 stays 19.99
    if isinstance(value, (str, int, Decimal, UUID)):
        return str(value).encode(errors="replace").decode()
    return None


def _json(value: object) -> str:
    return canonical_json(value)[: 4 * MAX_VALUE + 4].decode(errors="ignore")


def _check_name(where: str, name: str, pattern: str, expected: str) -> None:
    if len(name) > MAX_NAME or not re.fullmatch(pattern, name):
        raise InvalidRequestError(
            f"{where}{cut(name, MAX_NAME)!r} is not a name: "
            f"expected {expected}, in at most {MAX_NAME} characters"
        )
