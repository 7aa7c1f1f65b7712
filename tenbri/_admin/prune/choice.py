"""Which entries a pruning deletes.

An entry goes if it is older than the cut-off, unless it is a key entry, the note of a pruning or
of a token, or part of a call that is still open or has an entry that is not as old.
"""

from dataclasses import dataclass, field

from tenbri._format.approvals import named_intent
from tenbri._format.entry import Entry
from tenbri._format.pruning import PRUNE
from tenbri._format.values import format_hash
from tenbri._keys.floor import Floor
from tenbri._log.read.signatures import Record

# Later entries name a token, and only its notes say what it could do.
_LASTING = (PRUNE, "tenbri.token.create", "tenbri.token.revoke")


@dataclass(slots=True)
class _Unsettled:
    """The entries so far of a call that may get more."""

    old: list[int] = field(default_factory=list)
    has_young: bool = False
    has_ended: bool = False
    last: Record | None = None
    approvals: list[str] = field(default_factory=list)
    cited: list[str] = field(default_factory=list)


class Choice:
    """Show it the whole stream, then `settle`. It remembers only the calls that cross the cut."""

    def __init__(self, before: str) -> None:
        self.before = before
        self.last: Floor | None = None
        """No entry past this one goes."""
        self.calls_spared = 0
        """Calls that began before the cut-off, and stay."""
        self.unknown: set[str] = set()
        """The intents that go although only a reconcile has closed them."""
        self._calls: dict[str, _Unsettled] = {}
        self._spared: set[int] = set()
        self._cited: set[str] = set()
        self._last: Record | None = None

    def see(self, records: list[Record]) -> None:
        for record in records:
            entry = record.entry
            intent = _intent_of(entry) or ""
            call = self._calls.get(intent) or _Unsettled()
            if entry.phase == "intent":
                self._calls[intent] = call
            if self._is_old(entry):
                call.old.append(entry.seq)
                call.last = record
            else:
                call.has_young = True
            if entry.kind == "approval":
                call.approvals.append(format_hash(record.digest))
            if entry.approval is not None and entry.approval.entry not in call.approvals:
                call.cited.append(entry.approval.entry)
            if entry.kind == "reconcile":
                call.has_ended = True  # but its outcome may still follow
            elif entry.phase == "outcome" or intent not in self._calls:
                call.has_ended = True
                self._calls.pop(intent, None)
                self._decide(call)

    def settle(self) -> None:
        self.unknown = {intent for intent, call in self._calls.items() if self._decide(call)}
        if self._last is not None:
            self.last = Floor(self._last.entry.seq, format_hash(self._last.digest))

    def is_doomed(self, entry: Entry, digest: bytes) -> bool:
        is_cited = entry.kind == "approval" and format_hash(digest) in self._cited
        return self._is_old(entry) and entry.seq not in self._spared and not is_cited

    def _is_old(self, entry: Entry) -> bool:
        is_lasting = entry.kind == "note" and entry.action and entry.action.type in _LASTING
        return entry.ts < self.before and entry.kind != "key" and not is_lasting

    def _decide(self, call: _Unsettled) -> bool:
        """Return whether the call, or lone entry, goes."""
        if call.has_young or not call.has_ended:
            self._spared.update(call.old)
            self._cited.update(call.cited)
            self.calls_spared += bool(call.old)
            return False
        if call.last is not None and (not self._last or call.last.entry.seq > self._last.entry.seq):
            self._last = call.last
        return True


def _intent_of(entry: Entry) -> str | None:
    if entry.phase == "intent":
        return entry.id
    return named_intent(entry.ext) if entry.kind == "approval" else entry.intent
