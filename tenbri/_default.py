"""The process's default stream."""

from __future__ import annotations  # or inspect.signature() fails on what is imported late

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._calls.options import Principal, parse_fail_open
from ._config import Path, load_config
from ._stores.location import Location, names_signer
from ._stream import Tenbri, open_stream, venue_of
from .errors import InvalidRequestError

if TYPE_CHECKING:
    from ._decisions.decision import Decision
    from ._decisions.plan import Inputs, Text

# The default is the latest that is still open, so closing one restores the one before.
_DEFAULTS: list[Tenbri] = []


def init(
    stream: Location | None = None,
    *,
    keys: Path | None = None,
    agent: str | None = None,
    approver: str | None = None,
    schema: Path | None = None,
    key: str | None = None,
    fail_open: bool = False,
) -> Tenbri:
    """Open or create a stream and make it the default, until it is closed or the process exits.

    What is not passed comes from the `TENBRI_*` variables, then from `tenbri.toml`. If this
    raises, the default stays as it was.
    """
    _check_signer_is_used(stream)
    config = load_config(stream=stream, keys=keys, agent=agent, approver=approver, schema=schema)
    settings = config.settings(fail_open=parse_fail_open(fail_open))
    return make_default(
        open_stream(
            config.open_store(),
            keys=config.keys,
            key=key,
            create=True,
            settings=settings,
            witnesses=config.witnesses,
        )
    )


def _check_signer_is_used(stream: Location | None) -> None:
    """An argument wins over a variable. But whoever deploys a signer must not get local keys."""
    if not isinstance(stream, (str, os.PathLike)) or names_signer(os.fspath(stream)):
        return
    if names_signer(os.environ.get("TENBRI_STREAM", "")):
        raise InvalidRequestError(
            "TENBRI_STREAM names a signer, but init() was given another location, so the signer "
            "would record nothing: call init() with no location, or unset TENBRI_STREAM"
        )


def make_default(log: Tenbri) -> Tenbri:
    _DEFAULTS[:] = [*(earlier for earlier in _DEFAULTS if not earlier.closed), log]
    return log


def default() -> Tenbri:
    """Return the stream that `init()` opened."""
    for log in reversed(_DEFAULTS):
        if not log.closed:
            return log
    raise InvalidRequestError("Tenbri is not initialized: call tenbri.init() first")


def decision(
    action: str,
    target: Text | None = None,
    *,
    policy: str | None = None,
    inputs: Inputs | None = None,
    subject: Text | None = None,
    principal: Principal | None = None,
    fail_open: bool | None = None,
    approver: Text | None = None,
    arguments: Mapping[str, Any] | None = None,
) -> Decision:
    """Record each run of a function, or a `with` block, in the stream that is then the default.

    The code runs only once its intent is durable, and any `approver`'s approval. Otherwise the
    error that prevented that is raised. What is not given comes from `tenbri.toml`.
    """
    from ._decisions.decision import Decision, Plan  # most programs make none

    plan = Plan(action, target, policy, inputs, subject, principal, fail_open, approver)
    return Decision(plan, lambda: venue_of(default()), arguments)


def instrument_claude_agent_sdk(**options: Any) -> None:
    """Record each Claude Agent SDK session that starts from now on in the default stream.

    Takes `actions`, `agent`, `approver`, `tools`, `fail_open`, `timeout` and `guard`.
    """
    try:
        from tenbri_claude_agent_sdk import instrument  # the SDK is slow to import
    except ModuleNotFoundError as error:
        message = f"instrumenting needs the module {error.name}, which is not installed"
        raise ImportError(message, name=error.name) from error
    instrument(**options)
