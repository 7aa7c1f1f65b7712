"""TenbriHooks: recording chosen sessions on a stream that the application opened itself."""

import dataclasses
from typing import Any, cast

from claude_agent_sdk import CanUseTool, ClaudeAgentOptions, HookMatcher

import tenbri
from tenbri._calls.describe import Describe
from tenbri._calls.options import (
    Approver,
    Options,
    Principal,
    parse_approver,
    parse_fail_open,
    parse_switch,
    parse_timeout,
)
from tenbri._calls.session import Session
from tenbri._calls.tools import Tools, parse_tools
from tenbri._claude.guard import Guard
from tenbri._claude.hooks import Callback
from tenbri._claude.targets import default_describe
from tenbri._stream import outbox_of

from ._bare import find_bare_mode, refuse_without_hooks
from ._callbacks import MAX_MESSAGE_BYTES, hook_timeout, own_hooks, unwrap, wrap_ask, wrap_hook
from ._guarding import expected_sandbox, guard_options, new_guard
from ._old_cli import check_version, version_of


class TenbriHooks:
    """Hooks that record the tool calls of `principal` on `log`.

    They use no default stream, no environment and no `tenbri.toml`. Hooks are not told when a
    session ends, so close this afterwards, or use it as a `with` or `async with` block.
    """

    def __init__(
        self,
        log: tenbri.Tenbri | tenbri.AsyncTenbri,
        principal: Principal,
        *,
        tools: Tools | None = None,
        describe: Describe | None = None,
        approver: Approver | None = None,
        fail_open: bool = False,
        timeout: float = 2.0,
        guard: bool = True,
    ) -> None:
        if not isinstance(log, (tenbri.Tenbri, tenbri.AsyncTenbri)):
            expected = "an open Tenbri or AsyncTenbri"
            raise tenbri.InvalidRequestError(f"log: expected {expected}, not {type(log).__name__}")
        if describe is not None and not callable(describe):
            raise tenbri.InvalidRequestError("describe: expected a function of (tool, input)")
        self._options = Options(
            outbox_of(log).another(),
            tenbri.parse_principal(principal),
            describe or default_describe,
            parse_tools(tools),
            parse_approver(approver),
            parse_fail_open(fail_open),
            parse_timeout(timeout),
            guard=parse_switch("guard", guard),
        )
        self._session = Session([self._options])
        self._guard: Guard | None = None

    def instrument(self, options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
        """Return a copy of `options` whose sessions are recorded.

        Raises `UnrecordedError` if they would start the CLI with its hooks switched off, or one
        that is too old.
        """
        options, session = options or ClaudeAgentOptions(), self._session
        if why := find_bare_mode(options):
            refuse_without_hooks([session], why)
        check_version([session], version_of(options))
        options = guard_options(self._renew_guard(options), options)
        hooks: dict[Any, list[HookMatcher]] = {
            event: [HookMatcher(hooks=[hook], timeout=hook_timeout(session))]
            for event, hook in own_hooks(session, alone=True).items()
        }
        for event, matchers in (options.hooks or {}).items():
            for matcher in matchers:
                theirs = filter(None, map(self._unwrap, matcher.hooks))
                if watched := [wrap_hook(session, event, hook) for hook in theirs]:
                    hooks.setdefault(event, []).append(dataclasses.replace(matcher, hooks=watched))
        ask = options.can_use_tool and self.can_use_tool(options.can_use_tool)
        limit = max(options.max_buffer_size or 0, MAX_MESSAGE_BYTES)
        return dataclasses.replace(options, hooks=hooks, can_use_tool=ask, max_buffer_size=limit)

    def can_use_tool(self, callback: CanUseTool) -> CanUseTool:
        """Return `callback`, wrapped so that what it allows and denies is recorded."""
        if not callable(callback):
            raise tenbri.InvalidRequestError("can_use_tool: expected an async function")
        return wrap_ask(self._session, cast(Callback, self._unwrap(callback)))

    def close(self) -> None:
        """End every call that is still open, and return once all outcomes are durable.

        The stream stays open, and these hooks can record further sessions.
        """
        self._session.end_all()
        self._options.outbox.settle_blocking(self._options.patience)

    async def aclose(self) -> None:
        """Like `close()`, without blocking the event loop."""
        self._session.end_all()
        await self._options.outbox.settle(self._options.patience)

    def __enter__(self) -> TenbriHooks:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    async def __aenter__(self) -> TenbriHooks:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.aclose()

    def _renew_guard(self, options: ClaudeAgentOptions) -> Guard:
        guard, sandbox = new_guard([self._options], options), expected_sandbox(options)
        # A hook is not told which options its session has, so a sandbox counts only if all have it.
        if self._guard is None or self._guard.sandbox == sandbox:
            guard.sandbox = sandbox
        self._guard = self._session.guard = guard
        return guard

    def _unwrap(self, callback: Callback) -> Callback | None:
        return unwrap(
            callback, lambda other: other.recorder.stream == self._session.recorder.stream
        )
