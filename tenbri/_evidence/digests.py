"""Holding content against a keyed digest, with the data keys or with an exported digest key."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from tenbri._format import secrecy
from tenbri._format.values import StreamId
from tenbri._handle import Handle
from tenbri._views.filters import Filters
from tenbri.errors import InvalidRequestError, NotFoundError

if TYPE_CHECKING:
    from tenbri._views.view import View

ERASE = "tenbri.erase"
KEY_EPOCH = "tenbri.key_epoch"
MAX_EXPORT_BYTES = 1 << 22


class _Export(Struct):
    v: Literal[1]
    stream: StreamId
    subject: str | None
    digest_keys: list[Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]]


def export_digest_key(handle: Handle, subject: str | None) -> str:
    handle.data_keys.check_held()
    keys = [secrecy.digest_key(key).hex() for key in handle.data_keys.epochs(subject)]
    if not keys:
        raise no_key(subject)
    return json.dumps(msgspec.to_builtins(_Export(1, handle.id, subject, keys)), indent=2) + "\n"


def no_key(subject: str | None) -> NotFoundError:
    return NotFoundError(f"{whose(subject)} has no key here: it was never used, or was erased")


def whose(subject: str | None) -> str:
    return "the tenant" if subject is None else f"subject {subject!r}"


class Digests:
    """Uses only the `exported` keys if there are any, and otherwise the keys directory."""

    def __init__(self, handle: Handle, view: View, exported: Sequence[bytes | str]) -> None:
        self._handle, self._view = handle, view
        self._exported = parse_exports(exported, handle.id)
        self.keys = lru_cache(1024)(self._keys)

    def of(self, subject: str | None, contents: Iterable[bytes]) -> set[str]:
        """Return the digests of `contents` in each of the subject's epochs."""
        keys = self.keys(subject)
        return {secrecy.digest(key, data) for data in contents for key in keys} if keys else set()

    def why_blind(self, subject: str | None, seq: int) -> str | None:
        """Say why the key of entry `seq` may not be among ours. A mismatch then means nothing."""
        erased, epochs = self._events.get(subject, (0, []))
        if erased > seq:
            return f"{whose(subject)} was erased at entry {erased}"
        if not (held := len(self.keys(subject))):
            where = "was given" if self._exported else "is in the keys directory"
            return f"no key of {whose(subject)} {where}"
        if len(epochs) >= held and epochs[held - 1] < seq:
            return f"{whose(subject)} got a newer key at entry {epochs[held - 1]}"
        return None

    def _keys(self, subject: str | None) -> list[bytes]:
        if self._exported:
            return self._exported.get(subject, [])
        return [secrecy.digest_key(key) for key in self._handle.data_keys.epochs(subject)]

    @cached_property
    def _events(self) -> dict[str | None, tuple[int, list[int]]]:
        """For each subject: the seq of its last erasure, and those of its new epochs since."""
        events: dict[str | None, tuple[int, list[int]]] = {}
        for match in self._view.matches(Filters(action=ERASE)):
            events[match.entry.get("subject")] = match.seq, []
        for match in self._view.matches(Filters(action=KEY_EPOCH)):
            erased, epochs = events.setdefault(match.entry.get("subject"), (0, []))
            if match.seq > erased:
                epochs.append(match.seq)
        return events


def parse_exports(exported: Sequence[bytes | str], stream: str) -> dict[str | None, list[bytes]]:
    """Return the digest keys of each subject, from what `export_digest_key` gave."""
    keys: dict[str | None, list[bytes]] = {}
    for text in [exported] if isinstance(exported, (bytes, str)) else exported:
        try:
            found = msgspec.json.decode(text, type=_Export)
        except (ValueError, RecursionError):
            message = "not a digest key, as `tenbri keys export --digest` writes one"
            raise InvalidRequestError(message) from None
        if found.stream != stream:
            raise InvalidRequestError(f"the digest key is of stream {found.stream}, not {stream}")
        # The same subject may have been exported twice.
        every = [*keys.get(found.subject, ()), *map(bytes.fromhex, found.digest_keys)]
        keys[found.subject] = list(dict.fromkeys(every))
    return keys
