"""Holding a stream against what its witnesses saw: their stored cosignatures, and their answers."""

from collections.abc import Sequence

from tenbri._format.checkpoint import parse_checkpoint
from tenbri._format.cosignature import (
    Cosignature,
    Witnessed,
    agreed,
    find_cosignature,
    parse_quorum,
)
from tenbri._log.witness import stored
from tenbri._log.witness.client import (
    Witness,
    add_checkpoint,
    saw_more,
    saw_other_entries,
    unavailable,
)
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, StoreUnavailableError, StreamBrokenError

from .reader import Reader, broken

_ASKINGS = 5  # writers at work may move a witness on between two requests


class Testimony:
    """Make it before reading the stream, so that no writer can put a witness beyond the reading."""

    def __init__(self, store: Store, witnesses: Sequence[Witness], quorum: int | None) -> None:
        self._store = store
        self._quorum = parse_quorum([witness.key for witness in witnesses], quorum)
        self._seen: list[tuple[Witness, int, bytes | None]] = []
        """A size, and the root that the witness saw there. None is a root that is not ours."""
        self._origins: set[str] = set()
        self._cosignatures: list[Cosignature] = []
        self._fault: StreamBrokenError | None = None
        self._outage: StoreUnavailableError | None = None
        submitted = stored.list_submissions(store) if witnesses else {}
        for witness in witnesses:
            try:
                found = self._stored(witness, submitted)
                if witness.url is not None:
                    found = self._asked(witness, max(submitted, default=0), found)
            except StoreUnavailableError as error:
                self._outage = error
            except StreamBrokenError as error:
                self._fault = error
            else:
                self._cosignatures += filter(None, [found])

    @property
    def sizes(self) -> list[int]:
        """The reader is to keep the tree's root at each of these."""
        return [size for _, size, _ in self._seen]

    def check(self, reader: Reader) -> Witnessed | None:
        """Raise `StreamBrokenError` if any witness contradicts the stream, or too few agree."""
        length = reader.chain.seq
        # A witness keeps one tree for each origin, so a fork could be shown to it under another.
        for origin in self._origins - {reader.keys.stream}:
            message = f"a cosigned checkpoint is of stream {origin}"
            raise StreamBrokenError(message, reason="bad_cosignature", seq=1)
        for witness, size, root in self._seen:
            if size > length:
                raise saw_more(witness, size, length)
            if reader.roots[size] != root:
                raise saw_other_entries(witness, size)
        if self._fault is not None:
            raise self._fault
        try:
            return agreed(self._cosignatures, self._quorum) if self._quorum else None
        except InvalidEntryError as error:
            raise self._outage or broken(1, error) from None

    def _stored(self, witness: Witness, submitted: dict[int, list[str]]) -> Cosignature | None:
        key_id = witness.key.id.hex()
        size = max((size for size, ids in submitted.items() if key_id in ids), default=0)
        if not size:
            return None
        line = stored.read_cosignature(self._store, size, key_id)
        return self._accept(witness, size, (self._note(size) or b"") + line)

    def _asked(self, witness: Witness, size: int, kept: Cosignature | None) -> Cosignature | None:
        """Offer the witness a checkpoint as both its old one and its new: that changes nothing."""
        note = self._note(size)
        if note is None:
            return None
        for _ in range(_ASKINGS):
            answer = add_checkpoint(witness, note, size, [])
            if isinstance(answer, bytes):
                fresh = self._accept(witness, size, note + answer)
                return kept if kept is not None and kept.size == size else fresh
            if answer == 0:
                return None
            size, note = answer, self._note(answer)
            if note is None:
                self._seen.append((witness, size, None))
                return None
        raise unavailable(witness, "the size that it holds keeps changing")

    def _note(self, size: int) -> bytes | None:
        submission = stored.read_submission(self._store, size)
        return None if submission is None else submission.checkpoint.encode()

    def _accept(self, witness: Witness, size: int, cosigned: bytes) -> Cosignature:
        try:
            note = parse_checkpoint(cosigned)
            found = find_cosignature(note, witness.key)
        except InvalidEntryError:
            found = None
        if found is None or note.size != size:
            message = f"the stored cosignature of witness {witness.key.name} does not verify"
            raise StreamBrokenError(message, reason="bad_cosignature", seq=size)
        self._seen.append((witness, size, note.root))
        self._origins.add(note.stream)
        return found[0]
