"""Reading located entries from the store. The index is never believed about their content."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby

from tenbri._format import names, packs
from tenbri._format.entry import leaf_hash
from tenbri._log.read.fetch import PACKS_AHEAD, PIECE_BYTES, read_pack
from tenbri._log.read.pruned import NO_BATCH, PrunedPart, read_pruned
from tenbri._stores.abilities import is_local
from tenbri._stores.prefetch import prefetch
from tenbri._stores.protocol import Store

PLACE = "seq, batch, start, length, hash"
Place = tuple[int, int, int, int, bytes]
_Run = tuple[str, list[Place]]
"""Places that are close together in the object of this name."""
_Part = _Run | list[tuple[Place, bytes]]

_GAP_BYTES = 1 << 15
_LINE_FEED = ord("\n")


class StaleError(Exception):
    """The store does not hold what the index says."""


def read_lines(
    store: Store, places: Iterable[Place], pruned: PrunedPart | None = None
) -> Iterator[tuple[Place, bytes]]:
    """Give each place, which must come in order, with its line. Neighbours share one read."""

    def name_of(place: Place) -> str:
        nonlocal pruned
        if place[1] != NO_BATCH:
            return names.batch(place[1])
        pruned = pruned or read_pruned(store)
        if pruned is None or place[0] > pruned.through:
            raise StaleError
        return pruned.name_at(place[0])

    def read(run: _Run) -> list[tuple[Place, bytes]]:
        name, some = run
        base = some[0][2]
        return _cut(store.read(name, base, some[-1][2] + some[-1][3] + 1 - base) or b"", base, some)

    def unpack(span: tuple[int, list[_Run]]) -> list[_Part]:
        start, runs = span
        copies = read_pack(store, start) if start > 0 and len(runs) >= packs.WORTHWHILE else {}
        found: list[tuple[Place, bytes]] = []
        parts: list[_Part] = [found]
        for run in runs:
            try:
                found += _cut(copies[run[0]].data, 0, run[1])
            except KeyError, StaleError:
                parts += [run, found := []]
        return [part for part in parts if part]

    if is_local(store):
        return chain.from_iterable(map(read, _runs(places, _GAP_BYTES, name_of)))
    grouped = groupby(
        _runs(places, PIECE_BYTES, name_of), lambda run: packs.span_start(run[1][0][1])
    )
    spans = ((start, list(runs)) for start, runs in grouped)
    parts = chain.from_iterable(prefetch(unpack, spans, PACKS_AHEAD))
    return chain.from_iterable(prefetch(lambda it: it if isinstance(it, list) else read(it), parts))


def _cut(data: bytes, base: int, places: list[Place]) -> list[tuple[Place, bytes]]:
    """`data` is an object from byte `base` on."""
    found, size = [], len(data)
    for place in places:
        start = place[2] - base
        end = start + place[3]
        line = data[start:end]
        if leaf_hash(line) != place[4] or end >= size or data[end] != _LINE_FEED:
            raise StaleError
        found.append((place, line))
    return found


def _runs(places: Iterable[Place], gap: int, name_of: Callable[[Place], str]) -> Iterator[_Run]:
    run: list[Place] = []
    batch, start, last = -1, 0, 0
    for place in places:
        offset = place[2]
        if (
            place[1] != batch
            or offset - last > gap
            or offset - start > PIECE_BYTES
            or (batch == NO_BATCH and name_of(place) != name_of(run[0]))
        ):
            if run:
                yield name_of(run[0]), run
            run, batch, start = [], place[1], offset
        run.append(place)
        last = offset
    if run:
        yield name_of(run[0]), run
