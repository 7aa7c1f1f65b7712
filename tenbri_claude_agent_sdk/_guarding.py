"""Giving the guard's rules to the CLI, beside the user's own, and learning of its sandbox."""

import dataclasses
import json
import os
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions

from tenbri._calls.faults import logger
from tenbri._calls.options import Options
from tenbri._claude.guard import Guard, Sandbox, deny_rules, parse_sandbox, places_of, with_rules
from tenbri._claude.guard.places import spellings
from tenbri._format.values import Json

Ask = Callable[[Json], Awaitable[Json | None]]
"""Sends the CLI a control request. Gives None if the CLI does not take it."""

_NO_RULES = "tenbri: the CLI took no deny rules, so searches and scripts can still reach the keys"


def new_guard(recordings: Iterable[Options], options: ClaudeAgentOptions | None) -> Guard:
    places = places_of(each.recorder.folders for each in recordings if each.guard)
    if options is None:
        return Guard(places, os.environ)
    return Guard(places, {**os.environ, **options.env}, str(options.cwd or "."))


async def guard_running_cli(guard: Guard, ask: Ask, greeting: Json) -> None:
    """Add the rules to a CLI that has just answered `initialize` with `greeting`."""
    if not guard.places:
        return
    if (settings := await ask({"subtype": "get_settings"})) is None:
        logger.warning(_NO_RULES)
        return
    # A member that is applied replaces the one that the `settings` option gave.
    given = {each["source"]: each["settings"] for each in settings.get("sources", ())}
    merged = with_rules(given.get("flagSettings", {}), deny_rules(guard.places))
    added = {"permissions": merged["permissions"]}
    effective = settings.get("effective", {})
    is_taken = await ask({"subtype": "apply_flag_settings", "settings": added}) is not None
    if not is_taken or effective.get("allowManagedPermissionRulesOnly"):
        logger.warning(_NO_RULES)
    elif sandbox := parse_sandbox(effective.get("sandbox")):
        status = await ask({"subtype": "get_sandbox_dialog"}) or {}
        works = status.get("enabled") and not status.get("dependencies", {}).get("errors")
        guard.sandbox = sandbox if greeting.get("sandbox_enabled", True) and works else None


def guard_options(guard: Guard, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
    """Return a copy of `options` that starts the CLI with the rules."""
    if not (rules := deny_rules(guard.places)):
        return options
    if (inline := _inline_settings(options)) is not None:
        return dataclasses.replace(options, settings=json.dumps(with_rules(inline, rules)))
    # The CLI takes one `--settings`. Copying the user's file into it would move the file's
    # relative paths, and show its secrets in the process list. Managed settings are added to it,
    # but an administrator's can displace them, so the rules are given in the other ways too.
    managed = json.loads(options.extra_args.get("managed-settings") or "{}")
    extra_args = {**options.extra_args, "managed-settings": json.dumps(with_rules(managed, rules))}
    return dataclasses.replace(
        options,
        extra_args=extra_args,
        disallowed_tools=list(dict.fromkeys([*options.disallowed_tools, *rules])),
        sandbox=options.sandbox and _with_mounts(options.sandbox, guard),
    )


def expected_sandbox(options: ClaudeAgentOptions) -> Sandbox | None:
    """Return the sandbox that `options` ask for, if this machine can run it."""
    block = (_inline_settings(options) or {}).get("sandbox")
    block = {**(block if isinstance(block, dict) else {}), **(options.sandbox or {})}
    path = options.env.get("PATH")
    works = sys.platform == "darwin" or all(shutil.which(n, path=path) for n in ("bwrap", "socat"))
    return parse_sandbox(block) if works else None


def _inline_settings(options: ClaudeAgentOptions) -> Json | None:
    """Return the settings that are given as JSON text, or None if they are given another way."""
    if "settings" in options.extra_args:
        return None
    with suppress(ValueError):
        if isinstance(settings := json.loads(str(options.settings or "{}")), dict):
            return settings
    return None


def _with_mounts(sandbox: Any, guard: Guard) -> Any:
    filesystem = dict(sandbox.get("filesystem") or {})
    for place in guard.places:
        for name in ("denyRead", "denyWrite") if place.secret else ("denyWrite",):
            filesystem[name] = [*(filesystem.get(name) or ()), *spellings(place)]
    return {**sandbox, "filesystem": filesystem}
