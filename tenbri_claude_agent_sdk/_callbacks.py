"""The callbacks that the SDK is given: which there are, and how to put them on and off."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tenbri._calls.session import Session
from tenbri._claude.hooks import HOOKS, HOOKS_WITHOUT_MESSAGES, Callback, answer
from tenbri._claude.their_hooks import WATCHERS

from ._ask import their_ask

MAX_MESSAGE_BYTES = 1 << 31
"""One message to our hooks repeats the inputs and outputs of a whole turn, however many calls."""


@dataclass(frozen=True, slots=True, eq=False)
class Bound:
    """A callback of ours, which can be told from the application's and taken off again."""

    session: Session
    step: Callback
    inner: Callback | None = None

    async def __call__(self, *arguments: Any) -> Any:
        if self.inner is None:
            return await answer(self.session, self.step, *arguments[:2])
        return await self.step(self.session, self.inner, *arguments)


def own_hooks(session: Session, *, alone: bool) -> dict[str, Bound]:
    """Return our hook for each event. Those that work `alone` see no messages."""
    steps = HOOKS_WITHOUT_MESSAGES if alone else HOOKS
    return {event: Bound(session, step) for event, step in steps.items()}


def hook_timeout(session: Session) -> float:
    """Return how long the CLI should wait for our hooks: well past our own deadlines."""
    return 60 + 2 * max(options.timeout for options in session.options)


def wrap_hook(session: Session, event: str, hook: Callback) -> Callback:
    """Return `hook`, watched if it can change or allow a call."""
    step = WATCHERS.get(event)
    ours = isinstance(hook, Bound) and hook.inner is None
    return hook if step is None or ours else Bound(session, step, hook)


def wrap_ask(session: Session, ask: Callback) -> Callback:
    return Bound(session, their_ask, ask)


def unwrap(callback: Callback | None, drop: Callable[[Session], bool]) -> Callback | None:
    """Return `callback` without the layers that `drop` chooses, or None if nothing is left."""
    if not isinstance(callback, Bound):
        return callback
    inner = unwrap(callback.inner, drop)
    return inner if drop(callback.session) else replace(callback, inner=inner)
