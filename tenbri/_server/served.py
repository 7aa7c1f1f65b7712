"""One stream as the signer serves it: its tokens, its readiness, and the round of its leases."""

import asyncio
import logging
import math
import os
import time
from collections import defaultdict
from contextlib import suppress

from tenbri._format import names
from tenbri._format.pruning import MAX_PRUNED_BYTES
from tenbri._format.wire import Rights
from tenbri._hooks.receiver import SILENCE_SECONDS
from tenbri._keys.tokens import Tokens
from tenbri._log.write.drafts import new_write
from tenbri._log.write.witnessing import CLOSE_SECONDS
from tenbri._stores.abilities import is_local
from tenbri._stream import Tenbri, handle_of
from tenbri._views.folder import index_folder
from tenbri.errors import (
    DeadlineExceededError,
    StoreRefusedError,
    TenbriError,
)

from .leases import LEASE_SECONDS, Leases
from .limits import Share
from .metrics import Tally
from .relay import Relay
from .token_recorder import TokenRecorder

_PROBE_SECONDS = 2.0
_FRESH_SECONDS = 1.0

logger = logging.getLogger("tenbri")


class ServedStream:
    """Its coroutines are for the server's event loop."""

    def __init__(
        self,
        name: str,
        log: Tenbri,
        lease_seconds: float = LEASE_SECONDS,
        silence_seconds: float = SILENCE_SECONDS,
    ) -> None:
        self.name, self.log, self.handle = name, log, handle_of(log)
        self._writer = self.handle.need_writer()
        self.tokens = Tokens(self.handle.folder)
        self.leases = Leases(self.handle.folder, lease_seconds)
        self.relay = Relay(log, silence_seconds)
        self.tally = Tally()
        self.shares: dict[str, Share] = defaultdict(Share)
        self._recorders: dict[Rights, TokenRecorder] = {}
        self._probe: asyncio.Future[None] | None = None
        self._checkpoint: asyncio.Future[None] | None = None
        self._cosigning: tuple[int, asyncio.Future[list[Exception]]] | None = None
        self._probed_at = self._checkpointed_at = -math.inf
        self._reviewed = self._writer.progress
        self._pruned: bytes | None = None

    def recorder(self, rights: Rights) -> TokenRecorder:
        """Return the one recorder of the token that has `rights`."""
        if rights not in self._recorders:
            self._recorders[rights] = TokenRecorder(self.handle, rights, self.leases, self.tally)
        return self._recorders[rights]

    async def check_ready(self) -> None:
        """Raise what a write would meet now. The store is asked once a second at most."""
        now = time.monotonic()
        if self._probe is None or (self._probe.done() and now - self._probed_at > _FRESH_SECONDS):
            self._probe, self._probed_at = asyncio.ensure_future(self._try_store()), now
            self._probe.add_done_callback(lambda done: done.cancelled() or done.exception())
        probe = self._probe
        await asyncio.wait([probe], timeout=max(self._probed_at + _PROBE_SECONDS - now, 0))
        if not probe.done():
            raise DeadlineExceededError(f"the store has not answered for {_PROBE_SECONDS:g} s")
        if (error := probe.exception() or self.tally.trouble()) is not None:
            raise StoreRefusedError(str(error))

    async def checkpoint(self) -> None:
        """Cover all that is stored. Callers share the work, which is done once a second at most."""
        if self._checkpoint is None:
            self._checkpoint = asyncio.ensure_future(self._make_checkpoint())
        await asyncio.shield(self._checkpoint)

    async def await_witnesses(self) -> None:
        """Give the witnesses a moment to cosign the latest checkpoint. Callers share the wait."""
        if self._writer.witnesses and (latest := self._writer.checkpoints.latest) is not None:
            if self._cosigning is None or self._cosigning[0] != latest.size:
                wait = asyncio.to_thread(self._writer.witnessing.wait, latest.size, CLOSE_SECONDS)
                self._cosigning = latest.size, asyncio.ensure_future(wait)
            await asyncio.shield(self._cosigning[1])

    async def keep(self) -> None:
        """Do the chores until cancelled."""
        said = None
        while True:
            try:
                await self.do_chores()
                said = None
            except TenbriError as error:
                if said != (said := error.reason):
                    logger.warning("tenbri: %s: %s", self.name, error)
            await asyncio.sleep(self.leases.seconds / 8)

    async def do_chores(self) -> None:
        self.relay.tend()
        await asyncio.to_thread(self.leases.share)
        is_idle = self._reviewed == (progress := self._writer.progress)
        self._reviewed = progress
        # A writer at work knows the stream's end, and would be held up by reading it.
        seq, intents = await self._writer.open_intents(afresh=is_idle).wait(self.leases.seconds / 8)
        if expired := await asyncio.to_thread(self.leases.review, seq, intents):
            await self._close_as_unknown(expired)
        await asyncio.to_thread(self._forget_what_was_pruned)

    def _forget_what_was_pruned(self) -> None:
        """Whoever prunes deletes their own index, and may have no right to the signer's."""
        store = self.handle.store
        if not os.path.isdir(index_folder()):
            return
        from tenbri._views.database import cache_path, discard_indexes  # SQLite is slow to import

        if not os.path.exists(cache_path(store.url)):
            return
        if (pruned := store.read(names.PRUNED, 0, MAX_PRUNED_BYTES)) != self._pruned:
            discard_indexes(store.url, self.handle.pin)
            self._pruned = pruned

    async def _close_as_unknown(self, intents: list[str]) -> None:
        timeout, why = self.handle.timeout, {"tenbri": {"reason": "lease_expired"}}
        draft = {"kind": "reconcile", "status": "unknown", "ext": why}
        writes = [new_write({**draft, "intent": intent}, timeout) for intent in intents]
        for write in writes:
            self._writer.submit(write)
        for write in writes:
            with suppress(TenbriError):  # it has just ended, or the next round tries again
                await write.pending.wait(timeout)
                self.tally.expired += 1

    async def _make_checkpoint(self) -> None:
        await asyncio.sleep(max(self._checkpointed_at + _FRESH_SECONDS - time.monotonic(), 0))
        self._checkpoint = None  # whoever comes from now on may have written too late for this one
        self._checkpointed_at = time.monotonic()
        writer, timeout = self._writer, self.handle.timeout
        # A writer at work knows the stream's end, and other tokens' intents must not wait.
        if not is_local(writer.store) and time.monotonic() - self.tally.stored_at < _FRESH_SECONDS:
            size = await writer.checkpoint_soon().wait(timeout)
            if await asyncio.to_thread(writer.checkpoints.wait, size - 1, timeout / 2):
                return
        await writer.checkpoint(may_certify=True).wait(2 * timeout)

    async def _try_store(self) -> None:
        # A write that has just been stored shows as much, and a probe would hold up the next.
        if time.monotonic() - self.tally.stored_at > _FRESH_SECONDS:
            await self._writer.probe().wait(self.handle.timeout)
