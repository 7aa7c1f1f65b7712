"""What the gate asks of a guard, which keeps tools away from the record."""

from typing import Any, Protocol


class Guarding(Protocol):
    def refusal(self, tool: str, tool_input: Any, cwd: str | None = None) -> str | None:
        """Return why the call must not run, or None if it may."""

    def is_unconfined(self, tool: str, tool_input: Any) -> bool:
        """Say whether the call could reach the record in a way that no guard sees."""
