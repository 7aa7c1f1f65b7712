"""A tool call as an action: its type, target, subject and rule."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from tenbri._format.labels import cut, parse_record, pick, recorded
from tenbri._format.patterns import NameTable, check_key
from tenbri._format.schema import ActionSchema
from tenbri._format.template import Template
from tenbri._format.values import parse_policy
from tenbri._recorder.protocol import Content
from tenbri.errors import InvalidRequestError

Describe = Callable[[str, Any], Mapping[str, Any] | None]
_Fill = Callable[[Any], Any]

MAX_TARGET = 1024
MAX_NAME = 256
_SHARED_KEYS = ("action", "target", "subject", "capture", "record")

working_directory: ContextVar[str | None] = ContextVar("working_directory", default=None)
"""That of the call being described. A `describe` function is given only the tool and its input."""


@dataclass(frozen=True, slots=True)
class Description:
    action: Mapping[str, str]
    subject: str | None = None
    rule: Any = None
    inputs: tuple[Any, ...] = ()
    capture: tuple[str, ...] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)
    contents: tuple[Content, ...] = ()
    """Further inputs, which have no digest yet."""


def parse_description(
    tool: str, fields: Mapping[str, Any] | None, arguments: Any = None
) -> Description:
    """Return what a `describe` function's answer says, in text that an entry can hold."""
    if fields is None:
        fields = {}
    _check_keys("describe", fields, ("inputs", "rule", *_SHARED_KEYS))
    kind = _text("action", fields.get("action")) or tool_name(tool)
    action = {"type": f"tool:{kind}" if kind.startswith("tenbri.") else kind}
    if target := _text("target", fields.get("target")):
        action["target"] = cut(target, MAX_TARGET)
    subject, rule = _text("subject", fields.get("subject")), fields.get("rule")
    if subject == "":
        raise InvalidRequestError("the subject is empty")
    inputs = tuple(fields.get("inputs") or ())
    return Description(
        action,
        subject,
        parse_policy(rule) if isinstance(rule, str) else rule,
        tuple(item for item in inputs if not isinstance(item, Content)),
        _parse_capture("describe", fields.get("capture", ())),
        recorded(_chosen(fields, arguments)),
        tuple(item for item in inputs if isinstance(item, Content)),
    )


def tool_name(tool: str) -> str:
    """Return a name fit for an entry or a log line. The model can make up any."""
    name = cut(tool, MAX_NAME)
    if not name.isprintable():
        name = "".join(char if char.isprintable() else "\ufffd" for char in name)
    return name or "(unnamed)"


@dataclass(frozen=True, slots=True)
class ActionSettings:
    """How to describe the calls of one tool. Without a `type`, the action is the tool's name."""

    type: str | None
    target: _Fill | None
    subject: _Fill | None
    policy: str | None
    capture: tuple[str, ...]
    record: tuple[str, ...]

    def describe(self, tool: str, tool_input: Any, default: Describe) -> dict[str, Any]:
        fields: dict[str, Any] = {"action": self.type, "rule": self.policy}
        fields |= {"capture": self.capture, "record": self.record}
        if self.subject:
            fields["subject"] = self.subject(tool_input)
        if self.target:
            return {**fields, "target": self.target(tool_input)}
        return {**fields, **(default(tool, tool_input) or {})}


def parse_actions(actions: Mapping[str, Mapping[str, Any]] | None) -> dict[str, ActionSettings]:
    """Return the `actions` option, checked."""
    if actions is None:
        return {}
    if not isinstance(actions, Mapping) or not all(isinstance(name, str) for name in actions):
        raise InvalidRequestError("actions: expected a dict of tool names to their settings")
    return {name: _parse_action(name, fields) for name, fields in actions.items()}


