"""Keeping an agent from switching the hooks off, by a change to Claude Code's settings."""

import os
from pathlib import PurePath
from typing import Any

from tenbri._calls.describe import Describe
from tenbri._calls.options import Options
from tenbri._claude.guard import Guard, Place
from tenbri._claude.signals import Event

from .scopes import MANAGED_FILES

RELOAD = "ConfigChange"
"""The name under which a refused reload of the settings is recorded, as if it were a tool."""

_MAX_FOLDERS = 64


class SettingsGuard:
    """Refuses the calls that name a settings file of one conversation in order to change it."""

    def __init__(self) -> None:
        self._files: dict[str, None] = dict.fromkeys(MANAGED_FILES.values())
        self._folders: set[str] = set()
        self._env: dict[str, str] = {}
        self._guard = Guard([], {})

    def look_at(self, event: Event) -> None:
        """Learn where the settings are. The project is the folder of `event`, or one above it."""
        cwd, transcript = event.get("cwd"), event.get("transcript_path")
        if not isinstance(cwd, str) or cwd in self._folders or len(self._folders) >= _MAX_FOLDERS:
            return
        self._folders.add(cwd)
        for folder in [PurePath(cwd), *PurePath(cwd).parents][-_MAX_FOLDERS:]:
            for name in ("settings.json", "settings.local.json"):
                self._files[str(folder / ".claude" / name)] = None
        if isinstance(transcript, str):
            config = os.path.normpath(os.path.join(transcript, "../../.."))
            self._files[os.path.join(config, "settings.json")] = None
            self._env = {"CLAUDE_CONFIG_DIR": config, "HOME": os.path.dirname(config)}
        places = [Place(file, "Claude Code's settings", secret=False) for file in self._files]
        self._guard = Guard(places, self._env)

    def refusal(self, tool: str, tool_input: Any, cwd: str | None = None) -> str | None:
        return self._guard.refusal(tool, tool_input, cwd)

    def is_unconfined(self, tool: str, tool_input: Any) -> bool:
        return False  # the keys are the signer's


def describing_reloads(options: Options) -> Describe:
    def describe(tool: str, tool_input: Any) -> Any:
        if tool == RELOAD:
            return {"action": "claude.reload_settings", "target": tool_input.get("file_path")}
        return options.describe(tool, tool_input)

    return describe
