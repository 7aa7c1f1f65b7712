"""Watching one location: what is wrong there now, and when to read it all again."""

import time
from collections.abc import Iterator, Sequence

from tenbri._format.values import format_time
from tenbri._keys.floor import Floor
from tenbri._log.read.reader import MovedError
from tenbri._stores.location import holds_stream
from tenbri._stores.protocol import Store
from tenbri.errors import StreamBrokenError, TenbriError

from .advance import Duty, advance
from .alerts import Alert, of_fault
from .calls import OpenCalls
from .reread import Reread
from .state import StreamState

RETRY_SECONDS = 600.0
"""How long a fault that took a whole reading to find is believed without another."""
CREATION_SECONDS = 1.0


class StreamWatch:
    def __init__(self, duty: Duty, store: Store, state: StreamState | None) -> None:
        self._duty, self.store, self.state = duty, store, state
        self._diagnosis: tuple[Alert, float] | None = None
        self._rereading: Reread | None = None
        self._old_fault: Alert | None = None
        self._retry_at = 0.0

    def look(self, pin: str, verification: str) -> Iterator[Alert]:
        """Report what is new, and give what is wrong. Raise if the store cannot be read."""
        duty, url = self._duty, self.store.url
        state = self.state or StreamState(url, pin, Floor(0, ""), None, OpenCalls(), duty.clock())
        if state.pin != pin:
            message = f"the stream that was verified here has the pin {state.pin}, not {pin}"
            yield self._advised(Alert("broken", message, 1, "untrusted_root"))
            return
        try:
            fault = self._advance(state, verification)
            if fault is not None and fault.code == "bad_head" and state.seen.seq <= 2:
                time.sleep(CREATION_SECONDS)  # a new stream gets its HEAD last
                fault = self._advance(state, verification)
        finally:
            self.state = state if state.seen.seq else None
        if fault is not None:
            yield fault if holds_stream(self.store) else self.gone()
        elif duty.clock() - state.grew_at > duty.silence:
            since = format_time(int(state.grew_at * 1000))
            yield Alert("silent", f"no new entry has been seen since {since}", state.seen.seq)

    def gone(self) -> Alert:
        reached = f", which had reached entry {self.state.seen.seq}," if self.state else ""
        return self._advised(Alert("gone", f"the stream{reached} is not there"))

    @property
    def is_rereading(self) -> bool:
        return self._rereading is not None and self._rereading.is_alive()

    def is_reread_due(self) -> bool:
        state, now = self.state, self._duty.clock()
        if state is None or self._rereading is not None or now < self._retry_at:
            return False
        is_recent = 0 < state.reread_at <= now < state.reread_at + self._duty.reread
        return not is_recent or state.doubted > state.reread_size or self._old_fault is not None

    def reread(self, copies: Sequence[StreamState]) -> None:
        """In a watcher that keeps running, new entries do not wait for it."""
        assert self.state is not None
        self._rereading = Reread(self.store, self.state, copies)
        self._rereading.start()
        if self._duty.once:
            self._rereading.join()

    def old_fault(self) -> Alert | None:
        """Return what the last finished reread found."""
        if self.state is not None and self._rereading is not None and not self.is_rereading:
            done, self._rereading = self._rereading, None
            self._note(done, self.state)
        return self._old_fault

    def _note(self, done: Reread, state: StreamState) -> None:
        now = self._duty.clock()
        if done.error is None:
            state.reread_at, state.reread_size, self._old_fault = now, done.seen.seq, None
            self._duty.folder.save(state)
            return
        self._retry_at = now + min(RETRY_SECONDS, self._duty.reread)
        if isinstance(done.error, StreamBrokenError):
            self._old_fault = self._advised(of_fault(done.error))
        elif isinstance(done.error, TenbriError):
            message = f"its old entries could not be read: {done.error}"
            self._old_fault = Alert("unreachable", message, code="reread")
        else:
            raise done.error

    def _advance(self, state: StreamState, verification: str) -> Alert | None:
        duty = self._duty
        try:
            advance(duty, self.store, state, state.position, verification)
            self._diagnosis = None
            return None
        except MovedError:
            if self._diagnosis is not None and duty.clock() < self._diagnosis[1]:
                return self._diagnosis[0]
        except StreamBrokenError as error:
            return self._advised(of_fault(error))
        # The last entry read is not where it was. Only the whole tells a cut, a fork and a pruning.
        try:
            advance(duty, self.store, state, None, verification)
            self._diagnosis = None
            return None
        except StreamBrokenError as error:
            self._diagnosis = self._advised(of_fault(error)), duty.clock() + RETRY_SECONDS
            return self._diagnosis[0]

    def _advised(self, alert: Alert) -> Alert:
        is_memory = alert.kind in ("truncated", "fork", "gone") or alert.code == "untrusted_root"
        if self.state is None or not is_memory:
            return alert
        file = self._duty.folder.file(self.store.url)
        advice = f". If that was meant, stop the watcher and delete {file}"
        return Alert(alert.kind, alert.message + advice, alert.seq, alert.code)
