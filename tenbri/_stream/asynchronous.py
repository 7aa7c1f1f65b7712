"""`AsyncTenbri`: a stream whose methods leave the asyncio or trio loop free."""

import math
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from functools import partial, wraps
from typing import Any, Concatenate

from tenbri._calls.waits import ON_LOOP
from tenbri._format.values import Json
from tenbri._log.write.pending import Pending
from tenbri._stores.location import Location

from .base import Stream, intent_draft, outcome_draft, recorder_of
from .health import Health, examine
from .synchronous import Tenbri


async def _in_thread[T](work: Callable[[], T]) -> T:
    from anyio import to_thread  # sync programs and the CLI never need it

    return await to_thread.run_sync(work)


def _close_unwanted(opening: Future[Tenbri]) -> None:
    if opening.exception() is None:
        recorder_of(opening.result()).close()


def _twin[**P, T](
    method: Callable[Concatenate[Tenbri, P], T],
) -> Callable[Concatenate[AsyncTenbri, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def twin(self: AsyncTenbri, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _in_thread(partial(method, self.sync, *args, **kwargs))

    return twin


class AsyncTenbri(Stream):
    """Has `Tenbri`'s methods. `sync` is the same stream as a `Tenbri`."""

    def __init__(self, sync: Tenbri) -> None:
        super().__init__(sync._handle, sync._recorder, sync._settings)
        self.sync = sync

    @classmethod
    async def open(cls, location: Location, **options: Any) -> AsyncTenbri:
        """Takes the options of `Tenbri.open`."""
        # A plain thread: loading anyio for its threads takes longer than opening does.
        opening: Pending[Tenbri] = Pending()
        work = partial(Tenbri.open, location, **options)
        threading.Thread(target=opening.settle, args=[work], name="tenbri-open").start()
        try:
            return cls(await opening.wait(math.inf))
        except BaseException:
            opening.add_done_callback(_close_unwanted)
            raise

    async def append(self, draft: Mapping[str, Any], *, body: bytes | None = None) -> Json:
        """Store `draft` durably and return the entry. Cancelling does not undo the write."""
        if body is None:
            return await self.submit(draft).wait(self._patience)
        return await _in_thread(partial(self.sync.append, draft, body=body))

    async def intent(self, *, body: bytes | None = None, **fields: Any) -> Json:
        """Record that `principal` is about to do `action`. It is durable on return."""
        return await self.append(intent_draft(fields), body=body)

    async def outcome(
        self,
        intent: Mapping[str, Any] | str,
        status: str,
        *,
        body: bytes | None = None,
        **fields: Any,
    ) -> Json:
        """Close `intent` (the entry or its id) as `ok`, `error`, `refused` or `unknown`."""
        return await self.append(outcome_draft(intent, status, fields), body=body)

    async def health(self, timeout: float = 2.0) -> Health:
        """Say whether a write would succeed now, within `timeout` seconds, and if not, why."""
        return await examine(self._recorder, ON_LOOP, timeout)

    async def close(self) -> None:
        """Flush and write a checkpoint. Once begun, it finishes even if the task is cancelled."""
        if (pending := self._recorder.close()) is not None:
            await pending.wait(self._patience)

    flush = _twin(Tenbri.flush)
    query = _twin(Tenbri.query)
    calls = _twin(Tenbri.calls)
    turns = _twin(Tenbri.turns)
    story = _twin(Tenbri.story)
    verify = _twin(Tenbri.verify)
    checkpoint = _twin(Tenbri.checkpoint)
    checkpoint_key = _twin(Tenbri.checkpoint_key)
    receipt = _twin(Tenbri.receipt)
    confirm = _twin(Tenbri.confirm)
    reveal = _twin(Tenbri.reveal)
    crosscheck = _twin(Tenbri.crosscheck)
    erase = _twin(Tenbri.erase)
    prune = _twin(Tenbri.prune)
    list_keys = _twin(Tenbri.list_keys)
    rotate_signing_key = _twin(Tenbri.rotate_signing_key)
    rotate_data_key = _twin(Tenbri.rotate_data_key)
    voided_by = _twin(Tenbri.voided_by)
    revoke_key = _twin(Tenbri.revoke_key)
    export_digest_key = _twin(Tenbri.export_digest_key)
    export_body_key = _twin(Tenbri.export_body_key)

    async def __aenter__(self) -> AsyncTenbri:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.close()
