"""`decision()`: the ways to put a run around code, as a block or around each kind of function."""

import inspect
from annotationlib import Format
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import aclosing
from functools import wraps
from typing import Any, cast

from tenbri._calls.waits import BLOCKING, ON_LOOP, run_through
from tenbri._format.template import Template
from tenbri.errors import InvalidRequestError

from .arguments import bind
from .plan import Given, Plan, Venue
from .run import Run

__all__ = ["Decision", "Plan"]


class Decision:
    """A decorator, or a block for `with` or `async with`."""

    def __init__(
        self, plan: Plan, venue: Callable[[], Venue], arguments: Mapping[str, Any] | None = None
    ) -> None:
        if arguments is not None and not isinstance(arguments, Mapping):
            raise InvalidRequestError("arguments: expected a dict of names to values")
        self._plan, self._venue, self._arguments = plan.checked(), venue, arguments
        named = arguments or {}
        self._block = _Block(self._plan, venue, Given(named, kwargs=named, is_block=True))

    def __enter__(self) -> Run:
        return self._block.__enter__()

    def __exit__(self, *exc: Any) -> None:
        self._block.__exit__(*exc)

    async def __aenter__(self) -> Run:
        return await self._block.__aenter__()

    async def __aexit__(self, *exc: Any) -> None:
        await self._block.__aexit__(*exc)

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        plan = self._plan
        if self._arguments is not None:
            raise InvalidRequestError("arguments= is for a block: a function has its own")
        if isinstance(function, (staticmethod, classmethod)):
            return cast(F, type(function)(self(function.__func__)))
        for text in (plan.target, plan.subject, plan.approver):
            if isinstance(text, str):
                Template(text)
        # An annotation may name a class that is defined later, or only for type checkers.
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)

        def block(args: Any, kwargs: Any) -> _Block:
            return _Block(plan, self._venue, Given(bind(signature, args, kwargs), args, kwargs))

        return cast(F, wraps(function)(_wrapper_for(function)(function, block)))


class _Block:
    def __init__(self, plan: Plan, venue: Callable[[], Venue], given: Given) -> None:
        self._plan, self._venue, self._given = plan, venue, given
        self._run: Run | None = None

    def __enter__(self) -> Run:
        return run_through(self._enter(BLOCKING))

    def __exit__(self, _kind: Any, error: BaseException | None, _trace: Any) -> None:
        run_through(self.__aexit__(_kind, error, _trace))

    async def __aenter__(self) -> Run:
        return await self._enter(ON_LOOP)

    async def __aexit__(self, _kind: Any, error: BaseException | None, _trace: Any) -> None:
        run, self._run = self._run, None
        if run is not None:
            await run._exit(error)

    async def _enter(self, waits: Any) -> Run:
        if self._run is not None:
            raise InvalidRequestError("this decision is under way: call decision() for each block")
        run = self._run = Run(self._plan, self._venue(), self._given, waits)
        try:
            await run._enter()
        except BaseException:
            self._run = None
            raise
        return run


_NewBlock = Callable[[Any, Any], _Block]


def _wrapper_for(function: Any) -> Callable[[Any, _NewBlock], Any]:
    for candidate in (function, type(function).__call__):
        if inspect.isasyncgenfunction(candidate):
            return _async_generator
        if inspect.isgeneratorfunction(candidate):
            return _generator
        if inspect.iscoroutinefunction(candidate):
            return _coroutine
    return _function


def _function(function: Any, block: _NewBlock) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with block(args, kwargs) as run:
            result = run.result = function(*args, **kwargs)
            if inspect.iscoroutine(result):  # `ok` would be said of work that has not begun
                result.close()
                raise InvalidRequestError(
                    "the function returned a coroutine: put @decision directly on the async def"
                )
            return result

    return wrapper


def _coroutine(function: Any, block: _NewBlock) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        async with block(args, kwargs) as run:
            run.result = await function(*args, **kwargs)
            return run.result

    return wrapper


def _generator(function: Any, block: _NewBlock) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with block(args, kwargs) as run:
            run.result = yield from function(*args, **kwargs)
            return run.result

    return wrapper


def _async_generator(function: Any, block: _NewBlock) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async with block(args, kwargs), aclosing(function(*args, **kwargs)) as inner:
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    return wrapper
