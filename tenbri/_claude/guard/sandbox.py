"""Which shell commands Claude Code runs in its sandbox. Pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Sandbox:
    can_opt_out: bool
    excluded: tuple[str, ...]
    """The start of each pattern in `excludedCommands`, up to a space or a wildcard."""
    is_opting_out_chosen: bool = False
    """The user has set `allowUnsandboxedCommands`, and not merely left it on."""
    reopened: tuple[str, ...] = ()
    """The paths in `allowRead`. One inside a denied folder wins over the denial."""

    def holds(self, tool_input: Mapping[str, Any]) -> bool:
        """Say whether this call certainly runs in the sandbox."""
        return not self._opts_out(tool_input) and not self._may_be_excluded(tool_input)

    def is_left_unbidden(self, tool_input: Mapping[str, Any]) -> bool:
        """Say whether this call leaves the sandbox with no setting that says it may."""
        if self.is_opting_out_chosen or not self._opts_out(tool_input):
            return False
        command = str(tool_input.get("command")).lstrip()
        return not command.startswith(self.excluded)

    def _opts_out(self, tool_input: Mapping[str, Any]) -> bool:
        return self.can_opt_out and bool(tool_input.get("dangerouslyDisableSandbox"))

    def _may_be_excluded(self, tool_input: Mapping[str, Any]) -> bool:
        command = str(tool_input.get("command"))
        return any(start in command for start in self.excluded)


def parse_sandbox(block: object) -> Sandbox | None:
    """Read the `sandbox` member of settings. None means that it keeps commands from no file."""
    if not isinstance(block, Mapping) or block.get("enabled") is not True:
        return None
    filesystem = block.get("filesystem")
    filesystem = filesystem if isinstance(filesystem, Mapping) else {}
    if filesystem.get("disabled"):
        return None
    return Sandbox(
        block.get("allowUnsandboxedCommands") is not False,
        tuple(re.split(r"[\s:*]", str(each))[0] for each in block.get("excludedCommands") or ()),
        block.get("allowUnsandboxedCommands") is True,
        tuple(map(str, filesystem.get("allowRead") or ())),
    )