class Describer:
    """A `describe` function that goes by the most specific key of `code` and `file`.

    `default` describes the other tools, and gives a target to those that have none of their own.
    """

    def __init__(
        self,
        code: Mapping[str, ActionSettings],
        file: Mapping[str, ActionSchema],
        default: Describe,
    ) -> None:
        self._actions = NameTable(code, {key: _from_file(table) for key, table in file.items()})
        self.default = default

    def __call__(self, tool: str, tool_input: Any) -> Mapping[str, Any] | None:
        action = self.find(tool)
        if action is None:
            return self.default(tool, tool_input)
        return action.describe(tool, tool_input, self.default)

    def find(self, tool: str) -> ActionSettings | None:
        if (found := self._actions.find(tool)) is None:
            return None
        key, action = found
        return action if action.type else replace(action, type=key)


def outline(describe: Describe, tool: str) -> Description:
    """Return what is known of a call whose input `describe` failed on."""
    action = describe.find(tool) if isinstance(describe, Describer) else None
    return parse_description(tool, {"action": action.type} if action else None)


def _from_file(table: ActionSchema) -> ActionSettings:
    target, subject = _filler("target", table.target), _filler("subject", table.subject)
    return ActionSettings(None, target, subject, table.policy, table.capture, table.record)


def _parse_action(name: str, fields: Mapping[str, Any]) -> ActionSettings:
    where = f"actions.{name}"
    with _naming(where):
        check_key(name)
    _check_keys(where, fields, (*_SHARED_KEYS, "policy"))
    kind, policy = fields.get("action", name), fields.get("policy")
    if not isinstance(kind, str) or not kind or kind.startswith("tenbri."):
        raise InvalidRequestError(f"{where}: action: expected a name that does not begin `tenbri.`")
    if policy is not None:
        with _naming(f"{where}: policy"):
            parse_policy(str(policy))
    target, subject = (_parse_fill(where, key, fields.get(key)) for key in ("target", "subject"))
    capture = _parse_capture(where, fields.get("capture", ()))
    record = _parse_record(where, fields)
    return ActionSettings(fields.get("action"), target, subject, policy, capture, record)


def _parse_fill(where: str, key: str, value: _Fill | str | None) -> _Fill | None:
    with _naming(f"{where}: {key}"):
        if isinstance(value, str):
            return _filler(key, Template(value))
        if value is not None and not callable(value):
            raise InvalidRequestError("expected a template or a function of the input")
        return value


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{where}: {error}") from None


def _filler(key: str, template: Template | None) -> _Fill | None:
    if template is None:
        return None
    # Without placeholders it is a pattern, for validation only. But a subject that is spelt out
    # must select its key, or erasing that subject would miss these calls.
    is_spelt_out = key == "subject" and "*" not in template.text
    return template.fill if template.has_placeholders or is_spelt_out else None


def _parse_capture(where: str, value: Any) -> tuple[str, ...]:
    parts = (value,) if isinstance(value, str) else value
    if not isinstance(parts, (list, tuple)) or any(p not in ("input", "output") for p in parts):
        raise InvalidRequestError(f'{where}: capture: expected a list of "input" and "output"')
    return tuple(parts)


def _chosen(fields: Mapping[str, Any], arguments: Any) -> Mapping[str, Any]:
    """A `describe` function can name the arguments to record, or give the values itself."""
    if isinstance(values := fields.get("record"), Mapping):
        _parse_record("describe", {"record": list(values)})
        return values
    return pick(_parse_record("describe", fields), arguments)


def _parse_record(where: str, fields: Mapping[str, Any]) -> tuple[str, ...]:
    if not (names := fields.get("record")):
        return ()
    with _naming(f"{where}: record"):
        return parse_record(names)


def _check_keys(where: str, fields: object, known: tuple[str, ...]) -> None:
    if not isinstance(fields, Mapping):
        raise InvalidRequestError(f"{where}: expected a dict, not {type(fields).__name__}")
    for key in fields:
        if key not in known:
            raise InvalidRequestError(f"{where}: unknown key {key!r}; expected {', '.join(known)}")


def _text(key: str, value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, (str, int)) or isinstance(value, bool):
        raise InvalidRequestError(f"the {key} must be a string, not {type(value).__name__}")
    return f"{value}".encode(errors="replace").decode()
