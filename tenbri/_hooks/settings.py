"""What we add to Claude Code's settings, and taking it out again. Pure."""

import copy
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tenbri._format.values import Json
from tenbri._format.wire import PASS_HEADER, PASS_VARIABLE
from tenbri._stores.bearer import TOKEN
from tenbri._stores.signer_address import is_loopback
from tenbri.errors import InvalidRequestError

EVENTS = (
    "PreToolUse",
    "PreSkillShellCommand",
    "PermissionRequest",
    "PermissionDenied",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "UserPromptSubmit",
    "Interrupt",
    "Stop",
    "SubagentStop",
    "SessionEnd",
    "ConfigChange",
)
GATES = ("PreToolUse", "PreSkillShellCommand", "ConfigChange")
"""These block when the signer does not answer. On any other event that would end the turn."""
CLIENT_HEADER, CLIENT_VARIABLE = "Tenbri-Client", "CLAUDE_CODE_ENTRYPOINT"
"""How Claude Code was started. Only in a terminal is it a person who answers its prompts."""
ANSWER_MARK = "tenbri"
"""A member of each answer, by which curl tells the signer from a server that agrees to anything."""
SECONDS = 30

_HEADERS = {
    "Authorization": f"Bearer ${TOKEN}",
    CLIENT_HEADER: f"${CLIENT_VARIABLE}",
    PASS_HEADER: f"${PASS_VARIABLE}",
}
_ENDPOINT = re.compile(r"https?://[^\s']+/v1/streams/[^/\s']+/hooks(?![/\w])")
_SOCKET = re.compile(r"--unix-socket ('[^']*'|\S+)")
_HEADERS_HELPER = f"""printf '{{"Authorization":"Bearer %s"}}' "${TOKEN}\""""
_LOGS_ENDPOINT = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"
_TELEMETRY = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/json",
    "OTEL_LOGS_EXPORT_INTERVAL": "1000",
}
_HIDDEN_TOKEN = {"name": TOKEN, "mode": "deny"}


class HookRoute(NamedTuple):
    """How a hook reaches the signer."""

    endpoint: str
    by_curl: bool
    socket: str | None = None

    @property
    def host(self) -> str:
        """Empty if the endpoint has been edited into something that is no URL."""
        with suppress(ValueError):
            return urlsplit(self.endpoint).hostname or ""
        return ""


def with_hooks(settings: Mapping[str, Any], route: HookRoute, *, telemetry: bool) -> Json:
    """Return a copy of `settings` whose only hooks of ours go by `route`."""
    result = without_hooks(settings)
    for event in EVENTS:
        hooks = _member(result, "hooks", dict)
        _member(hooks, event, list).append({"hooks": _hooks(event, route)})
    credentials = _member(_member(result, "sandbox", dict), "credentials", dict)
    _member(credentials, "envVars", list).append(dict(_HIDDEN_TOKEN))
    if telemetry:
        _member(result, "env", dict).update(
            _TELEMETRY, **{_LOGS_ENDPOINT: f"{route.endpoint}/logs"}
        )
        result["otelHeadersHelper"] = _HEADERS_HELPER
    return result


def without_hooks(settings: Mapping[str, Any]) -> Json:
    """Return a copy of `settings` with all that `with_hooks` adds taken out."""
    result = copy.deepcopy(dict(settings))
    for event, group, hook in list(_hooks_in(result)):
        if _route_of(hook) is not None:
            group["hooks"].remove(hook)
            if not group["hooks"]:
                _remove(result, ("hooks", event), group)
    _remove(result, ("sandbox", "credentials", "envVars"), _HIDDEN_TOKEN)
    if has_our_telemetry(result):
        result.pop("otelHeadersHelper")
        for name in (*_TELEMETRY, _LOGS_ENDPOINT):
            _remove(result, ("env",), name)
    return result


def routes_in(settings: Mapping[str, Any]) -> dict[HookRoute, set[str]]:
    """Return the events that each route has whole hooks for, as `with_hooks` writes them."""
    found: dict[HookRoute, set[str]] = {}
    for event, group, hook in _hooks_in(settings):
        if (route := _route_of(hook)) is not None:
            events = found.setdefault(route, set())
            is_whole = all(each in group["hooks"] for each in _hooks(event, route))
            if is_whole and group.get("matcher") in (None, "", "*"):
                events.add(event)
    return found


def has_our_telemetry(settings: Mapping[str, Any]) -> bool:
    env = settings.get("env")
    target = env.get(_LOGS_ENDPOINT) if isinstance(env, dict) else None
    is_ours = isinstance(target, str) and _ENDPOINT.fullmatch(target.removesuffix("/logs"))
    return bool(is_ours) and settings.get("otelHeadersHelper") == _HEADERS_HELPER


