"""What to record, as whom, and where: the options, checked once."""

import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenbri._format.values import parse_principal
from tenbri._recorder.protocol import Recorder
from tenbri.errors import InvalidRequestError

from .describe import Describe
from .outbox import Outbox
from .scope import Scope

Principal = str | Mapping[str, str]
ApproverFunction = Callable[[str, Any, Any], Principal | Awaitable[Principal | None] | None]
Approver = Principal | ApproverFunction

SETTLE_SECONDS = 30.0


class Vocabulary(NamedTuple):
    """Where in `ext` the entries of a call keep their details, and the refs of its two digests."""

    namespace: str
    input: str
    output: str


TOOLS = Vocabulary("claude", "claude:tool_input", "claude:tool_output")
DECISIONS = Vocabulary("tenbri", "tenbri:arguments", "tenbri:result")


@dataclass(frozen=True, slots=True)
class Options:
    outbox: Outbox
    principal: Mapping[str, str] | None
    describe: Describe
    selects: Callable[[str], object]
    approver: ApproverFunction | None
    fail_open: bool
    timeout: float
    guard: bool = True
    names: Vocabulary = TOOLS
    is_principal_fixed: bool = True
    """If not, an `agent()` block around a prompt comes before `principal`."""

    def actor(self, scope: Scope) -> Mapping[str, str]:
        """Return who acts in `scope`. Raises `InvalidRequestError` if nothing says."""
        if scope.agent is not None and not self.is_principal_fixed:
            return parse_principal(scope.agent)
        if self.principal is None:
            raise InvalidRequestError(
                "no principal: pass agent= to tenbri.init(), set TENBRI_AGENT, "
                'or use with tenbri.agent("agent:...")'
            )
        return self.principal

    def has_actor(self, scope: Scope) -> bool:
        return self.principal is not None or scope.agent is not None

    @property
    def recorder(self) -> Recorder:
        return self.outbox.recorder

    @property
    def patience(self) -> float:
        """How long a session's end waits for outcomes. No outage may stall one that fails open."""
        return self.timeout if self.fail_open else max(self.timeout, SETTLE_SECONDS)


def parse_approver(approver: Approver | None) -> ApproverFunction | None:
    if approver is None or callable(approver):
        return approver
    principal = parse_principal(approver)
    return lambda *_: principal


def parse_fail_open(fail_open: bool) -> bool:
    return parse_switch("fail_open", fail_open)


def parse_switch(name: str, value: bool) -> bool:
    if not isinstance(value, bool):  # the string "false" must not switch it on
        raise InvalidRequestError(f"{name}: expected True or False, not {value!r}")
    return value


def parse_timeout(timeout: float) -> float:
    if type(timeout) not in (int, float) or not 0 < timeout < math.inf:
        raise InvalidRequestError(f"timeout: expected a number of seconds above 0, not {timeout!r}")
    return float(timeout)
