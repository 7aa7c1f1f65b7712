"""Writes that nobody waits for, and what is owed to a stream while its store is down."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

from tenbri._format.values import Json
from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import NOTHING, Enclosure, Recorder, may_have_landed
from tenbri.errors import DeadlineExceededError, InvalidEntryError, TenbriError

from .faults import cause, logger
from .metrics import count_let_through
from .tally import UnrecordedTally


@dataclass(frozen=True, slots=True)
class Letter:
    what: str
    """How a warning names it."""
    draft: Json
    enclosure: Enclosure = NOTHING
    intent: Pending[Json] | None = None
    """The write that it closes. If that failed, there is nothing to close."""
    calls: int = 0
    """How many unrecorded calls it reports."""
    retry: bool = False


class Outbox:
    """Safe to use from any thread: the stream's writer reports failures on its own."""

    def __init__(self, recorder: Recorder, tallies: Callable[[], str] | None = None) -> None:
        """`tallies()` is the folder for counts of unrecorded calls. Without it none is kept."""
        self.recorder, self._tallies = recorder, tallies
        self._may_inherit = tallies is not None
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._guard = threading.Lock()
        self._failed: list[Letter] = []
        self._unrecorded, self._is_last_try = 0, False
        self._tally = UnrecordedTally(self._tallies) if self._tallies else None
        self._last: Pending[None] | None = None
        self._unregister: Callable[[], object] | None = None

    def another(self) -> Outbox:
        """Return an outbox of the same stream, which settles on its own."""
        return Outbox(self.recorder, self._tallies)

    def _leave_to_parent(self) -> None:
        if self._pid != os.getpid():
            self._reset()

    def send(self, letter: Letter) -> Pending[Json] | None:
        """Queue `letter`. If it fails, log that and keep it for `catch_up()`."""
        self._leave_to_parent()
        try:
            pending = self.recorder.submit(letter.draft, letter.enclosure)
        except TenbriError as error:
            self._lost(letter, error)
            return None
        # A thread that waits for `pending` itself wakes before its failure has been noted.
        noted = self._last = Pending[None]()

        def note(done: Future[Json]) -> None:
            try:
                if letter.calls and done.exception() is None:
                    self.tally(-letter.calls)
                self._lost(letter, done.exception())
            finally:
                noted.set_result(None)

        pending.add_done_callback(note)
        return pending

    def tally(self, calls: int) -> None:
        """Change how many calls the next writer will report, should this process end now."""
        self._leave_to_parent()
        if self._tally is not None:
            self._tally.add(calls)

    def count_unrecorded(self) -> None:
        """Count a call that was let through and tallied, for the note that `catch_up()` sends."""
        self._leave_to_parent()
        self._owe(calls=1)
        count_let_through()

    def catch_up(self) -> None:
        """Send what is owed: outcomes that failed, and a note of the calls that were missed."""
        self._leave_to_parent()
        if self._may_inherit and self._tally and self.recorder.writable:
            self._may_inherit = False
            if left := self._tally.take_over():
                self._owe(calls=left)
        if not self._failed and not self._unrecorded:
            return
        with self._guard:
            letters, self._failed = self._failed, []
            calls, self._unrecorded = self._unrecorded, 0
            unregister, self._unregister = self._unregister, None
        if unregister is not None:
            unregister()
        for letter in letters:
            self.send(letter)
        if calls:
            action = {"type": "tenbri.unrecorded", "target": f"calls:{calls}"}
            note = {"kind": "note", "action": action, "ext": {"claude": {"calls": calls}}}
            self.send(Letter(f"the note of {calls} unrecorded calls", note, calls=calls))

    async def settle(self, seconds: float) -> None:
        """Wait until all that was sent is durable or, after one more try, has failed."""
        await self._wait(seconds)
        self.catch_up()
        await self._wait(seconds)

    async def _wait(self, seconds: float) -> None:
        self._leave_to_parent()
        if self._last is not None:
            with suppress(DeadlineExceededError):
                await self._last.wait(seconds)

    def settle_blocking(self, seconds: float) -> None:
        """Like `settle()`, for code that has no event loop."""
        self._wait_blocking(seconds)
        self.catch_up()
        self._wait_blocking(seconds)

    def _wait_blocking(self, seconds: float) -> None:
        self._leave_to_parent()
        if self._last is not None:
            with suppress(DeadlineExceededError):
                self._last.result(seconds)

    def _lost(self, letter: Letter, error: BaseException | None) -> None:
        if error is None:
            return
        intent, rejected = letter.intent, isinstance(error, InvalidEntryError)
        if intent is not None and intent.done() and intent.exception() is not None:
            if rejected or not may_have_landed(intent.exception()):
                return
        elif not (rejected and letter.retry):  # or else the first try landed after all
            logger.warning("tenbri: %s was not recorded: %s", letter.what, cause(error))
        if letter.calls:
            self._owe(calls=letter.calls)
        elif not rejected:
            # Its subject may be erased before the retry, so its body is not kept.
            enclosure = letter.enclosure._replace(body=None)
            self._owe(letter=replace(letter, retry=True, enclosure=enclosure))

    def _owe(self, *, calls: int = 0, letter: Letter | None = None) -> None:
        if self.recorder.closed or self._is_last_try:
            if self._tally is not None:
                self._tally.leave()
            return
        with self._guard:
            self._unrecorded += calls
            if letter is not None:
                self._failed.append(letter)
            if self._unregister is None:
                self._unregister = self.recorder.on_close(self._try_at_close)

    def _try_at_close(self) -> None:
        self._is_last_try = True  # or a recorder that refuses at once would be asked for ever
        try:
            self.catch_up()
        finally:
            self._is_last_try = False