def other_exporter(settings: Mapping[str, Any]) -> str | None:
    """Return the name of a setting or variable that shows telemetry to be set up already."""
    settings = without_hooks(settings)
    env = settings.get("env")
    names = [name for name, value in env.items() if value] if isinstance(env, dict) else []
    taken = (name for name in names if name.startswith("OTEL_") or name in _TELEMETRY)
    return "otelHeadersHelper" if "otelHeadersHelper" in settings else next(taken, None)


def _hooks(event: str, route: HookRoute) -> list[Json]:
    failure = {"onFailure": "block"} if event in GATES else {}
    if route.by_curl:
        then = f" | grep '\"{ANSWER_MARK}\"' || exit {2 if event in GATES else 1}"
        return [{"type": "command", "command": _curl(route, then), "timeout": SECONDS, **failure}]
    how = {"headers": dict(_HEADERS), "allowedEnvVars": [TOKEN, CLIENT_VARIABLE, PASS_VARIABLE]}
    hook = {"type": "http", "url": route.endpoint, **how, "timeout": SECONDS, **failure}
    return [hook, _signer_check(route)] if event == "UserPromptSubmit" else [hook]


def _signer_check(route: HookRoute) -> Json:
    """Stops a prompt if what answers is not a signer, which an HTTP hook cannot tell.

    If curl fails, the prompt goes on: a failed HTTP hook blocks each tool anyway.
    """
    why = "The hooks of Tenbri reach a server that is not a signer. Run `tenbri hooks check`."
    block = shlex.quote(json.dumps({"decision": "block", "reason": why}))
    lines = [
        f"answer=$({_curl(route)}",
        ") || exit 0",
        f"case $answer in *'\"{ANSWER_MARK}\"'*) ;; *) echo {block};; esac",
    ]
    return {"type": "command", "command": "\n".join(lines), "timeout": SECONDS}


def _curl(route: HookRoute, then: str = "") -> str:
    """Return a shell command that sends the event. `then` continues its first line.

    The CLI runs one copy of equal commands from two settings files, but both of unequal ones. The
    signer tells those apart by User-Agent, so a changed command needs a new one.
    """
    options = f"--max-time {SECONDS - 5} -H @/dev/fd/3 --data-binary @-"
    if route.socket:
        options += f" --unix-socket {shlex.quote(route.socket)}"
    elif is_loopback(route.host):
        # A proxy would be sent the token and the event in plain text.
        options += " --noproxy '*' --user-agent curl-direct"
    lines = [
        # The headers come from a here-document, since anyone can read a command's arguments.
        f"curl -qsSfg {options} {shlex.quote(route.endpoint)} 3<<END{then}",
        *(f"{name}: {value}" for name, value in _HEADERS.items()),
        "Content-Type: application/json",
        "Expect:",
        "END",
    ]
    return "\n".join(lines)


def _route_of(hook: Mapping[str, Any]) -> HookRoute | None:
    text = str(hook.get("url") or hook.get("command"))
    if (found := _ENDPOINT.search(text)) is None:
        return None
    by_http = HookRoute(found[0], by_curl=False)
    if "url" in hook or hook == _signer_check(by_http):
        return by_http
    socket = _SOCKET.search(text)
    return HookRoute(found[0], True, socket[1].strip("'") if socket else None)


def _hooks_in(settings: Mapping[str, Any]) -> Iterator[tuple[str, Json, Json]]:
    hooks = settings.get("hooks")
    for event, groups in hooks.items() if isinstance(hooks, dict) else ():
        for group in _objects(groups):
            yield from ((event, group, hook) for hook in _objects(group.get("hooks")))


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _member(parent: Json, name: str, kind: type) -> Any:
    if not isinstance(value := parent.setdefault(name, kind()), kind):
        raise InvalidRequestError(f'"{name}": expected {"a list" if kind is list else "an object"}')
    return value


def _remove(parent: Any, path: tuple[str, ...], item: Any) -> bool:
    """Remove a list's item or an object's member, and whatever that leaves empty."""
    if not path:
        if isinstance(parent, list) and item in parent:
            parent.remove(item)
            return True
        return isinstance(parent, dict) and parent.pop(str(item), None) is not None
    if not isinstance(parent, dict) or not _remove(parent.get(path[0]), path[1:], item):
        return False
    if not parent[path[0]]:
        del parent[path[0]]
    return True
