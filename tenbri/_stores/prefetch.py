"""Many requests at once, for stores in which each is slow."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from threading import Thread

WINDOW = 32


def prefetch[T, R](
    fetch: Callable[[T], R], items: Iterable[T], window: int = WINDOW, *, threads: int = WINDOW
) -> Generator[R]:
    """Give `fetch(item)` for each item in order, with up to `window` begun or waiting."""
    from concurrent.futures import ThreadPoolExecutor  # local streams never need it

    pool = ThreadPoolExecutor(threads, "tenbri-fetch")
    ahead: deque[Future[R]] = deque()
    try:
        for item in items:
            try:
                ahead.append(pool.submit(fetch, item))
            except RuntimeError:  # the interpreter is exiting, and starts no more threads
                ahead.append(Future())
                ahead[-1].set_result(fetch(item))
            if len(ahead) >= window:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_background[R](fetch: Callable[[], R]) -> Future[R]:
    """Run `fetch` on a thread of its own, which nobody has to wait for."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(fetch())
        except Exception as error:
            future.set_exception(error)

    try:
        Thread(target=run, name="tenbri-fetch", daemon=True).start()
    except RuntimeError:  # the interpreter is exiting, and starts no more threads
        run()
    return future
