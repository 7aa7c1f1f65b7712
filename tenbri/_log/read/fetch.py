"""Getting batches out of a store: in bounded pieces, and many at once where requests are slow.

The listing says which batches there are. A pack's copy of one stands in for it if the listing shows
that the two have the same bytes, so a batch that was changed or removed is noticed all the same.
"""

from collections.abc import Iterator
from hashlib import md5
from itertools import chain, groupby, islice, repeat, takewhile

from tenbri._format import names, packs
from tenbri._stores.abilities import Listed, list_tagged
from tenbri._stores.prefetch import prefetch
from tenbri._stores.protocol import Store
from tenbri.errors import StoreRefusedError

PIECE_BYTES = 1 << 21

_PAGE = 1000
PACKS_AHEAD = 8

_Fetched = list[tuple[str, bytes | None]]


class ListedBatches:
    """The first piece of each batch after entry `seq`, fetched ahead of the reader.

    A tag is the MD5 of the bytes, except under KMS encryption, and some stores give none. With
    `trust_packs` a copy also serves if the batch's size and tag are as the pack noted them. That
    is for a reader that wants the entries, and does not vouch for the batches.
    """

    def __init__(self, store: Store, seq: int, *, trust_packs: bool = False) -> None:
        self._store, self._trust_packs = store, trust_packs
        spans = spans_of(_ahead(list_tagged(store, names.BATCHES, names.batch(seq))))
        parts = chain.from_iterable(prefetch(self._unpack, spans, PACKS_AHEAD))
        self._pieces = chain.from_iterable(prefetch(self._fetch, parts))

    def first_piece(self, wanted: str) -> bytes | None:
        for name, piece in self._pieces:
            if name >= wanted:
                return piece if name == wanted else None
        return None

    def _unpack(self, span: tuple[int, list[Listed]]) -> list[_Fetched | str]:
        """Return, in order, runs of batches that the pack has, and the names of the others."""
        start, batches = span
        is_of_use = len(batches) >= packs.WORTHWHILE and (self._trust_packs or batches[0].tag)
        copies = read_pack(self._store, start) if is_of_use else {}
        parts: list[_Fetched | str] = []
        for batch in batches:
            copy = copies.get(batch.name)
            if copy is None or not self._stands_in(copy, batch):
                parts.append(batch.name)
            elif parts and isinstance(run := parts[-1], list):
                run.append((batch.name, copy.data))
            else:
                parts.append([(batch.name, copy.data)])
        return parts

    def _stands_in(self, copy: packs.Copy, batch: Listed) -> bool:
        if batch.size not in (None, len(copy.data)):
            return False
        if self._trust_packs and batch.tag in ("", copy.tag):
            return True
        return batch.tag == md5(copy.data, usedforsecurity=False).hexdigest()

    def _fetch(self, part: _Fetched | str) -> _Fetched:
        return part if isinstance(part, list) else [(part, self._store.read(part, 0, PIECE_BYTES))]


def spans_of(listed: Iterator[Listed]) -> Iterator[tuple[int, list[Listed]]]:
    """Group a listing of batches by span, each with the span's first seq."""
    for start, batches in groupby(listed, lambda it: packs.span_start(names.number(it.name) or 0)):
        if start > 0:  # the others are no batches
            yield start, list(batches)


def read_pack(store: Store, start: int) -> dict[str, packs.Copy]:
    try:
        return packs.parse_pack(store.read(names.pack(start), 0, packs.MAX_PACK_BYTES) or b"")
    except StoreRefusedError:  # rights that cover only the stream itself
        return {}


def _ahead(listed: Iterator[Listed]) -> Iterator[Listed]:
    """Give `listed`. If it is long, its next pages are fetched while the caller works."""
    first = list(islice(listed, _PAGE))
    yield from first
    if len(first) == _PAGE:
        pages = prefetch(lambda size: list(islice(listed, size)), repeat(_PAGE), 3, threads=1)
        yield from chain.from_iterable(takewhile(bool, pages))
