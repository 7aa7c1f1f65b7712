"""Entries that a versioned bucket still holds, under a delete marker or a newer version.

Deleting the last batches and putting back an older HEAD leaves a stream that is whole, only
shorter. The bucket's versions show it to anyone who may list them.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, zip_longest

from tenbri._format import names
from tenbri._format.entry import is_signed, parse_entry
from tenbri._format.keyring import Keyring
from tenbri._stores.abilities import HiddenVersion, VersionedStore
from tenbri._stores.prefetch import in_background
from tenbri.errors import InvalidEntryError, StoreRefusedError, StreamBrokenError

from .fetch import PIECE_BYTES

_AHEAD = 1000


def list_hidden(store: VersionedStore) -> Iterator[HiddenVersion]:
    """Begin to list the hidden versions now, as that takes about as long as reading the stream."""
    found = iter(store.hidden_versions(names.BATCHES))
    first = in_background(lambda: list(islice(found, _AHEAD)))

    def rest() -> Iterator[HiddenVersion]:
        yield from first.result()
        yield from found

    return rest()


def check_versions(
    store: VersionedStore,
    versions: Iterable[HiddenVersion],
    keys: Keyring,
    length: int,
    pruned: int,
) -> None:
    """Raise if a hidden version has an entry that the stream of `length` entries lacks.

    Only a signed entry counts, so that a stream verifies again once damage has been undone.
    The batches up to entry `pruned` are no longer part of it.
    """
    for hidden in versions:
        first = names.number(hidden.name)
        if first is None or first <= pruned or (hidden.is_deleted and first <= length):
            continue
        old = _lines(partial(store.read_version, hidden))
        now = _lines(partial(store.read, hidden.name))
        try:
            pairs = enumerate(zip_longest(old, now), first)
            seq, line = next(((seq, was) for seq, (was, new) in pairs if was != new), (0, None))
            is_lost = line is not None and _is_entry(line, seq, keys)
        except StoreRefusedError:  # we may list versions and not read them, or it is archived
            seq, is_lost = first, hidden.is_deleted and first == length + 1
        if is_lost:
            how = "a delete marker" if hidden.is_deleted else "a newer version"
            message = f"{how} hides entry {seq}, in version {hidden.id} of {hidden.name}"
            reason = "truncated" if seq > length else "fork"
            raise StreamBrokenError(message, reason=reason, seq=min(seq, length + 1))


def _lines(read: Callable[[int, int], bytes | None]) -> Iterator[bytes]:
    offset = 0
    while lines := (read(offset, PIECE_BYTES) or b"").split(b"\n")[:-1]:
        yield from lines
        offset += sum(map(len, lines)) + len(lines)


def _is_entry(line: bytes, seq: int, keys: Keyring) -> bool:
    try:
        entry = parse_entry(line)
    except InvalidEntryError:
        return False
    key = keys.keys.get(entry.signer)
    is_ours = (entry.stream, entry.seq) == (keys.stream, seq)
    return (
        is_ours
        and key is not None
        and not key.is_revoked(seq)
        and is_signed(entry, line, key.public)
    )
