"""What becomes of the writers when their process exits or forks."""

import atexit
import logging
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Protocol

from tenbri._locks import at_fork
from tenbri._stores.protocol import Store
from tenbri.errors import DeadlineExceededError, TenbriError

from .pending import Pending

logger = logging.getLogger("tenbri")


class Closable(Protocol):
    store: Store
    timeout: float
    progress: int

    def close(self) -> Pending[None] | None: ...

    def reset(self) -> None: ...


# One that has a thread is kept alive by it, and so stays here until its last seal is made.
_WRITERS: weakref.WeakSet[Closable] = weakref.WeakSet()


def watch(writer: Closable) -> None:
    _WRITERS.add(writer)


def watch_in_worker(writer: Closable) -> None:
    """A multiprocessing child skips atexit, and runs its finalizers instead."""
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        _close_with_worker(writer)
        # A child that opened the stream while importing __main__ is not a worker yet.
        util.register_after_fork(writer, _close_with_worker)


def add_callback(
    callbacks: dict[object, Callable[[], None]], callback: Callable[[], None]
) -> Callable[[], None]:
    """Add `callback` to those that run at closing, and return a function that withdraws it."""
    callbacks[mark := object()] = callback

    def withdraw() -> None:
        callbacks.pop(mark, None)

    return withdraw


def call_back(callbacks: dict[object, Callable[[], None]], url: str) -> None:
    """Run and forget what `on_close` was given, the latest first."""
    while callbacks:
        try:
            callbacks.popitem()[1]()
        except Exception:
            logger.exception("tenbri: an on_close callback of %s failed", url)
        except BaseException:  # such as Ctrl-C. The others may still have something to store.
            call_back(callbacks, url)
            raise


def _close_with_worker(_: Closable) -> None:
    if sys.modules["multiprocessing"].parent_process() is not None:
        sys.modules["multiprocessing.util"].Finalize(None, _close_all, exitpriority=0)


def start_or_run(work: Callable[[], object], name: str) -> threading.Thread | None:
    """Do `work` on a new thread, or right now if the interpreter is exiting and starts none."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        work()
        return None
    return thread


def finish(writer: Closable) -> None:
    """Close `writer`, and wait for as long as it goes on storing what was queued."""
    try:
        _wait_for_close(writer)
    except TenbriError as error:
        logger.warning("tenbri: %s was not closed: %s", writer.store.url, error)


def _close_all() -> None:
    for writer in list(_WRITERS):
        finish(writer)


def _wait_for_close(writer: Closable) -> None:
    try:
        closing = writer.close()
    except BaseException:  # a callback called sys.exit(), say
        logger.exception("tenbri: an on_close callback of %s failed", writer.store.url)
        closing = writer.close()
    while closing is not None:
        progress = writer.progress
        try:
            return closing.result(writer.timeout + 1)
        except DeadlineExceededError:
            if closing.done() or writer.progress == progress:
                raise


def _leave_to_parent() -> None:
    for writer in list(_WRITERS):
        writer.reset()


atexit.register(_close_all)
at_fork(after_in_child=_leave_to_parent)
