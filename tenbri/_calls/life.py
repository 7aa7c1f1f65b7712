"""The life of one call: what has happened to it so far, and which signal ends it. Pure."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

Status = Literal["ok", "error", "refused", "unknown"]
Reason = Literal[
    "blocked",
    "callback",
    "classifier",
    "code",
    "deferred",
    "disconnected",
    "guard",
    "hook",
    "interrupted",
    "invalid_input",
    "not_started",
    "rule",
    "stopped",
    "superseded",
    "unanswered",
    "unreported",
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


@dataclass(slots=True)
class Life:
    """Each `on_*` method takes a signal, and returns the call's ending if that settles it.

    `refused` is said only when the tool certainly did not start. Only these methods change the
    fields.
    """

    stage: Stage = Stage.REQUESTED
    blame: Reason | None = None
    """Who said no, should the CLI go on to refuse the call."""
    vetoed: bool = False
    """A PreToolUse hook denied or deferred it, which no other answer can overrule."""
    background: bool = False
    task_end: Ending | None = None
    returned: Ending | None = None
    asked: bool = False
    """Permission for it has been asked for."""
    contested: bool = False
    """A hook is racing the permission callback, and whichever answers first decides."""
    granted: bool = False
    """The permission callback has allowed it, so a hook that answers later is ignored."""
    rewritten: bool = False
    """Its input has changed since its first intent."""
    unrecorded: bool = False
    """It was let through with no intent."""
    counted: bool = False
    """It is among the unrecorded calls that a note will report."""
    denial: str | None = None
    """Set when the call ends: what to tell anyone who still asks whether to run it."""

    def ask(self) -> bool:
        """Permission is asked for. Return whether this is the first time."""
        is_first, self.asked = not self.asked, True
        return is_first

    def contest(self) -> None:
        self.contested = True

    def grant(self) -> None:
        self.granted = True

    def rewrite(self) -> None:
        self.rewritten = True

    def let_through(self) -> None:
        self.unrecorded = True

    def count(self) -> bool:
        """Return whether it has yet to be counted as unrecorded. From now on it has been."""
        is_first, self.counted = not self.counted, True
        return is_first

    def close(self, denial: str) -> None:
        self.denial = self.denial or denial

    def go_to_background(self) -> None:
        self.background = True

    def suspect(self, reason: Reason) -> None:
        """Someone said no. That is the reason if the call then turns out to be refused."""
        self.blame = reason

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

    def on_callback_refusal(self) -> Ending | None:
        """The permission callback did not allow it. A hook's allow may have come first."""
        self.suspect("callback")
        return None if self.contested else self.on_denial("callback")

    def on_interruption(self, *, started: bool) -> Ending:
        """Its turn was cut short. `started` is whether the CLI says that the tool had begun."""
        if (started or self.stage is Stage.RUNNING) and self.stage is not Stage.HELD:
            return Ending("unknown", "interrupted")
        return Ending("refused", self.blame or "interrupted")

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
