"""The one thread that writes a stream for this process. It commits whatever is queued."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from tenbri._format.keyring import Keyring
from tenbri._format.values import stream_id
from tenbri._keys.directory import KeysDirectory
from tenbri._keys.signers import Signers
from tenbri._log.witness.client import Witness
from tenbri._stores.abilities import check_conditions, is_local
from tenbri._stores.protocol import Store
from tenbri.errors import DeadlineExceededError, NoSessionKeyError, StoreUnavailableError

from . import exits
from .backlog import Backlog, Request
from .commit_bucket import BucketCommitter
from .commit_disk import DiskCommitter
from .committer import Committer
from .drafts import Write
from .feed import CheckpointFeed
from .ledger import OpenIntent
from .loader import Loader
from .pending import Pending
from .reconcile import Owners, ProcessOwners, reconcile
from .seal_bucket import BucketSealer
from .seal_disk import DiskSealer
from .sealer import Sealer
from .witnessing import Witnessing

RECONCILE_SECONDS = 600.0

logger = logging.getLogger("tenbri")


class Writer:
    """Any thread may call it. What it returns a future for is done after all that was queued."""

    def __init__(
        self,
        store: Store,
        home: KeysDirectory,
        pin: str,
        timeout: float,
        owners: Owners | None = None,
        witnesses: Sequence[Witness] = (),
    ) -> None:
        self.store, self.timeout = store, timeout
        self.closed, self.witnesses = False, witnesses
        self._home, self._pin = home, pin
        self._folder = home.folder(stream_id(pin))
        self._owners = owners or ProcessOwners(self._folder)
        self.reset()
        exits.watch(self)

    def reset(self) -> None:
        """Start from nothing: at first, and in a forked child, whose parent keeps the rest."""
        store, timeout = self.store, self.timeout
        loader = self._loader = Loader(store, self._home, self._pin, Signers(self._folder))
        self._sealer: Sealer
        self._committer: Committer
        if is_local(store):
            self._sealer = on_disk = DiskSealer(store, loader, timeout)
            self._committer = DiskCommitter(loader, on_disk, self._owners, timeout)
        else:
            self._sealer = in_bucket = BucketSealer(loader, timeout, self._notify)
            self._committer = BucketCommitter(loader, in_bucket, self._owners, timeout)
        self.witnessing = Witnessing(store, loader.signers, self._sealer.feed, self.witnesses)
        self._backlog = Backlog(loader, self._notify)
        self.before_close: dict[object, Callable[[], None]] = {}
        self.progress = 0
        """Goes up with each commit, so that a long queue can be told from a stalled store."""
        self._guard = threading.RLock()  # a signal handler may close in the middle of a submit
        self._wake = threading.Lock()  # held while there is no news for the thread
        self._thread: threading.Thread | None = None
        self._closing: Pending[None] | None = None
        self._probe: Pending[None] | None = None
        self._has_taken_over = False
        self._reconcile_at = 0.0

    @property
    def checkpoints(self) -> CheckpointFeed:
        """The checkpoints that this process stores. A forked child has a feed of its own."""
        return self._sealer.feed

    def load(self) -> None:
        """Find the stream's end, on the calling thread. Raise if the stream is broken."""
        with self._loader.watching():
            self._loader.ledger()

    def start(self, *, to_write: bool) -> None:
        """Start the thread. Unless `to_write`, nothing is stored before a caller asks for it."""
        if to_write:
            check_conditions(self.store)
            self._take_over()
        with self._guard:
            self._start_thread()

    def submit(self, write: Write) -> None:
        self._enqueue(write)

    def drained(self) -> Pending[None] | None:
        """Return a future for the end of what is queued, or None if nothing can be."""
        with suppress(StoreUnavailableError):
            return self._request(_nothing) if self._thread is not None else None
        return self._still_closing()

    def flush(self) -> Pending[None]:
        """Move HEAD over what this process has stored."""
        return self._request(self._flush)

    def checkpoint(self, *, may_certify: bool) -> Pending[bytes]:
        """Move HEAD to the stream's end, and store a checkpoint of it.

        That takes a session key. If none is here, only `may_certify` lets it add an entry for one.
        """
        return self._request(partial(self._checkpoint, may_certify))

    def checkpoint_soon(self) -> Pending[int]:
        """Bring the next routine checkpoint forward, and give the size that it will cover.

        In a bucket no commit waits for it. It shows in `checkpoints`, unless it fails.
        """
        return self._request(self._checkpoint_soon, can_wait=True)

    def keys(self) -> Pending[Keyring]:
        """Read what other writers have added, and give the keys as they then stand."""
        return self._request(self._keys)

    def open_intents(self, *, afresh: bool) -> Pending[tuple[int, dict[str, OpenIntent]]]:
        """Give the last seq and the intents that are open after it. `afresh` reads on first."""
        return self._request(partial(self._open_intents, afresh), can_wait=True)

    def probe(self) -> Pending[None]:
        """Try what a write takes. Callers share one attempt, so none pile up in an outage."""
        with self._guard:
            if self._probe is None or self._probe.done():
                self._probe = self._request(self._committer.probe)
            return self._probe

    def renew(self) -> Pending[object]:
        """See that an entry can be signed now, certifying a session key if need be."""
        return self._request(partial(self._committer.commit, [], renew=True))

    def reconcile(self) -> Pending[None]:
        """Close the intents whose owner is gone now, without waiting for the next round."""
        return self._request(partial(reconcile, self._loader, self._committer, self._owners))

    def close(self) -> Pending[None] | None:
        """Stop taking writes. Return a future for the last seal, unless there is none to make.

        Whether or not the caller waits, the process does not exit before that future is done.
        """
        try:
            exits.call_back(self.before_close, self.store.url)
        finally:
            with self._guard:
                was_closed, self.closed = self.closed, True
                if not was_closed and self._thread is not None:
                    self._committer.stopping = True
                    closing = self._closing = Pending()
                    self._backlog.queue.append(Request(self._close, closing))
                    self._notify()
        return self._still_closing() if was_closed else self._closing

    def _still_closing(self) -> Pending[None] | None:
        return None if self._closing is None or self._closing.done() else self._closing

    def _request[T](self, work: Callable[[], T], *, can_wait: bool = False) -> Pending[T]:
        pending: Pending[T] = Pending()
        self._enqueue(Request(work, pending, can_wait))
        return pending

    def _enqueue(self, item: Write | Request) -> None:
        with self._guard:
            if self.closed:
                raise StoreUnavailableError("the stream is closed", reason="closed")
            if self._thread is None:
                self._start_thread()
            self._backlog.queue.append(item)
            self._notify()

    def _notify(self) -> None:
        with self._guard:
            if self._wake.locked():
                self._wake.release()

    def _start_thread(self) -> None:
        self._thread = threading.Thread(target=self._work, name="tenbri-writer", daemon=True)
        self._thread.start()
        self.witnessing.start()
        exits.watch_in_worker(self)

    def _work(self) -> None:
        backlog, sealer = self._backlog, self._sealer
        while True:
            now = time.monotonic()
            if sealer.due_at <= now:
                sealer.seal_if_due()
            elif (request := backlog.next_request()) is not None:
                request.pending.settle(request.work)
                if request.pending is self._closing:
                    return
            elif (idle_until := backlog.idle_until()) > now:
                until = min(idle_until, sealer.due_at, backlog.review_at, now + 3600)
                self._wake.acquire(timeout=max(until - now, 0))
            elif self._commit_some() and self._reconcile_at <= now:
                self._take_over()

    def _commit_some(self) -> bool:
        """Commit the writes that lead the queue, and say whether the store took any."""
        backlog = self._backlog
        writes = backlog.next_writes()
        try:
            if self._loader.loaded is None:
                self.load()
            writes = backlog.sift(self._loader.ledger(), writes)
            if writes:
                backlog.put_back(self._committer.commit(writes, queued=True))
                self.progress += 1
                return True
        except DeadlineExceededError as error:
            # The store was not reached. Those with time left try on, with any queued meanwhile.
            now = time.monotonic()
            for write in writes:
                write.pending.delay = error
            backlog.put_back([write for write in writes if write.deadline > now])
            self._fail([write for write in writes if write.deadline <= now], error)
        except Exception as error:
            self._fail([write for write in writes if not write.pending.done()], error)
        return False

    def _fail(self, writes: list[Write], error: Exception) -> None:
        for write in writes:
            write.pending.set_exception(error)
        if writes and self.closed:  # probably nobody is left to look at their futures
            text = "tenbri: %s closed before %d drafts were known to be stored: %s"
            logger.warning(text, self.store.url, len(writes), error)

    def _take_over(self) -> None:
        """Finish what other writers left undone: open intents, and at first a checkpoint."""
        self._reconcile_at = time.monotonic() + RECONCILE_SECONDS
        try:
            reconcile(self._loader, self._committer, self._owners)
        except NoSessionKeyError:
            pass  # it is for a writer that has the keys
        except Exception as error:
            failure = "has open intents that could not be reconciled"
            logger.warning("tenbri: %s %s: %s", self.store.url, failure, error)
        if not self._has_taken_over:
            self._has_taken_over = True
            self._sealer.take_over()

    def _flush(self) -> None:
        if self._loader.acknowledged is not None:
            self._sealer.seal(checkpoint=False)

    def _open_intents(self, afresh: bool) -> tuple[int, dict[str, OpenIntent]]:
        with self._loader.watching():
            ledger = self._loader.catch_up(only_new=True) if afresh else self._loader.ledger()
        return ledger.reader.chain.seq, dict(ledger.intents)

    def _keys(self) -> Keyring:
        with self._loader.watching():
            return self._loader.catch_up().reader.keys

    def _checkpoint(self, may_certify: bool) -> bytes:
        self._keys()
        note = self._sealer.seal(checkpoint=True)
        if note is None and may_certify:
            self._committer.commit([], renew=True)
            note = self._sealer.seal(checkpoint=True)
        if note is None:
            raise NoSessionKeyError(
                f"no session key of {self.store.url} is here to sign a checkpoint: "
                "run `tenbri checkpoint` on the live stream, which certifies one"
            )
        return note

    def _checkpoint_soon(self) -> int:
        with self._loader.watching():
            seq = self._loader.ledger().reader.chain.seq
        self._sealer.owe(seq, at_once=True)
        return seq

    def _close(self) -> None:
        loader = self._loader
        try:
            self._sealer.close(is_writer=self._has_taken_over)
        finally:
            self._sealer.feed.end()
            if loader.loaded is not None:
                self._owners.release(loader.loaded.intents, loader.loaded.reader.chain.seq)
            self._committer.close()
            self._backlog.close()
            loader.close()
            self.witnessing.close()


def _nothing() -> None:
    pass
