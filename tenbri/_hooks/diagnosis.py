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
from tenbri._claude.versions import Version, ask_version, parse_version, spelt
from tenbri._format.values import Json
from tenbri._stores.bearer import TOKEN
from tenbri._stores.signer_address import is_loopback

from .settings import EVENTS, HookRoute, routes_in

Found = Sequence[tuple[str, Path, Json]]
"""The scope, path and content of each settings file, the weakest first."""

BLOCKS_ON_FAILURE = (2, 1, 295)
"""The first Claude Code that takes `onFailure`. Before it, a failed HTTP hook lets the tool run."""
HOOKS_SKIP_PROXY, LOGS_SKIP_PROXY = (2, 1, 337), (2, 1, 294)
"""The first that are known to send hooks, and telemetry, to loopback and not to a proxy."""
REPORTS_SKILL_COMMANDS = (2, 1, 332)
_SILENCERS = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


def needs_curl(found: Found, route: HookRoute) -> str | None:
    """Return why an HTTP hook would not do on this machine, if it would not."""
    if (where := _setting(found, "sandbox", "enabled")) and where[1] is True:
        return f"{where[0]} turns the sandbox on, which keeps HTTP hooks from the signer"
    if old := _claude_before(BLOCKS_ON_FAILURE):
        return f"{old} runs a tool whose HTTP hook fails"
    if (name := _proxy_to_loopback(found, route)) and (old := _claude_before(HOOKS_SKIP_PROXY)):
        return f"{old} would send HTTP hooks to the proxy in {name}"
    return out_of_http_reach(route)


def telemetry_leak(found: Found, route: HookRoute) -> str | None:
    """Return how telemetry for the signer would give the token away, if it would."""
    if (name := _proxy_to_loopback(found, route)) and (old := _claude_before(LOGS_SKIP_PROXY)):
        return f"{old} may send telemetry, with the token in plain text, to the proxy in {name}"
    return None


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
    _, skills_are_off = _setting(found, "disableSkillShellExecution") or (None, False)
    if not skills_are_off and (old := _claude_before(REPORTS_SKILL_COMMANDS)):
        yield (
            f"{old} runs the shell commands in skills and slash commands without a hook: "
            "update it, or set disableSkillShellExecution"
        )
    rejected = rejected_settings()
    for scope, path, route, events in ours:
        for line in (line for line in rejected if line.startswith(str(path))):
            yield f"Claude Code ignores a settings file that has a mistake, hooks and all: {line}"
        if missing := [event for event in EVENTS if event not in events]:
            again = f"install again with --scope {scope}{' --curl' if route.by_curl else ''}"
            yield f"{path} lacks or has changed the hook for {', '.join(missing)}: {again}"
        if route.by_curl and shutil.which("curl") is None:
            yield f"the hooks in {path} run curl, which is not on PATH, so every tool is blocked"
        if not route.by_curl:
            if why := needs_curl(found, route):
                yield f"{why}: install again with --scope {scope} --curl"
            yield from _restrictions(found, route)


def token_in(found: Found) -> str | None:
    """Return the token that Claude Code would send."""
    _, token = _variable(found, TOKEN)
    return str(token) if token else None


def _claude_before(release: Version) -> str | None:
    """Return the name and version of the `claude` on PATH, if it is older than `release`."""
    path = shutil.which("claude")
    version = parse_version(ask_version(path, {})) if path else None
    return f"Claude Code {spelt(version)}" if version is not None and version < release else None


def _proxy_to_loopback(found: Found, route: HookRoute) -> str | None:
    """Return the variable that names a proxy, if the signer is on loopback and not exempt."""
    exempt = str(_variable(found, "no_proxy")[1] or _variable(found, "NO_PROXY")[1] or "")
    if not is_loopback(route.host) or exempt == "*" or route.host in re.split(r"[,\s]+", exempt):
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
