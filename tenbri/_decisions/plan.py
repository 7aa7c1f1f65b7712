"""What `decision()` was told, checked once, and what that makes of one run's arguments."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tenbri._calls.describe import ActionSettings, Describer
from tenbri._calls.options import Principal, parse_fail_open
from tenbri._calls.outbox import Outbox
from tenbri._format.canonical import as_bytes
from tenbri._format.labels import pick
from tenbri._format.template import Template
from tenbri._format.values import Json, parse_policy, parse_principal
from tenbri._recorder.protocol import Content
from tenbri.errors import InvalidRequestError

from .arguments import Attributes, as_json

Text = str | Callable[..., Any]
Inputs = Iterable[Any] | Callable[..., Iterable[Any]]

_INPUT = "(ref, version, content), or a dict of ref, version and content or digest"


@dataclass(frozen=True, slots=True)
class Venue:
    """The stream that a decision is recorded on, and what `init()` said about it."""

    outbox: Outbox
    actions: Describer
    agent: str | None
    fail_open: bool
    timeout: float


@dataclass(frozen=True, slots=True)
class Given:
    """The arguments of one run. A block has only `named` ones, and its text is no template."""

    named: Mapping[str, Any]
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    is_block: bool = False

    def fill(self, setting: Any) -> Any:
        if callable(setting):
            return setting(*self.args, **self.kwargs)
        if isinstance(setting, str) and not self.is_block:
            return Template(setting).fill(Attributes(self.named))
        return setting


@dataclass(frozen=True, slots=True)
class Plan:
    action: str
    target: Text | None = None
    policy: str | None = None
    inputs: Inputs | None = None
    subject: Text | None = None
    principal: Principal | None = None
    fail_open: bool | None = None
    approver: Text | None = None

    def checked(self) -> Plan:
        action, inputs = self.action, self.inputs
        if not isinstance(action, str) or not action or action.startswith("tenbri."):
            raise InvalidRequestError(
                'decision: expected a name that does not begin `tenbri.`, as in decision("refund")'
            )
        if self.policy is not None:
            parse_policy(str(self.policy))
        if self.principal is not None:
            parse_principal(self.principal)
        if self.fail_open is not None:
            parse_fail_open(self.fail_open)
        if inputs is None or callable(inputs):
            return self
        inputs = _listed(inputs)  # an iterator would serve only the first run
        _parse_inputs(inputs)
        return replace(self, inputs=inputs)

    def describe(self, table: ActionSettings | None, given: Given) -> Json:
        """Return what a `describe` function would. What the code says wins over `table`."""
        fields: Json = {}
        if table is not None:
            table = replace(
                table,
                target=table.target if self.target is None else None,
                subject=table.subject if self.subject is None else None,
            )
            fields = table.describe(self.action, Attributes(given.named), lambda *_: None)
            chosen = pick(table.record, Attributes(given.named))
            fields["record"] = {name: as_json(value) for name, value in chosen.items()}
        inputs, contents = _parse_inputs(_listed(given.fill(self.inputs) or ()))
        own = {
            "action": self.action,
            "target": given.fill(self.target),
            "subject": given.fill(self.subject),
            "rule": self.policy,
            "inputs": [*contents, *inputs],
        }
        return fields | {name: value for name, value in own.items() if value is not None}


def _listed(inputs: object) -> list[Any]:
    if isinstance(inputs, (str, bytes, Mapping)) or not isinstance(inputs, Iterable):
        raise InvalidRequestError(
            f"inputs: expected a list of {_INPUT}. A block's own arguments go in arguments="
        )
    return list(inputs)


def _parse_inputs(inputs: list[Any]) -> tuple[list[Json], list[Content]]:
    """Return those that come with a digest, and those that need one."""
    digested, contents = [], []
    for item in inputs:
        if isinstance(item, Mapping) and set(item) == {"ref", "version", "digest"}:
            digested.append(dict(item))
            continue
        if isinstance(item, Mapping) and set(item) == {"ref", "version", "content"}:
            item = item["ref"], item["version"], item["content"]
        if not isinstance(item, (tuple, list)) or len(item) != 3:
            raise InvalidRequestError(f"inputs: expected each to be {_INPUT}")
        contents.append(Content(str(item[0]), str(item[1]), as_bytes(item[2])))
    return digested, contents
