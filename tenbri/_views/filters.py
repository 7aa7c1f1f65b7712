"""The filters of `query` and `calls`, as people give them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from msgspec import Struct

from tenbri._format.conditions import Condition, parse_condition
from tenbri._format.values import MAX_INTEGER, PRINCIPAL_KINDS, format_principal, parse_principal
from tenbri.errors import InvalidRequestError

STATUSES = ("ok", "error", "refused", "unknown", "open")
SHORT_SESSION = 8
"""A table shows this much of a session's id, so a filter accepts it."""
MAX_PATTERN = 4096
MAX_REPEATS = 100

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_ISO_TIME = re.compile(r"[0-9]{4}(-?)[0-9]{2}\1[0-9]{2}([T ].+)?")
_AGO = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([smhdwSHDW])")  # "M" could be minutes or months
_WHOLE_SECOND = re.compile(r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?![.,])", re.IGNORECASE)
_ALIASES = {"input": "inputs", "after": "after_seq"}


class Filters(Struct, frozen=True):
    """`since` and `until` are stored times; `until` is the first that is left out."""

    action: str | None = None
    target: str | None = None
    principal: str | None = None
    subject: str | None = None
    inputs: tuple[str, ...] = ()
    rule: str | None = None
    approver: str | None = None
    status: str | None = None
    session: str | None = None
    trace: str | None = None
    since: str | None = None
    until: str | None = None
    unapproved: bool = False
    where: tuple[Condition, ...] = ()
    after_seq: int = 0
    """A seq, or a cursor that `export` gave."""
    limit: int = MAX_INTEGER


def parse_filters(given: Mapping[str, Any]) -> Filters:
    parsed = {}
    for spelt, value in given.items():
        name = _ALIASES.get(spelt, spelt)
        if name not in Filters.__struct_fields__:
            known = ", ".join(Filters.__struct_fields__)
            raise InvalidRequestError(f"{spelt} is not a filter: expected one of {known}")
        if value is not None:
            try:
                parsed[name] = _parse(name, value)
            except InvalidRequestError as error:
                raise InvalidRequestError(f"{spelt}: {error}") from None
    return Filters(**parsed)


def _parse(name: str, value: Any) -> Any:
    if name == "unapproved":
        return bool(value)
    if name in ("after_seq", "limit"):
        if type(value) is not int or value < 0:
            raise InvalidRequestError("expected a whole number, 0 or more")
        return min(value, MAX_INTEGER) if name == "limit" else value
    if name in ("since", "until"):
        return _time(value, is_end=name == "until")
    if name == "inputs":
        return tuple(map(_text, _several(value)))
    if name == "where":
        return tuple(_condition(_text(each)) for each in _several(value))
    if name in ("principal", "approver"):
        return _text(_principal(value))
    if name == "status" and value not in STATUSES:
        raise InvalidRequestError("expected one of " + ", ".join(STATUSES))
    return _text(value).lower() if name == "trace" else _text(value)


def _condition(text: str) -> Condition:
    """Refuse a value that its column never has, as the column's own filter would."""
    condition = parse_condition(text)
    name, value = condition.name, condition.value
    if name == "time" and condition.number is not None:
        raise InvalidRequestError("time is not a number: use --since and --until")
    if condition.operator in ("=", "!="):
        if name == "status" and "*" not in value:
            _parse(name, value)
        elif name in ("agent", "approver", "refused_by"):
            _principal(value)
    return condition


def _several(value: object) -> Sequence[object]:
    values = value if isinstance(value, (list, tuple)) else [value]
    if len(values) > MAX_REPEATS:
        raise InvalidRequestError(f"expected at most {MAX_REPEATS}")
    return values


def _principal(value: object) -> str:
    """Refuse a pattern that no principal can fit, such as `alice*`."""
    if isinstance(value, str) and "*" in value:
        start = value.partition("*")[0]
        if any(kind.startswith(start) for kind in PRINCIPAL_KINDS):
            return value
    return format_principal(parse_principal(value))


def _text(value: object) -> str:
    if isinstance(value, str) and "*" in value and len(value) > MAX_PATTERN:
        raise InvalidRequestError(f"a pattern has at most {MAX_PATTERN} characters")
    with suppress(UnicodeError):
        if isinstance(value, str) and value.encode():
            return value
    raise InvalidRequestError("expected text that is not empty")


def _time(value: object, *, is_end: bool) -> str:
    """A time with no zone is in UTC, like the stream's. An end includes its day or second."""
    # A table shows whole seconds, and a time copied from a row must select that row.
    last = 1000 if isinstance(value, str) and _WHOLE_SECOND.search(value) else 1
    try:
        if isinstance(value, str):
            value = _read_time(value.strip())
        if isinstance(value, timedelta):
            value = datetime.now(UTC) - value
        if isinstance(value, datetime):
            moment = value.astimezone(UTC) if value.tzinfo else value
            moment += timedelta(milliseconds=last * is_end)
        elif isinstance(value, date):
            moment = datetime(value.year, value.month, value.day) + timedelta(days=is_end)
        else:
            raise ValueError
    except ValueError, OverflowError:
        raise InvalidRequestError(
            "expected a date (2027-01-31), a time (2027-01-31T14:00, in UTC unless it has a zone) "
            "or an age (90s, 30m, 2h, 7d, 4w)"
        ) from None
    return moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def parse_time(value: object) -> str:
    """Return the start of a date, a time or an age, as an entry would spell it."""
    return _time(value, is_end=False)


def parse_retention(value: object) -> timedelta:
    with suppress(OverflowError):
        period = parse_age(value.strip()) if isinstance(value, str) else value
        if isinstance(period, timedelta) and period >= timedelta(0):
            return period
    raise InvalidRequestError("retention: expected an age, such as 180d or 52w")


def parse_age(text: str) -> timedelta | None:
    """Return the length of `90s`, `2h` or `7d`. Raise `OverflowError` if it is absurd."""
    age = _AGO.fullmatch(text)
    return None if age is None else timedelta(**{_UNITS[age[2].lower()]: float(age[1])})


def parse_iso_time(text: str) -> datetime:
    """Return a date, with or without a time. Raise `ValueError` for anything else."""
    # Python alone would take a week for its Monday, and a timestamp for a date long ago.
    if not _ISO_TIME.fullmatch(text := text.upper()):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _read_time(text: str) -> date | timedelta:
    if (age := parse_age(text)) is not None:
        return age
    moment = parse_iso_time(text)
    return moment.date() if len(text) <= 10 else moment
