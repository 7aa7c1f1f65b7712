"""Recording every session of the process. The patch of the SDK's internals.

`query()` and `ClaudeSDKClient.connect()` both build a `Query` and call its `start()`, whatever
was imported or built first. By then it holds its own copy of the options' hooks.
"""

import importlib
import inspect
import threading
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import anyio
import claude_agent_sdk
import wrapt

import tenbri
from tenbri._calls.describe import Describer, parse_actions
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
from tenbri._claude.targets import default_describe
from tenbri._format.values import Json
from tenbri._stream import outbox_of, settings_of

from ._bare import BARE, find_bare_mode, refuse_without_hooks
from ._callbacks import (
    MAX_MESSAGE_BYTES,
    Bound,
    hook_timeout,
    own_hooks,
    unwrap,
    wrap_ask,
    wrap_hook,
)
from ._guarding import guard_running_cli, new_guard
from ._old_cli import check_version
from ._sending import CLIENT_PATCHES, new_prompts, watch_prompts
from ._tap import Tap

PROBE_SECONDS = 5.0

_METHODS = ("start", "close", "_send_control_request")
_FIELDS = ("transport", "hooks", "can_use_tool")

_guard = threading.Lock()
_options: Callable[[], Options] | None = None
"""Gives each new session its options. None while recording is off."""
_installed: dict[tuple[Any, str], Any] = {}
"""Our wrapper of each method, by its class and name."""


def instrument(
    *,
    actions: Mapping[str, Mapping[str, Any]] | None = None,
    agent: Principal | None = None,
    approver: Approver | None = None,
    tools: Tools | None = None,
    fail_open: bool | None = None,
    timeout: float = 2.0,
    guard: bool = True,
) -> None:
    """Record every session that starts from now on, on the stream of `tenbri.init()`.

    Calling it again replaces the options. Raises `InvalidRequestError` for a wrong option, and
    `UnrecordedError` if this release of the SDK cannot be instrumented.
    """
    global _options
    code, selects, timeout = parse_actions(actions), parse_tools(tools), parse_timeout(timeout)
    principal = None if agent is None else tenbri.parse_principal(agent)
    who, guard = parse_approver(approver), parse_switch("guard", guard)
    lenient = None if fail_open is None else parse_fail_open(fail_open)

    def options() -> Options:
        log = tenbri.default()
        actor = principal or tenbri.current_agent() or log.agent
        return Options(
            outbox_of(log),
            None if actor is None else tenbri.parse_principal(actor),
            Describer(code, log.actions, default_describe),
            selects,
            who or parse_approver(log.approver),
            log.fail_open if lenient is None else lenient,
            timeout,
            guard=guard,
            is_principal_fixed=principal is not None,
        )

    with _guard:
        _install(_query_class(), "start", _start)
        for name, wrapper in CLIENT_PATCHES.items():
            _install(claude_agent_sdk.client.ClaudeSDKClient, name, wrapper)
        _options = options


def uninstrument() -> None:
    """Stop recording the sessions that start from now on. Those under way stay recorded."""
    global _options
    with _guard:
        _options = None
        # Under another library's patch ours cannot be lifted. It then passes every call on.
        for (owner, name), ours in list(_installed.items()):
            if vars(owner)[name] is ours:
                setattr(owner, name, _installed.pop((owner, name)).__wrapped__)


@contextmanager
def instrumented() -> Iterator[None]:
    """Record for the length of a block, then put back the options that were in force."""
    global _options
    before = _options
    if before is None:
        instrument()
    try:
        yield
    finally:
        if before is None:
            uninstrument()
        else:
            instrument()  # the block may have lifted the patch
            _options = before


def _install(owner: Any, name: str, wrapper: Any) -> None:
    ours, method = _installed.get((owner, name)), vars(owner)[name]
    if not any(layer is ours for layer in _layers(method)):
        _installed[owner, name] = wrapt.FunctionWrapper(method, wrapper)
        setattr(owner, name, _installed[owner, name])


def _layers(function: Any) -> Iterator[Any]:
    while function is not None:
        yield function
        function = getattr(function, "__wrapped__", None)


def _query_class() -> Any:
    try:
        query = importlib.import_module("claude_agent_sdk._internal.query").Query
    except ImportError, AttributeError:
        raise _moved("claude_agent_sdk._internal.query.Query") from None
    for name in _METHODS:
        if not callable(vars(query).get(name)):
            raise _moved(f"Query.{name}")
    parameters = inspect.signature(query.__init__, annotation_format=Format.FORWARDREF).parameters
    for name in _FIELDS:
        if name not in parameters and "kwargs" not in parameters:  # or another's wrapper
            raise _moved(f"Query({name}=...)")
    return query


def _moved(what: str) -> tenbri.UnrecordedError:
    return tenbri.UnrecordedError(
        f"claude-agent-sdk {claude_agent_sdk.__version__} has no {what}, so Tenbri cannot record "
        "its sessions: upgrade tenbri-claude-agent-sdk, or use TenbriHooks"
    )


