"""Creating a stream, so that racing creators and a crash at any step end with one stream."""

import os
import time
from contextlib import ExitStack, closing, suppress

from tenbri._format import names
from tenbri._format.canonical import MAX_BYTES
from tenbri._format.chain import Chain
from tenbri._format.entry import leaf_hash, parse_entry
from tenbri._format.head import MAX_HEAD_BYTES, parse_head, sign_head
from tenbri._format.keyring import Keyring
from tenbri._format.sets import Assumed
from tenbri._format.signing import Signer, fingerprint
from tenbri._format.values import Json, format_hash, format_time, stream_id
from tenbri._keys.data import DataKeys
from tenbri._keys.directory import KeysDirectory
from tenbri._keys.floor import Floor, FloorFile
from tenbri._keys.signers import Signers
from tenbri._log.read.pruned import read_pruned
from tenbri._log.read.reader import Reader
from tenbri._stores.abilities import check_conditions, is_local
from tenbri._stores.location import holds_stream
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError, InvalidRequestError, NotFoundError, StreamBrokenError

from .composer import compose, key_draft, new_session, now_millis
from .drafts import new_id

_PARTS = ("batches", "checkpoints", "anchors", "blobs", "pruned", names.PRUNED, names.HEAD)


def read_genesis(store: Store, *, if_pruned: bool = True) -> Keyring | None:
    """Return the keys that entry 1 claims, unverified, or None if it is absent or malformed."""
    data = store.read(names.batch(1), 0, 4096) or b""
    if b"\n" not in data and len(data) == 4096:
        data = store.read(names.batch(1), 0, MAX_BYTES + 1) or b""
    try:
        if not data and if_pruned and (pruned := read_pruned(store)) is not None:
            data = b"".join(pruned.segment_at(1).lines[:1])
        return Keyring.from_genesis(parse_entry(data.partition(b"\n")[0]), None)
    except InvalidEntryError, StreamBrokenError:
        return None


def create(store: Store, home: KeysDirectory, timeout: float) -> Keyring | None:
    """Make a stream and return its keys, unless `store` holds one or the remains of one."""
    if not _is_empty(store):  # before a lock file is left in someone's folder
        return None
    with _exclusive(store, timeout):
        is_late = is_local(store) and holds_stream(store)
        return None if is_late else _begin(store, home, [])


def finish(store: Store, home: KeysDirectory, keys: Keyring, timeout: float) -> None:
    """Write the first HEAD for a creator that has not: it died, or is a step behind us."""
    signer = Signers(home.folder(keys.stream)).find(keys.keys[keys.current])
    if signer is None or store.read(names.HEAD, 0, 1) is not None:
        return
    with _exclusive(store, timeout):
        data = store.read(names.batch(1), 0, 4096) or b""
        if data.count(b"\n") == 2 and list(store.list(names.BATCHES)) == [names.batch(1)]:
            if is_local(store):
                store.sync(names.batch(1))
            _first_head(store, signer, keys.stream, data.splitlines()[1])


def start_afresh(store: Store, old: Store, home: KeysDirectory, timeout: float) -> None:
    """Make a stream that links to where the one at `old` ended. Nothing is deleted."""
    if is_local(store):
        home.check_apart_from(store.url)
    if home.pin_at(old.url) is None and not holds_stream(old):
        raise NotFoundError(f"no stream is, or was, at {old.url}")
    _is_empty(store, but_for=_PARTS)  # refuses someone's folder; stray parts are set aside
    with _exclusive(store, timeout):
        link = _ending(old, home)
        if store.url == old.url and is_local(store):
            store.set_aside(_PARTS, f".replaced-{new_id()}")
        if not _is_empty(store):
            raise InvalidRequestError(
                f"{store.url} holds a stream that a writer cannot move aside: "
                f"choose a new location, with --follows {old.url}"
            )
        _begin(store, home, [link] if link else [])


def _ending(store: Store, home: KeysDirectory) -> Json | None:
    """Return a link to the last entry that this machine, or else HEAD, knows `store` had."""
    pin, floor = home.recall(store.url, None)
    end = (stream_id(pin), *floor) if pin and floor else None
    with suppress(InvalidEntryError):
        head = parse_head(store.read(names.HEAD, 0, MAX_HEAD_BYTES))
        is_ours = not pin or head.stream == stream_id(pin)
        # Whoever broke the stream may have written HEAD, so it cannot simply overrule the floor.
        if is_ours and (floor is None or (head.seq > floor.seq and _reaches(store, pin, floor))):
            end = head.stream, head.seq, head.hash
    if end is None:
        return None
    return {"stream": end[0], "seq": end[1], "hash": end[2], "rel": "handoff"}


def _reaches(store: Store, pin: str | None, floor: Floor) -> bool:
    with suppress(StreamBrokenError):
        chunks = Reader(store, pin, Assumed(False), Assumed(True)).read(floor)
        return any(chunk[-1].entry.seq >= floor.seq for chunk in chunks)
    return False


def _exclusive(store: Store, timeout: float) -> ExitStack:
    stack = ExitStack()
    if is_local(store):
        store.make()
        stack.enter_context(closing(store.lock(time.monotonic() + timeout)))
    return stack


def _is_empty(store: Store, but_for: tuple[str, ...] = ()) -> bool:
    """Say whether `store` is empty or holds a stream, and refuse one that holds anything else."""
    is_used = any(not name.startswith((".", *but_for)) for name in store.list(""))
    if is_used and not holds_stream(store):
        raise InvalidRequestError(f"{store.url} is not empty and holds no stream")
    return not is_used


def _begin(store: Store, home: KeysDirectory, links: list[Json]) -> Keyring | None:
    check_conditions(store)
    now = now_millis()
    root, (session, not_after) = Signer(os.urandom(32)), new_session(now)
    pin = fingerprint(root.pub)
    stream, chain = stream_id(pin), Chain()
    drafts = [
        key_draft("certify", root, role="stream") | ({"links": links} if links else {}),
        key_draft("certify", session, role="session", not_after=not_after),
    ]
    lines = [
        compose(chain, stream, {**draft, "id": new_id()}, root, format_time(now)).line
        for draft in drafts
    ]

    # Keys first: a stream without them could never be written to.
    signers = Signers(home.folder(stream))
    signers.save(root)
    signers.save(session, not_after)
    DataKeys(signers.folder, stream).start(None, 1)
    data = b"\n".join([*lines, b""])
    if not store.create(names.batch(1), data) and store.read(names.batch(1), 0, 4096) != data:
        import shutil  # slow to import, and seldom needed

        shutil.rmtree(signers.folder, ignore_errors=True)  # another creator won
        return None
    _first_head(store, session, stream, lines[1])
    with closing(FloorFile(signers.folder, store.url)) as floor:
        if floor.read() is None:
            floor.write(Floor(2, format_hash(leaf_hash(lines[1]))))
    home.set_pin(store.url, pin)
    return chain.keys


def _first_head(store: Store, signer: Signer, stream: str, line: bytes) -> None:
    entry_hash = format_hash(leaf_hash(line))
    head = sign_head(signer, stream=stream, seq=2, hash=entry_hash, batch=1, counter=1)
    store.create(names.HEAD, head)
