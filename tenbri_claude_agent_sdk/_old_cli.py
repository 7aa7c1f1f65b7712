"""Refusing a CLI that runs a tool when the hook that should record it times out."""

import os
from collections.abc import Sequence

from claude_agent_sdk import ClaudeAgentOptions

import tenbri
from tenbri._calls.faults import logger
from tenbri._calls.session import Session
from tenbri._claude.versions import ask_version, parse_version, spelt

OLDEST = (2, 1, 176)
"""The oldest that is known to block the tool. 2.1.139 runs it."""


def check_version(sessions: Sequence[Session], version: object) -> None:
    """Raise `UnrecordedError` if `version` is too old, or only warn if every session fails open."""
    found = parse_version(version)
    if found is None or found >= OLDEST:
        return
    why = (
        f"Claude Code {spelt(found)} may run a tool whose hook times out: use "
        f"{spelt(OLDEST)} or later, or remove cli_path to use the SDK's own"
    )
    if not all(session.fail_open for session in sessions):
        raise tenbri.UnrecordedError(f"Tenbri cannot record this session, because {why}")
    logger.warning("tenbri: tools may run before they are recorded (fail-open), because %s", why)


def version_of(options: ClaudeAgentOptions) -> str | None:
    """Return what the CLI at `cli_path` says of itself. The SDK's own is never too old."""
    return ask_version(os.fspath(options.cli_path), options.env) if options.cli_path else None
