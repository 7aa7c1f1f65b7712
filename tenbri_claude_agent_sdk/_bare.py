"""Bare mode, in which the CLI silently calls none of the SDK's hooks."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions

import tenbri
from tenbri._calls.faults import logger
from tenbri._calls.session import Session
from tenbri._claude.signals import is_on

_VARIABLE = "CLAUDE_CODE_SIMPLE"
BARE = f"the CLI's hooks are switched off by bare mode (--bare or {_VARIABLE})"


def find_bare_mode(options: ClaudeAgentOptions) -> str | None:
    """Return why the CLI would start in bare mode, as far as can be told without asking it."""
    if "bare" in options.extra_args:
        return f'{BARE}: remove "bare" from extra_args'
    env = {**os.environ, **options.env}
    if is_on(env.get(_VARIABLE)):
        return f"{BARE}: unset {_VARIABLE}"
    for place, settings in _settings(options, env):
        variables = settings.get("env") if isinstance(settings, dict) else None
        if isinstance(variables, dict) and is_on(variables.get(_VARIABLE)):
            return f"{BARE}: remove {_VARIABLE} from {place}"
    return None


def refuse_without_hooks(sessions: Sequence[Session], why: str) -> None:
    """Raise `UnrecordedError`, or only warn if every session fails open."""
    if not all(session.fail_open for session in sessions):
        raise tenbri.UnrecordedError(f"Tenbri cannot record this session, because {why}")
    logger.warning("tenbri: tools run before they are recorded (fail-open), because %s", why)
    for session in sessions:
        session.hooks_off = True


def _settings(options: ClaudeAgentOptions, env: dict[str, str]) -> Iterator[tuple[str, Any]]:
    if options.settings and options.settings.lstrip().startswith("{"):
        yield "the settings option", _parse(options.settings.encode())
    elif options.settings:
        yield _read(Path(options.cwd or ".", options.settings))
    if options.setting_sources is None or "user" in options.setting_sources:
        home = Path(env.get("HOME") or os.path.expanduser("~"))
        yield _read(Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude", "settings.json"))


def _read(path: Path) -> tuple[str, Any]:
    try:
        return str(path), _parse(path.read_bytes())
    except OSError:
        return str(path), None


def _parse(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None  # it is for the CLI to complain
