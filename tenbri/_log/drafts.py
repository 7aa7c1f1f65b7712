"""A draft on its way to the store, and the future that answers for it."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from concurrent.futures import Future
from concurrent.futures import TimeoutError as FutureTimeoutError
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from tenbri._format.values import Json, format_id, parse_principal
from tenbri.errors import DeadlineExceededError, InvalidEntryError, InvalidRequestError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

FILLED_BY_WRITER = frozenset(("v", "stream", "seq", "prev", "signer", "sig"))


class Pending(Future[T]):
    """Work that the writer has accepted. A timeout or a cancelled wait does not undo it."""

    def __init__(self, id: str = "") -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self.id = id
        """The id of the entry, known before it is stored."""
        self.delay: Exception | None = None
        """Why the store has not yet confirmed it, if that is known."""

    def result(self, timeout: float | None = None) -> T:
        """Block until it is durable, and return the stored entry."""
        try:
            return super().result(timeout)
        except FutureTimeoutError:
            raise self._late(timeout or 0) from None

    async def wait(self, timeout: float) -> T:
        """Like `result()`, without blocking the asyncio or trio loop."""
        if not self.done():
            import asyncio  # the caller's loop has paid for it, and the CLI need not

            try:
                loop = asyncio.get_running_loop()
            except RuntimeError:
                loop = None
            await (self._wait_trio(timeout) if loop is None else self._wait_asyncio(loop, timeout))
        if not self.done():
            raise self._late(timeout)
        return self.result()

    async def _wait_asyncio(self, loop: asyncio.AbstractEventLoop, timeout: float) -> None:
        woken = loop.create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        self._on_done(loop.call_soon_threadsafe, wake)
        timer = loop.call_later(timeout, wake)
        try:
            await woken
        finally:
            timer.cancel()

    async def _wait_trio(self, timeout: float) -> None:
        import trio

        woken = trio.Event()
        self._on_done(trio.lowlevel.current_trio_token().run_sync_soon, woken.set)
        with trio.move_on_after(timeout):
            await woken.wait()

    def _on_done(self, schedule: Any, wake: Any) -> None:
        def tell(_: object) -> None:
            try:
                schedule(wake)
            except RuntimeError:
                return  # the loop has ended, and nobody is waiting

        self.add_done_callback(tell)

    def _late(self, timeout: float) -> DeadlineExceededError:
        cause = f" ({self.delay})" if self.delay else ""
        return DeadlineExceededError(f"not durable within {round(timeout * 1000)} ms{cause}")


@dataclass(slots=True)
class Write:
    draft: Json
    pending: Pending[Json]
    deadline: float
    """Monotonic. If the store has not been reached by then, the write fails unsent."""
    own_id: bool = False
    """The caller chose the id, so the draft may be stored already."""
    blob: bytes | None = None


def new_id() -> str:
    """Return a fresh entry id. A draft that carries its own `id` can be retried safely."""
    return format_id(time.time_ns() // 1_000_000, os.urandom(10))


def new_write(draft: Json, timeout: float) -> Write:
    own_id = "id" in draft
    if not own_id:
        draft["id"] = new_id()
    return Write(draft, Pending(draft["id"]), time.monotonic() + timeout, own_id)


def parse_draft(fields: Mapping[str, Any], durability: str) -> Json:
    """Return a copy of `fields` with short forms spelt out and defaults filled in."""
    if not isinstance(fields, Mapping):
        raise InvalidRequestError(f"a draft is a dict, not {type(fields).__name__}")
    draft = {name: value for name, value in fields.items() if value is not None}
    if not FILLED_BY_WRITER.isdisjoint(draft):
        raise InvalidEntryError(
            f"`{min(FILLED_BY_WRITER & set(draft))}` is filled in by the writer"
        )
    for name in ("id", "ts", "intent"):
        if not isinstance(draft.get(name, ""), str):
            raise InvalidEntryError(f"`{name}` is a string")
    kind = draft.get("kind")
    if kind == "key":
        message = "key entries are the writer's own: rotate or revoke a key instead"
        raise InvalidEntryError(message, reason="signer_not_allowed")
    if kind == "decision":
        draft.setdefault("source", "sdk")
        if draft.get("phase") == "intent":
            draft.setdefault("durability", durability)
    if isinstance(draft.get("principal"), str):
        draft["principal"] = parse_principal(draft["principal"])
    action = draft.get("action")
    if isinstance(action, str):
        action = draft["action"] = {"type": action}
    if isinstance(action, dict):
        if None in action.values():
            draft["action"] = {name: value for name, value in action.items() if value is not None}
        if kind != "note" and str(action.get("type")).startswith("tenbri."):
            raise InvalidEntryError("action types that begin `tenbri.` are kept for notes")
    return draft
