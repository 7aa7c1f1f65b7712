"""The guard's verdict on one call of any tool."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .commands import uses_of
from .places import Access, Place, Places, Touch, spellings
from .sandbox import Sandbox

_SHELL_TOOLS = ("Bash", "Monitor", "PowerShell")
_FILE_TOOLS = {
    "Edit": ("file_path", Access.CHANGE),
    "Glob": ("path", Access.READ),
    "Grep": ("path", Access.READ),
    "MultiEdit": ("file_path", Access.CHANGE),
    "NotebookEdit": ("notebook_path", Access.CHANGE),
    "Read": ("file_path", Access.READ),
    "Write": ("file_path", Access.CHANGE),
}
_PATH_ARGUMENT = re.compile(r"path|file|dir|folder|source|src|dest|target|ur[il]", re.IGNORECASE)
_READING_TOOL = re.compile(r"read|get|list|search|find|view|stat|show", re.IGNORECASE)
_STAY_INSIDE = (
    "Tenbri refused this call: outside the sandbox, a command could reach this agent's record. "
    "Run it without dangerouslyDisableSandbox, or ask the user to set allowUnsandboxedCommands "
    "to true or to list the command in excludedCommands"
)


class Guard:
    """`env` has the variables that a shell command starts with, and `cwd` is the agent's folder."""

    def __init__(
        self, places: Sequence[Place], env: Mapping[str, str], cwd: str | None = None
    ) -> None:
        self.places = tuple(places)
        self.sandbox: Sandbox | None = None
        """Set once the CLI is known to have both a working sandbox and our rules."""
        self._places, self._env, self._cwd = Places(places), dict(env), os.path.abspath(cwd or ".")
        # The sandbox takes a path with these characters for a pattern, and leaves it open.
        paths = [path for place in places for path in spellings(place)]
        self._can_be_mounted = bool(paths) and not re.search(r"[*\[\]]", "".join(paths))

    def refusal(self, tool: str, tool_input: Any, cwd: str | None = None) -> str | None:
        """Return why the call must not run, in words for the model, or None if it may."""
        if not self.places or not isinstance(tool_input, Mapping):
            return None
        sandbox = self.sandbox if tool in _SHELL_TOOLS and self._can_be_mounted else None
        if sandbox and sandbox.is_left_unbidden(tool_input):
            return _STAY_INSIDE
        is_confined = sandbox is not None and not self.is_unconfined(tool, tool_input)
        for use in dict.fromkeys(self._uses(tool, tool_input, cwd or self._cwd)):
            if is_confined and use.access is Access.SEARCH_TREE:
                use = use._replace(access=Access.READ)  # the sandbox hides what is secret below
            if (place := self._places.reached_by(use)) is not None:
                return _refusal(place, use)
        return None

    def is_unconfined(self, tool: str, tool_input: Any) -> bool:
        """Say whether the call runs a shell in which a script could reach the places."""
        if tool not in _SHELL_TOOLS or not isinstance(tool_input, Mapping):
            return False
        if not (self._can_be_mounted and self.sandbox and self.sandbox.holds(tool_input)):
            return True
        reads = (
            Touch(self._expand(path), Access.READ, self._cwd, True)
            for path in self.sandbox.reopened
        )
        return any(map(self._places.reached_by, reads))

    def _uses(self, tool: str, tool_input: Mapping[str, Any], cwd: str) -> Iterator[Touch]:
        if tool in _FILE_TOOLS:
            name, access = _FILE_TOOLS[tool]
            path = tool_input.get(name) or "."
            if isinstance(path, str):
                path = self._expand(path.strip())
                yield Touch(path, access, cwd)
                if tool == "Glob" and isinstance(pattern := tool_input.get("pattern"), str):
                    folder = re.split(r"[*?[{]", self._expand(pattern))[0].rpartition("/")[0]
                    yield Touch(os.path.join(path, folder), access, cwd)
        elif tool in _SHELL_TOOLS or tool.startswith("mcp__"):
            if isinstance(command := tool_input.get("command"), str):
                yield from uses_of(command, {**self._env, "PWD": cwd})
            reads = _READING_TOOL.match(tool.rpartition("__")[2])
            for path in _paths_in(tool_input):
                yield Touch(self._expand(path), Access.READ if reads else Access.CHANGE, cwd)

    def _expand(self, path: str) -> str:
        is_home = path == "~" or path.startswith("~/")
        return self._env.get("HOME", "~") + path[1:] if is_home else path


def _refusal(place: Place, use: Touch) -> str:
    verb = "read or change" if place.secret else "change"
    said = f"Tenbri refused this call: no tool may {verb} {place.name}, at {place.path}"
    if use.access in (Access.READ, Access.CHANGE):
        return said
    name = os.path.basename(place.path)
    if use.access is Access.SEARCH_TREE:
        return f"{said}. To search around it, use the Grep tool, or grep --exclude-dir={name}"
    return f"{said}. To work on a folder that holds it, exclude {name}"


def _paths_in(tool_input: Mapping[str, Any]) -> Iterator[str]:
    """Give the arguments of an unknown tool that look like paths, by both name and value."""
    todo: list[tuple[str, Any]] = [("", tool_input)]
    while todo:
        name, value = todo.pop()
        if isinstance(value, str):
            if "/" in value and _PATH_ARGUMENT.search(name):
                yield value.removeprefix("file://")
        elif isinstance(value, Mapping):
            todo += ((str(key), each) for key, each in value.items())
        elif isinstance(value, list):
            todo += ((name, each) for each in value)
