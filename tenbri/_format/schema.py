"""What `tenbri.toml` says an action is: how a call is recorded, and what its entries must hold."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tenbri.errors import InvalidRequestError

from .conditions import Condition, parse_condition
from .labels import parse_record
from .patterns import NameTable, check_key
from .template import Template
from .values import parse_policy

Parser = Callable[[Any], Any]

FIELD_TYPES = ("string", "integer", "boolean", "object", "array")


@dataclass(frozen=True)
class FieldRule:
    required: bool = False
    type: str | None = None
    allowed: tuple[Any, ...] | None = None
    pattern: re.Pattern[str] | None = None


@dataclass(frozen=True)
class ActionSchema:
    """One `[actions.NAME]` table."""

    description: str | None = None
    target: Template | None = None
    subject: Template | None = None
    policy: str | None = None
    capture: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    rule: bool = False
    approval: bool | Condition = False
    durability: str | None = None
    fields: Mapping[str, FieldRule] = field(default_factory=dict)
    record: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    actions: Mapping[str, ActionSchema] = field(default_factory=dict)
    unknown_actions: str = "reject"

    def find(self, action: str) -> ActionSchema | None:
        """Return the most specific table for an entry's `action.type`."""
        found = self._table.find(action)
        return found[1] if found else None

    @cached_property
    def _table(self) -> NameTable[ActionSchema]:
        return NameTable(self.actions)


def parse_table(table: object, parsers: Mapping[str, Parser]) -> dict[str, Any]:
    """Parse each key of `table` with its parser. An error names the key."""
    parsed = {}
    for key, value in _table(table).items():
        if key not in parsers:
            from difflib import get_close_matches  # only a mistake needs it

            near = get_close_matches(key, parsers, 1)
            hint = f"did you mean {near[0]}?" if near else "expected " + ", ".join(parsers)
            raise InvalidRequestError(f"{_spell(key)}: unknown key; {hint}")
        parsed[key] = _within(f"{key}.", f"{key}: ", parsers[key], value)
    return parsed


def parse_actions(tables: object) -> dict[str, ActionSchema]:
    _each({key: key for key in _table(tables)}, check_key)
    return _each(tables, lambda table: ActionSchema(**parse_table(table, _ACTION)))


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidRequestError("expected a string that is not empty")
    return value


def one_of(*choices: str) -> Parser:
    def parse(value: object) -> object:
        if value not in choices:
            raise InvalidRequestError("expected " + " or ".join(f'"{c}"' for c in choices))
        return value

    return parse


class _NamedError(InvalidRequestError):
    """Its message begins with the name of a table, which its parent's name is to be put before."""


def _each[T](tables: object, parse: Callable[[Any], T]) -> dict[str, T]:
    parsed = {}
    for name, table in _table(tables).items():
        try:
            parsed[name] = parse(table)
        except InvalidRequestError as error:
            raise _NamedError(f"{_spell(name)}: {error}") from None
    return parsed


def _within(before_name: str, before_message: str, parse: Parser, value: object) -> Any:
    try:
        return parse(value)
    except InvalidRequestError as error:
        before = before_name if isinstance(error, _NamedError) else before_message
        raise InvalidRequestError(f"{before}{error}") from None


def _spell(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key) else repr(key)


def _table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidRequestError("expected a table")
    return value


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidRequestError("expected true or false")
    return value


def flag_or_condition(value: object) -> bool | Condition:
    if isinstance(value, str):
        return parse_condition(value)
    if not isinstance(value, bool):
        raise InvalidRequestError('expected true or false, or a comparison: "amount_eur > 100"')
    return value


def _list_of(parse: Parser) -> Parser:
    def parse_list(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise InvalidRequestError("expected a list, in [ ]")
        return tuple(map(parse, value))

    return parse_list


def _template(value: object) -> Template:
    return Template(text(value))


def _policy(value: object) -> str:
    return "{ref}@{version}".format_map(parse_policy(text(value)))


def _pattern(value: object) -> re.Pattern[str]:
    try:
        return re.compile(text(value))
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidRequestError(f"not a regular expression: {error}") from None


_FIELD: dict[str, Parser] = {
    "required": flag,
    "type": one_of(*FIELD_TYPES),
    "allowed": _list_of(lambda value: value),
    "pattern": _pattern,
}
_ACTION: dict[str, Parser] = {
    "description": text,
    "target": _template,
    "subject": _template,
    "policy": _policy,
    "capture": _list_of(one_of("input", "output")),
    "record": parse_record,
    "inputs": _list_of(text),
    "rule": flag,
    "approval": flag_or_condition,
    "durability": one_of("local", "replicated", "postgres"),
    "fields": lambda tables: _each(tables, lambda table: FieldRule(**parse_table(table, _FIELD))),
}
