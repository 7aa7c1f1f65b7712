"""What is worth waking someone for."""

from collections.abc import Iterator
from hashlib import sha256

from msgspec import Struct

from tenbri._format.conformance import Checker
from tenbri._format.facts import unrecorded_in
from tenbri._format.pruning import Pruning
from tenbri._format.values import Json, format_time, stream_id
from tenbri._views.rows import Call, Match
from tenbri.errors import StreamBrokenError

_LONGEST_MESSAGE = 2000


class Alert(Struct, frozen=True):
    kind: str
    message: str
    seq: int | None = None
    code: str | None = None
    """The format's code for a fault, or the path that breaks a schema."""

    @property
    def identity(self) -> tuple[str, int | None, str | None]:
        return self.kind, self.seq, self.code

    def row(self, location: str | None, pin: str | None, now: float) -> Json:
        """A repeat of the alert has the same `id`."""
        return {
            "event": "alert",
            "alert": self.kind,
            "id": sha256(ascii((location, pin, self.identity)).encode()).hexdigest()[:32],
            "time": format_time(int(now * 1000)),
            "location": location,
            "stream": pin and stream_id(pin),
            "seq": self.seq,
            "code": self.code,
            "message": self.message[:_LONGEST_MESSAGE],
        }


def of_fault(fault: StreamBrokenError) -> Alert:
    kind = fault.reason if fault.reason in ("truncated", "fork") else "broken"
    return Alert(kind, f"at entry {fault.seq}: {fault}", fault.seq, fault.reason)


def of_call(call: Call) -> Iterator[Alert]:
    named = f"call {call.seq} ({call.action!r:.200}" + f" on {call.target!r:.200}" * bool(
        call.target
    )
    if call.status == "unknown":
        why = f": {call.reason!r:.200}" if call.reason else ""
        yield Alert("unknown", f"nobody knows how {named}) ended{why}", call.seq)
    if call.degraded:
        yield Alert("degraded", f"{named}) ran before it was recorded", call.seq)


def of_note(match: Match) -> Iterator[Alert]:
    if calls := unrecorded_in(match.entry):
        yield Alert("unrecorded", f"{calls} of the calls before it ran unrecorded", match.seq)


def of_pruning(pruning: Pruning, unread_from: int | None) -> Alert:
    """`unread_from` is where the watcher began to find hashes in place of entries, if it did."""
    message = str(pruning)
    if unread_from is not None and unread_from <= pruning.through:
        message += f". The watcher had not yet read entries {unread_from} to {pruning.through}"
    return Alert("pruned", message, pruning.seq)


def of_schema(checker: Checker, story: list[Match]) -> Iterator[Alert]:
    for found in checker.violations([match.entry for match in story]):
        if not found.warning:
            message = f"{found.action!r:.200}: {found.path}: {found.message}"
            yield Alert("schema", message, found.seq, found.path)
