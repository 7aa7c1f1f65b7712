"""Submitting a writer's checkpoints to its witnesses. Each has a thread, and no commit waits."""

import logging
import threading
from collections.abc import Sequence

from tenbri._format.checkpoint import signature_line
from tenbri._keys.checkpoint_key import find_checkpoint_key
from tenbri._keys.signers import Signers
from tenbri._log.witness import stored
from tenbri._log.witness.client import Witness, add_checkpoint, saw_more, unavailable
from tenbri._stores.protocol import Store
from tenbri.errors import NoSessionKeyError, StreamBrokenError

from .consistency import prove
from .feed import CheckpointFeed, StoredCheckpoint

PAUSE_SECONDS = 1.0
"""The least time between two submissions to a witness, unless a caller is waiting."""
LONGEST_PAUSE_SECONDS = 60.0
CLOSE_SECONDS = 3.0
_TRIES = 4

logger = logging.getLogger("tenbri")


class Witnessing:
    def __init__(
        self, store: Store, signers: Signers, feed: CheckpointFeed, witnesses: Sequence[Witness]
    ) -> None:
        self._store, self._signers, self._feed, self._witnesses = store, signers, feed, witnesses
        self._changed = threading.Condition()
        self._chosen: StoredCheckpoint | None = None
        self._wanted = 0
        """A caller waits for this size, so no thread pauses before it has offered that."""
        self._results: dict[Witness, tuple[int, Exception | None]] = {}
        """The size that each witness was last offered, and why it did not cosign."""
        self._is_closed = False
        self._preparing = threading.Lock()
        self._prepared = 0, b""

    def start(self) -> None:
        for witness in self._witnesses:
            name = "tenbri-witness"
            threading.Thread(target=self._serve, args=[witness], name=name, daemon=True).start()

    def wait(self, size: int, timeout: float) -> list[Exception]:
        """Wait for each witness's answer to a checkpoint of `size` or more. Return the failures."""

        def pending() -> list[Witness]:
            return [each for each in self._witnesses if self._results.get(each, (0,))[0] < size]

        with self._changed:
            self._results = {each: last for each, last in self._results.items() if not last[1]}
            self._wanted = max(self._wanted, size)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not pending(), timeout)
            late = [unavailable(each, f"no answer in {timeout:g} seconds") for each in pending()]
            for error in late:
                self._warn(error)
            return [*late, *(error for _, error in self._results.values() if error)]

    def close(self) -> None:
        """Give the last checkpoint a moment. A later one covers it, if a witness misses it."""
        if self._witnesses and (last := self._feed.latest) is not None:
            self.wait(last.size, CLOSE_SECONDS)
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _serve(self, witness: Witness) -> None:
        held = done = 0
        pause, complaint = PAUSE_SECONDS, None
        while (latest := self._feed.wait(done)) is not None and not self._is_closed:
            with self._changed:
                # Witnesses that keep up are offered the same sizes, so that one receipt has all.
                if self._chosen is None or self._chosen.size <= done or complaint:
                    self._chosen = latest
                checkpoint = self._chosen
            failure = None
            try:
                held = self._submit(witness, held, checkpoint)
                done, pause, complaint = checkpoint.size, PAUSE_SECONDS, None
            except Exception as error:
                failure, pause = error, min(2 * pause, LONGEST_PAUSE_SECONDS)
                if complaint != (complaint := getattr(error, "reason", "error")):
                    self._warn(error)
            self._rest(witness, checkpoint.size, failure, pause)

    def _rest(self, witness: Witness, size: int, failure: Exception | None, pause: float) -> None:
        with self._changed:
            self._results[witness] = size, failure
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._is_closed or self._is_awaited(witness), pause)

    def _is_awaited(self, witness: Witness) -> bool:
        return self._results.get(witness, (0,))[0] < self._wanted

    def _submit(self, witness: Witness, held: int, checkpoint: StoredCheckpoint) -> int:
        """Return the size that the witness then holds. `held` is a guess, which it corrects."""
        store, size = self._store, checkpoint.size
        note = self._prepare(checkpoint)
        for _ in range(_TRIES):
            if held > size:
                if stored.read_submission(store, held) is None:
                    raise saw_more(witness, held, size)
                return held  # another writer was there first, with a checkpoint that covers ours
            answer = add_checkpoint(witness, note, held, prove(store, held, checkpoint))
            if isinstance(answer, bytes):
                stored.store_cosignature(store, size, witness.key, answer)
                return size
            held = answer
        raise unavailable(witness, "the size that it holds keeps changing")

    def _prepare(self, checkpoint: StoredCheckpoint) -> bytes:
        """Add the checkpoint key's signature, and store the submission before anyone sees it."""
        with self._preparing:
            if self._prepared[0] != checkpoint.size:
                keys = checkpoint.keys
                signer = find_checkpoint_key(self._signers, keys)
                if signer is None:
                    raise NoSessionKeyError(
                        f"its checkpoint key is not in {self._signers.folder}"
                        if keys.checkpoint_key
                        else "it has no checkpoint key yet: run `tenbri witness register`"
                    )
                text = checkpoint.note.partition(b"\n\n")[0] + b"\n"
                note = checkpoint.note + signature_line(signer, keys.stream, text)
                submission = stored.Submission(note.decode(), checkpoint.peaks)
                stored.store_submission(self._store, checkpoint.size, submission)
                self._prepared = checkpoint.size, note
            return self._prepared[1]

    def _warn(self, error: Exception) -> None:
        level = logging.ERROR if isinstance(error, StreamBrokenError) else logging.WARNING
        logger.log(level, "tenbri: %s was not witnessed: %s", self._store.url, error)