async def _start(start: Any, query: Any, args: Any, kwargs: Any) -> Any:
    options = _options
    if options is not None and not hasattr(query, "_tenbri_sessions"):
        for name in _FIELDS:
            if not hasattr(query, name):
                raise _moved(f"Query.{name}")
        query._tenbri_sessions = sessions = _sessions(query, default := options())
        _add_callbacks(query, sessions)
        _watch_start(query, sessions, _share_guard(query, sessions))
        if isinstance(limit := getattr(query.transport, "_max_buffer_size", None), int):
            query.transport._max_buffer_size = max(limit, MAX_MESSAGE_BYTES)
        turns = settings_of(tenbri.default()).turns
        prompts = new_prompts(_options_of(query.transport), default, turns=turns)
        _watch_close(query, sessions, watch_prompts(query.transport, prompts, default))
        query.transport = Tap(query.transport, sessions, prompts)
    return await start(*args, **kwargs)


def _sessions(query: Any, default: Options) -> list[Session]:
    """Return a session for each stream: the default one, and those of any `TenbriHooks`.

    Their options come first. Their calls are recorded here, where the messages can be seen too.
    """
    before = [hook for each in query.hooks.get("PreToolUse", ()) for hook in each["hooks"]]
    found = [hook.session for hook in before if isinstance(hook, Bound) and hook.inner is None]
    ask = query.can_use_tool
    while isinstance(ask, Bound):
        if ask.session not in found and ask.session.recorder.stream == default.recorder.stream:
            found.append(ask.session)
        ask = ask.inner
    streams: dict[str, list[Options]] = {}
    for options in [*(each for session in found for each in session.options), default]:
        streams.setdefault(options.recorder.stream, []).append(options)
    return [Session(options) for options in streams.values()]


def _add_callbacks(query: Any, sessions: Sequence[Session]) -> None:
    streams = {session.recorder.stream for session in sessions}

    def theirs(callback: Any, wrap: Callable[[Session, Any], Any]) -> Any:
        if (
            callback := unwrap(callback, lambda other: other.recorder.stream in streams)
        ) is not None:
            for session in sessions:
                callback = wrap(session, callback)
        return callback

    hooks: dict[str, list[Json]] = {}
    for session in sessions:
        for event, hook in own_hooks(session, alone=False).items():
            matcher = {"matcher": None, "hooks": [hook], "timeout": hook_timeout(session)}
            hooks.setdefault(event, []).append(matcher)
    for event, matchers in query.hooks.items():
        for matcher in matchers:
            watched = [theirs(hook, _wrapper_for(event)) for hook in matcher["hooks"]]
            if watched := [hook for hook in watched if hook is not None]:
                hooks.setdefault(event, []).append({**matcher, "hooks": watched})
    query.hooks = hooks
    query.can_use_tool = theirs(query.can_use_tool, wrap_ask)


def _wrapper_for(event: str) -> Callable[[Session, Any], Any]:
    return lambda session, hook: wrap_hook(session, event, hook)


def _share_guard(query: Any, sessions: Sequence[Session]) -> Guard:
    recordings = (each for session in sessions for each in session.options)
    guard = new_guard(recordings, _options_of(query.transport))
    for session in sessions:
        session.guard = guard
    return guard


def _options_of(transport: Any) -> claude_agent_sdk.ClaudeAgentOptions | None:
    options = getattr(transport, "_options", None)
    return options if isinstance(options, claude_agent_sdk.ClaudeAgentOptions) else None


def _watch_start(query: Any, sessions: Sequence[Session], guard: Guard) -> None:
    send, transport = query._send_control_request, query.transport

    async def ask(request: Json) -> Any:
        with suppress(Exception):  # an older CLI
            return await send(request, timeout=PROBE_SECONDS)

    async def send_watched(request: Json, *args: Any, **kwargs: Any) -> Any:
        if request.get("subtype") != "initialize":
            return await send(request, *args, **kwargs)
        ours = (request.get("hooks") or {}).get("PreToolUse", ())
        if len(ours) < len(sessions):
            raise _moved("hooks in its initialize request")
        for session, matcher in zip(sessions, ours, strict=False):
            # Set on the wire: as `on_failure`, the SDK would refuse a CLI that predates it.
            if not session.fail_open:
                matcher["onFailure"] = "block"
        for matcher in request["hooks"].get("PreSkillShellCommand", ())[: len(sessions)]:
            if not all(session.fail_open for session in sessions):
                matcher["onFailure"] = "block"
        response = await send(request, *args, **kwargs)
        if "pid" in response:  # a stand-in for the CLI might never answer
            about = await ask({"subtype": "get_binary_version"}) or {}
            check_version(sessions, about.get("version"))
            await guard_running_cli(guard, ask, response)
        if why := await _why_hooks_are_off(ask, response, transport):
            refuse_without_hooks(sessions, why)
        return response

    query._send_control_request = send_watched


async def _why_hooks_are_off(ask: Any, response: Json, transport: Any) -> str | None:
    if response.get("hooks_applied") is False:
        return "its CLI was running already, and took no hooks"
    listing = None
    if "hooks_applied" in response:  # a stand-in for the CLI might never answer
        listing = await ask({"subtype": "get_hooks_listing"})
    if listing is not None and not listing.get("bareMode"):
        return None
    options = _options_of(transport)
    return (find_bare_mode(options) if options else None) or (BARE if listing else None)


def _watch_close(query: Any, sessions: Sequence[Session], end_prompts: Callable[[], None]) -> None:
    close = query.close

    async def close_watched() -> None:
        # First, while a `can_use_tool` that is still waiting shows that its tool has not run.
        for session in sessions:
            session.end_all()
        with anyio.CancelScope(shield=True):
            try:
                await close()
            finally:
                end_prompts()
                for session in sessions:
                    session.end_all()
                    for options in session.options:
                        await options.outbox.settle(options.patience)

    query.close = close_watched
