"""Who acts and for whom: what `agent()` and `context()` blocks say about the calls inside them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from tenbri._format.labels import parse_context
from tenbri._format.values import Json, format_principal, parse_principal

from .traces import active_trace


@dataclass(slots=True)
class _Mark:
    """Whether a name's block is still open, and no block inside it has given another value."""

    stands: bool = True


@dataclass(frozen=True, slots=True)
class Scope:
    agent: str | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    trace: Json | None = None
    turn: str | None = None
    """The id of the turn, where turns are recorded."""
    marks: Mapping[str, _Mark] = field(default_factory=dict, compare=False)


_NONE = Scope()
_SCOPE: ContextVar[Callable[[], Scope]] = ContextVar("tenbri_scope", default=lambda: _NONE)


@contextmanager
def agent(principal: str) -> Iterator[None]:
    """Name who acts in the clients built, prompts sent and decisions made inside the block."""
    spelt = format_principal(parse_principal(principal))
    with _inside(replace(_SCOPE.get()(), agent=spelt)):
        yield


@contextmanager
def context(**names: object) -> Iterator[None]:
    """Put `names` on the calls of the prompts sent inside the block, and on its decisions.

    They are stored as plain text, which erasure does not remove. An inner block adds to an outer
    one, and None takes a name away. Raises `InvalidRequestError` past a limit.
    """
    outer = _SCOPE.get()()
    inner = parse_context(outer.context, names)
    for name, mark in outer.marks.items():
        mark.stands &= inner.get(name) == outer.context.get(name)
    own = {name: _Mark() for name in names}
    try:
        with _inside(replace(outer, context=inner, marks={**outer.marks, **own})):
            yield
    finally:
        for mark in own.values():
            mark.stands = False


def current_agent() -> str | None:
    """Return the principal of the innermost `agent()` block, if there is one."""
    return _SCOPE.get()().agent


def current_scope() -> Scope:
    """Return the scope of what this task does now."""
    scope = _SCOPE.get()()
    return Scope(scope.agent, scope.context, active_trace() or scope.trace, scope.turn)


def inherited_scope() -> Scope:
    """Return the scope of a call that a hook reports.

    Unless `follow()` has said which prompt the call answers, the hook's task has only the blocks
    around its session's start. A later prompt may have been sent outside them, or inside others,
    so only the names that still stand are kept.
    """
    scope = _SCOPE.get()()
    marks = scope.marks
    kept = {
        name: text
        for name, text in scope.context.items()
        if name not in marks or marks[name].stands
    }
    return Scope(scope.agent, kept, scope.trace or active_trace(), scope.turn)


def follow(scope: Callable[[], Scope]) -> None:
    """Have this task, and those that it starts from now on, take their scope from `scope()`."""
    _SCOPE.set(scope)


def common_to(scopes: Iterable[Scope]) -> Scope:
    """Return what is true of a call that may be for any of `scopes`. There must be one."""
    *others, last = scopes
    if not others:
        return last
    return Scope(
        last.agent if all(each.agent == last.agent for each in others) else None,
        {
            name: text
            for name, text in last.context.items()
            if all(each.context.get(name) == text for each in others)
        },
        last.trace,
        last.turn,
    )


@contextmanager
def _inside(scope: Scope) -> Iterator[None]:
    token = _SCOPE.set(lambda: scope)
    try:
        yield
    finally:
        with suppress(ValueError):  # an abandoned generator is closed by another task
            _SCOPE.reset(token)
