"""Following a stream as it grows."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

import msgspec

from tenbri._format.entry import Revoke
from tenbri._format.sets import Assumed
from tenbri._format.values import Json
from tenbri._log.read.reader import Position, Reader
from tenbri._log.read.signatures import EverySignature
from tenbri._log.read.verifier import locate
from tenbri._stores.protocol import Store
from tenbri.errors import StoreUnavailableError, StreamBrokenError

from .view import View

_DISK_POLL, _BUCKET_POLL = 0.1, 0.5


def follow(store: Store, at: Position, warn: Callable[[str], None]) -> Iterator[list[Json]]:
    """Give the entries after `at` as they appear, until one fails. An outage is waited out."""
    pin = at.keys.fingerprint
    reader, is_down = None, False
    while True:
        reader = reader or Reader(store, pin, Assumed(False), Assumed(True), at)
        revoked = False
        try:
            only_new = reader.is_current()
            for chunk in reader.read(checks=EverySignature(), only_new=only_new, listing=False):
                yield [msgspec.json.decode(record.line) for record in chunk]
                at = reader.position()
                revoked |= any(isinstance(record.entry.key, Revoke) for record in chunk)
            is_down = False
        except StreamBrokenError as error:
            raise locate(error, store) from None
        except StoreUnavailableError as error:
            if not is_down:
                warn(f"{error}; still trying")
            reader, is_down = None, True
        if revoked:  # it may void entries that were given out before
            with closing(View(store, pin, None, pinned=False)) as view:
                view.check()
        time.sleep(_DISK_POLL if store.durability == "local" else _BUCKET_POLL)
