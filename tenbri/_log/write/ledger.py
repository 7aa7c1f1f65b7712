"""What a writer knows of its stream: a small amount, however long the stream is."""

from collections import deque
from collections.abc import Iterable

from msgspec import Struct

from tenbri._format.entry import Action, Principal
from tenbri._format.sets import Assumed
from tenbri._format.stamps import token_of
from tenbri._format.values import format_hash
from tenbri._log.read.reader import Position, Reader
from tenbri._log.read.signatures import Record
from tenbri._stores.protocol import Store

_REMEMBERED_BYTES = 1 << 21
_MARK_ENTRIES = 32


class OpenIntent(Struct, array_like=True, gc=False):
    ts: str
    principal: Principal | None
    action: Action | None
    subject: str | None
    token: str | None = None
    """The token that wrote it through a signer, whose lease keeps it open."""


class Mark(Struct, array_like=True, frozen=True):
    """No entry before the start of `batch` has an id above `greatest`."""

    batch: int
    greatest: str


class Snapshot(Struct):
    """A ledger as it is saved."""

    position: Position
    intents: dict[str, OpenIntent]
    horizon: str
    checkpointed: int
    url: str = ""
    marks: list[Mark] = []


class Recent[V]:
    """Keeps the latest items: at least `size` of weight, and at most twice that."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._weight = 0
        self._new: dict[str, V] = {}
        self._old: dict[str, V] = {}

    def __len__(self) -> int:
        return len(self._new) + len(self._old)

    def get(self, key: str) -> V | None:
        return self._new.get(key) or self._old.get(key)

    def put(self, key: str, value: V, weight: int = 1) -> Iterable[str]:
        """Add an item, and return the keys that made room for it."""
        self._new[key] = value
        self._weight += weight
        if self._weight < self._size:
            return ()
        dropped, self._old, self._new, self._weight = self._old, self._new, {}, 0
        return dropped


class Ledger:
    """A reader at the stream's end, the open intents, and the latest entries by id."""

    def __init__(self, store: Store, pin: str, snapshot: Snapshot | None) -> None:
        at = snapshot.position if snapshot else None
        self.reader = Reader(store, pin, Assumed(False), Assumed(True), at)
        self.reader.expects_pruning = False
        self.intents = snapshot.intents if snapshot else {}
        self.lines: Recent[bytes] = Recent(_REMEMBERED_BYTES)
        self.approvals: Recent[bool] = Recent(1 << 14)
        self.leaves: deque[bytes] = deque(maxlen=4096)
        """The hashes of the latest entries."""
        self.forgotten = at.seq if at else 0
        """Every entry after this seq is in `lines`, and in `approvals` if it is one."""
        self.horizon = snapshot.horizon if snapshot else ""
        """No entry outside `lines` has a greater id, so a greater one needs no looking up."""
        self.marks = snapshot.marks if snapshot and snapshot.marks else [Mark(1, "")]
        """Where a search for an id can begin. They lie further apart the older they are."""
        self.checkpointed = snapshot.checkpointed if snapshot else 0
        """A stored checkpoint is known to cover this many entries."""
        self.inherited = 0
        """How many entries the stream had when this ledger was loaded."""
        self._greatest = self.horizon

    def absorb(self, records: list[Record]) -> None:
        self.leaves.extend([record.digest for record in records])
        for record in records:
            entry = record.entry
            if not record.offset and entry.seq >= self.marks[-1].batch + _MARK_ENTRIES:
                self.marks = _thinned([*self.marks, Mark(entry.seq, self._greatest)])
            if entry.intent is not None:
                self.intents.pop(entry.intent, None)
            elif entry.phase == "intent":
                token = token_of(entry.ext)
                known = OpenIntent(entry.ts, entry.principal, entry.action, entry.subject, token)
                self.intents[entry.id] = known
            elif entry.kind == "approval":
                self.approvals.put(format_hash(record.digest), True)
            elif (pruned := self.reader.pruned) and entry.seq == pruned.pruning.seq:
                # The reader may have passed over the outcomes of intents that were open here.
                for ended in self.intents.keys() - self.reader.open:
                    del self.intents[ended]
            if entry.id > self._greatest:
                self._greatest = entry.id
            if dropped := self.lines.put(entry.id, record.line, len(record.line)):
                self.horizon = max(self.horizon, *dropped)
                self.forgotten = entry.seq - len(self.lines)

    def snapshot(self, checkpointed: int) -> Snapshot:
        position, url = self.reader.position(), self.reader.store.url
        return Snapshot(position, self.intents, self._greatest, checkpointed, url, self.marks)


def _thinned(marks: list[Mark]) -> list[Mark]:
    """Drop each mark whose older neighbour is at most twice as far back as its newer one."""
    end, kept = marks[-1].batch, [marks[-1]]
    for at in range(len(marks) - 2, 0, -1):
        if end - marks[at - 1].batch > 2 * (end - kept[-1].batch):
            kept.append(marks[at])
    return [marks[0], *reversed(kept)]
