"""Whether Claude Code, started here and now, would be recorded, and if not, why."""

import ipaddress
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from socket import getaddrinfo
from typing import Any

from tenbri._claude.signals import is_on
from tenbri._claude.versions import ask_version, parse_version, spelt
from tenbri._format.values import Json
from tenbri._stores.bearer import TOKEN
from tenbri._stores.signer_address import is_loopback

from .settings import EVENTS, HookRoute, routes_in

Found = Sequence[tuple[str, Path, Json]]
"""The scope, path and content of each settings file, the weakest first."""

BLOCKS_ON_FAILURE = (2, 1, 295)
"""The first Claude Code that takes `onFailure`. Before it, a failed HTTP hook lets the tool run."""
SKIPS_PROXY = (2, 1, 337)
"""The first Claude Code that is known to send a hook for loopback past the proxy."""
_SILENCERS = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


def needs_curl(found: Found, route: HookRoute) -> str | None:
    """Return why an HTTP hook would not do on this machine, if it would not."""
    if (where := _setting(found, "sandbox", "enabled")) and where[1] is True:
        return f"{where[0]} turns the sandbox on, which keeps HTTP hooks from the signer"
    path = shutil.which("claude")
    version = parse_version(ask_version(path, {})) if path else None
    if version is not None and version < BLOCKS_ON_FAILURE:
        return f"Claude Code {spelt(version)} runs a tool whose HTTP hook fails"
    if version is not None and version < SKIPS_PROXY and (name := _proxy_to_loopback(found, route)):
        return f"Claude Code {spelt(version)} would send HTTP hooks to the proxy in {name}"
    return out_of_http_reach(route)


def out_of_http_reach(route: HookRoute) -> str | None:
    """Claude Code sends an HTTP hook only to loopback or to a public address."""
    if is_loopback(host := route.host):
        return None
    try:
        addresses = [ipaddress.ip_address(each[4][0]) for each in getaddrinfo(host, None)]
    except OSError, ValueError:
        return f"{host} has no address here, and Claude Code sends no HTTP hook to a private one"
    if all(each.is_global or each.is_loopback for each in addresses):
        return None
    return f"{host} has a private address, to which Claude Code sends no HTTP hook"


def rejected_settings() -> list[str]:
    """Return what Claude Code finds so wrong in a settings file that it ignores the whole file.

    Each line begins with the file's path. Only Claude Code knows what its settings may hold.
    """
    if (path := shutil.which("claude")) is None:
        return []
    env = {**os.environ, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    try:
        done = subprocess.run(
            [path, "doctor"], stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=20
        )
    except OSError, subprocess.TimeoutExpired:
        return []
    said = done.stdout.decode(errors="replace").partition("\nInvalid settings\n")[2]
    lines = re.findall(r"^- (.*)", said.partition("\n\n")[0], re.MULTILINE)
    return [line for line in lines if not re.search(r"\b(skipped|ignored)\b", line)]


def installed(found: Found) -> list[tuple[str, Path, HookRoute, set[str]]]:
    return [
        (scope, path, route, events)
        for scope, path, settings in found
        for route, events in routes_in(settings).items()
    ]


def faults(found: Found) -> Iterator[str]:
    """Give each reason, short of asking the signer, why calls would go unrecorded or be blocked."""
    if not (ours := installed(found)):
        yield "no settings file has Tenbri's hooks: run `tenbri hooks install URL`"
        return
    is_managed = any(scope == "managed" for scope, *_ in ours)
    managed = [each for each in found if each[0] == "managed"]
    switches = [_setting(managed if is_managed else found, "disableAllHooks")]
    switches.append(None if is_managed else _setting(managed, "allowManagedHooksOnly"))
    for switch, name in zip(switches, ("disableAllHooks", "allowManagedHooksOnly"), strict=True):
        if switch and switch[1]:
            yield f"{switch[0]} sets {name}, which switches the hooks off"
    for name in () if is_managed else _SILENCERS:
        where, value = _variable(found, name)
        if is_on(value):
            yield f"{where} sets {name}, which switches the hooks off"
    rejected = rejected_settings()
    for _, path, route, events in ours:
        for line in (line for line in rejected if line.startswith(str(path))):
            yield f"Claude Code ignores a settings file that has a mistake, hooks and all: {line}"
        if missing := [event for event in EVENTS if event not in events]:
            yield f"{path} lacks or has changed the hook for {', '.join(missing)}: install again"
        if route.by_curl and shutil.which("curl") is None:
            yield f"the hooks in {path} run curl, which is not on PATH, so every tool is blocked"
        if not route.by_curl:
            if why := needs_curl(found, route):
                yield f"{why}: install again with --curl"
            yield from _restrictions(found, route)


def token_in(found: Found) -> str | None:
    """Return the token that Claude Code would send."""
    _, token = _variable(found, TOKEN)
    return str(token) if token else None


def _proxy_to_loopback(found: Found, route: HookRoute) -> str | None:
    """Return the variable that names a proxy, if the signer is on loopback and not exempt."""
    exempt = str(_variable(found, "no_proxy")[1] or _variable(found, "NO_PROXY")[1] or "")
    if not is_loopback(route.host) or {"*", route.host} & set(re.split(r"[,\s]+", exempt)):
        return None
    names = "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"
    return next((name for name in names if _variable(found, name)[1]), None)


def _variable(found: Found, name: str) -> tuple[object, Any]:
    """Return where a variable of Claude Code's is set, and its value. Settings win."""
    return _setting(found, "env", name) or ("the environment", os.environ.get(name))


def _restrictions(found: Found, route: HookRoute) -> Iterator[str]:
    for name, needed in (
        ("allowedHttpHookUrls", route.endpoint),
        ("httpHookAllowedEnvVars", TOKEN),
    ):
        lists = [each[name] for *_, each in found if isinstance(each.get(name), list)]
        if lists and not any(fnmatchcase(needed, str(item)) for each in lists for item in each):
            yield f"{name} leaves out {needed}"


def _setting(found: Found, *names: str) -> tuple[Path, Any] | None:
    """Return the file whose value wins, and that value."""
    for _, path, settings in reversed(found):
        value: Any = settings
        for name in names:
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            return path, value
    return None
