"""The life of one tool call: which signal ends it, with what status and why. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

Status = Literal["ok", "error", "refused", "unknown"]
Reason = Literal[
    "blocked",
    "callback",
    "classifier",
    "deferred",
    "disconnected",
    "hook",
    "interrupted",
    "invalid_input",
    "not_started",
    "rule",
    "stopped",
    "superseded",
]


@dataclass(frozen=True, slots=True)
class Ending:
    status: Status
    reason: Reason | None = None
    duration_ms: int | None = None


class Stage(Enum):
    REQUESTED = auto()
    """The model asked for it, and no hook has seen it."""
    HELD = auto()
    """The CLI is waiting for our answer, so the tool has not started."""
    RELEASED = auto()
    """Nothing of ours holds it back. It may be running."""
    RUNNING = auto()
    LAUNCHED = auto()
    """It has returned, and goes on in the background."""


_TASK_ENDINGS: Mapping[str, tuple[Status, Reason | None]] = {
    "completed": ("ok", None),
    "failed": ("error", None),
    "killed": ("unknown", "stopped"),
    "stopped": ("unknown", "stopped"),
}


def task_ending(status: str, duration_ms: int | None) -> Ending | None:
    """Return how a background task in this `status` ended, or None if it has not."""
    return Ending(*_TASK_ENDINGS[status], duration_ms) if status in _TASK_ENDINGS else None


@dataclass(slots=True)
class Life:
    """Each `on_*` method takes a signal, and returns the call's ending if that settles it.

    `refused` is said only when the tool certainly did not start. Error text is never evidence:
    the CLI words an interrupted tool as a rejected one.
    """

    stage: Stage = Stage.REQUESTED
    blame: Reason | None = None
    """Who said no, should the CLI go on to refuse the call."""
    vetoed: bool = False
    """A PreToolUse hook denied or deferred it, which no other answer can overrule."""
    background: bool = False
    task_end: Ending | None = None
    returned: Ending | None = None

    def hold(self) -> None:
        self.stage, self.vetoed = Stage.HELD, False

    def release(self) -> None:
        if self.stage is Stage.HELD:
            self.stage = Stage.RELEASED

    def start(self) -> None:
        self.stage, self.vetoed = Stage.RUNNING, False

    def veto(self, reason: Reason) -> None:
        if not (self.vetoed and self.blame == "hook"):  # a deny beats a defer
            self.blame, self.vetoed = reason, True

    def on_return(self, ending: Ending) -> Ending | None:
        """The tool returned or failed."""
        if self.background and ending.status == "ok":
            self.stage, self.returned = Stage.LAUNCHED, self.task_end
        else:
            self.returned = ending
        return self.returned

    def on_task_end(self, ending: Ending) -> Ending | None:
        """Its task ended. That of a foreground call does so before the call returns."""
        self.task_end = ending
        if self.stage is Stage.LAUNCHED:
            self.returned = ending
        return self.returned

    def on_denial(self, reason: Reason) -> Ending | None:
        """The CLI says that it did not run the call."""
        if self.stage in (Stage.RUNNING, Stage.LAUNCHED):
            return None
        return Ending("refused", "not_started" if self.unseen else self.blame or reason)

    def on_result(self, is_error: bool, meta: Mapping[str, Any]) -> Ending | None:
        """The model was given a result, and no hook has reported one."""
        if self.stage is Stage.LAUNCHED:
            return None
        if not is_error:
            return self.on_return(Ending("ok"))
        ended, kind = meta.get("call_ended"), meta.get("non_execution_kind")
        decision = meta.get("permission_decision") or {}
        if ended in ("stopped_before_run", "stopped_during_run"):
            started = ended == "stopped_during_run" or self.stage is Stage.RUNNING
            if started and self.stage is not Stage.HELD:
                return Ending("unknown", "interrupted")
            return Ending("refused", self.blame or "interrupted")
        if meta.get("input_invalid"):
            return self.on_denial("invalid_input")
        if decision.get("decision") == "reject":
            return self.on_denial(blame_for(decision.get("reason_type") or decision.get("source")))
        if (meta.get("remedy") or {}).get("kind") == "host_unanswered_before_run":
            return self.on_denial("hook")
        if kind == "permission-rule":
            return self.on_denial("rule")
        if self.unseen:
            ran = decision.get("decision") == "accept" and not kind
            return Ending("error") if ran else Ending("refused", "not_started")
        return None

    def on_batch(self) -> Ending | None:
        """Every call of its turn is over, and this one neither returned nor failed."""
        if self.stage is Stage.RUNNING:
            return Ending("unknown", "interrupted")
        return self.on_denial("rule")

    def on_silence(self, reason: Reason, *, hooks_off: bool = False) -> Ending:
        """No further signal can come: its session or its subagent is over."""
        if self.returned is not None:
            return self.returned
        if self.unseen and not hooks_off:
            return Ending("refused", "not_started")
        if self.vetoed or self.stage is Stage.HELD:
            return Ending("refused", self.blame or reason)
        return Ending("unknown", reason)

    @property
    def unseen(self) -> bool:
        return self.stage is Stage.REQUESTED


def blame_for(source: object) -> Reason:
    """Return our reason for the CLI's name of whoever rejected a call."""
    if source == "hook":
        return "hook"
    if source == "classifier":
        return "classifier"
    return "callback" if source == "user_reject" else "rule"


def milliseconds(value: object) -> int | None:
    return round(value) if isinstance(value, (int, float)) and 0 <= value < 2**53 else None
