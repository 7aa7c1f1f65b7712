"""A call that has not ended yet: what it is, and what has been written for it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from tenbri._format.canonical import canonical_json
from tenbri._format.values import Json
from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import Enclosure

from .approvers import NOBODY, Named
from .describe import Description, tool_name
from .guarding import Guarding
from .life import Life
from .options import Options
from .scope import Scope
from .waits import ON_LOOP, Waits


@dataclass(slots=True)
class Intent:
    """One input of a call, as submitted. A call has a new one each time its input changes."""

    pending: Pending[Json]
    description: Description
    content: bytes = field(repr=False)
    """The input in canonical form, to tell whether it has changed."""
    enclosure: Enclosure = field(repr=False)
    """The input again, without a body, for an approval of it."""
    degraded: bool
    approval: Json | None = None
    parts: list[object] | None = field(default=None, repr=False)
    """A quicker way to tell that a long input has not changed."""
    outcome: Pending[Json] | None = None


def _as_given(_tool: str, tool_input: Any) -> bytes:
    return canonical_json(tool_input)


@dataclass(eq=False, slots=True)
class OpenCall:
    """`life` says what has happened to it. Only `gate.py` takes its locks."""

    id: str
    tool: str
    options: Options
    input: Any
    """The latest input, kept only until an intent has its digest."""
    fault: Exception | None = None
    """What the `tools` function raised."""
    spell: Callable[[str, Any], bytes] = _as_given
    """Gives the bytes to digest for an input of its tool. Inputs that are spelt alike are one."""
    life: Life = field(default_factory=Life)
    origin: dict[str, str] = field(default_factory=dict)
    """Its conversation, model and subagent, for the intent's `ext`."""
    scope: Scope = field(default_factory=Scope)
    waits: Waits = ON_LOOP
    guard: Guarding | None = None
    cwd: str | None = None
    """The folder that its relative paths start from."""
    intent: Intent | None = None
    named: Named = NOBODY
    """Who was named with `name_approver()` or `name_refuser()`."""
    refusers: dict[str, Mapping[str, str] | None] = field(default_factory=dict)
    """Who said no, by the reason that the call's refusal would then have."""
    obstacle: Exception | None = None
    """Why it was blocked."""
    writing: AbstractAsyncContextManager[object] = field(init=False)
    """Held while one of its entries is written."""
    allowing: AbstractAsyncContextManager[object] = field(init=False)
    """Held while an allow is recorded, so that rival allows are answered in the recorded order."""

    def __post_init__(self) -> None:
        self.writing, self.allowing = self.waits.lock(), self.waits.lock()

    @property
    def name(self) -> str:
        return tool_name(self.tool)

    def refusal(self, tool_input: Any) -> str | None:
        """Return why the guard does not let it run with `tool_input`, if it does not."""
        return self.guard.refusal(self.tool, tool_input, self.cwd) if self.guard else None

    @property
    def has_keys_in_reach(self) -> bool:
        """Whether its latest input runs where nothing keeps it from the stream's local keys."""
        if self.guard is None or self.life.blame == "guard":
            return False
        is_unconfined = self.guard.is_unconfined(self.tool, self.input)
        return is_unconfined and self.options.recorder.folders.keys is not None
