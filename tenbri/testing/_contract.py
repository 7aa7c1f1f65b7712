"""What every store must do, as tests that pytest collects from a subclass."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

from tenbri._format import names
from tenbri._log.read.fetch import PIECE_BYTES
from tenbri._stores.protocol import Store
from tenbri._stream import Tenbri

_RIVALS = 8
_PAGE = 1000  # S3 lists this many names at a time


class StoreContract:
    """Subclass it under a name that begins with `Test`, with a `store` fixture that is empty."""

    def test_it_describes_itself(self, store: Store) -> None:
        assert isinstance(store, Store), "it lacks a member of the protocol"
        assert store.url.strip() and "\n" not in store.url, "`url` is one line of text"
        assert store.durability in ("local", "replicated"), "`durability` is not one of the two"

    def test_what_is_absent_reads_as_none(self, store: Store) -> None:
        assert store.read(names.HEAD, 0, 10) is None
        assert store.read(names.batch(1), 5, 10) is None
        assert not list(store.list(names.BATCHES))

    def test_a_read_gives_exactly_the_bytes_asked_for(self, store: Store) -> None:
        data = bytes(range(256)) * (PIECE_BYTES // 256) + b"\r\n"
        assert store.create(names.batch(1), data)
        end = len(data)
        for start, size in (
            (0, 1),
            (7, 300),
            (1, PIECE_BYTES),
            (0, end + 9),
            (end, 5),
            (end + 9, 5),
        ):
            found = store.read(names.batch(1), start, size)
            assert found == data[start : start + size], f"{size} bytes from {start} of {end}"

    def test_create_never_overwrites(self, store: Store) -> None:
        name = names.blob("ab" * 32)
        assert store.create(name, b"first") is True
        assert store.create(name, b"second") is False
        assert store.read(name, 0, 99) == b"first"

    def test_replace_needs_the_whole_of_the_present_content(self, store: Store) -> None:
        assert store.replace(names.HEAD, b"one", b"two") is False, "it replaced an absent object"
        assert store.read(names.HEAD, 0, 99) is None
        store.create(names.HEAD, b"one")
        for wrong in (b"on", b"one more", b"two"):
            assert store.replace(names.HEAD, wrong, b"bad") is False, f"it took {wrong!r} for it"
        assert store.replace(names.HEAD, b"one", b"2") is True
        assert store.replace(names.HEAD, b"one", b"bad") is False
        assert store.read(names.HEAD, 0, 99) == b"2"

    def test_one_of_many_creators_wins(self, store: Store) -> None:
        winner = _race(lambda data: store.create(names.batch(1), data))
        assert store.read(names.batch(1), 0, 99) == winner

    def test_one_of_many_replacers_wins(self, store: Store) -> None:
        store.create(names.HEAD, b"old")
        winner = _race(lambda data: store.replace(names.HEAD, b"old", data))
        assert store.read(names.HEAD, 0, 99) == winner

    def test_a_listing_is_whole_and_in_order(self, store: Store) -> None:
        batches = [names.batch(seq) for seq in range(1, _PAGE + 6)]
        others = [names.HEAD, names.blob("ab" * 32), names.checkpoint(2)]
        with ThreadPoolExecutor(_RIVALS) as pool:
            assert all(pool.map(lambda name: store.create(name, b"x"), others + batches[::-1]))
        assert list(store.list(names.BATCHES)) == batches
        assert list(store.list(names.BATCHES, batches[-3])) == batches[-2:]
        assert list(store.list(names.BATCHES, names.batch(0))) == batches
        assert [name for name in store.list("") if name[0] != "."] == sorted(others + batches)

    def test_two_writers_keep_one_stream_in_it(self, store: Store, tmp_path: Path) -> None:
        keys = tmp_path / "contract-keys"
        with (
            Tenbri.open(store, keys=keys, create=True) as one,
            Tenbri.open(store, keys=keys) as two,
        ):
            for first, second in ((one, two), (two, one)):
                intent = first.intent(principal="agent:contract", action="test", body=b"sealed")
                second.outcome(intent, "ok")
        report = one.verify(one.fingerprint)
        assert (report.broken, report.entries) == (None, 6), report


def _race(attempt: Callable[[bytes], bool]) -> bytes:
    """Have each rival offer its own bytes at one moment, and return those of the only winner."""
    start, offers = Barrier(_RIVALS), [b"rival %d" % number for number in range(_RIVALS)]

    def offer(data: bytes) -> bool:
        start.wait()
        return attempt(data)

    with ThreadPoolExecutor(_RIVALS) as pool:
        winners = [data for data, won in zip(offers, pool.map(offer, offers), strict=True) if won]
    assert len(winners) == 1, f"{len(winners)} rivals won"
    return winners[0]
