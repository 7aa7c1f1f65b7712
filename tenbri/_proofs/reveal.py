"""Opening the sealed bodies of a call."""

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from tenbri._format import names, secrecy
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri.errors import InvalidRequestError

from .exported_keys import Export, keys_in, read_exports
from .stories import TOOL_INPUT, TOOL_OUTPUT, pinned

_PARTS = {"intent": "input", "outcome": "output"}
_PINNED_AS = {"input": (TOOL_INPUT, "tenbri:arguments"), "output": (TOOL_OUTPUT, "tenbri:result")}


class Body(Struct, frozen=True):
    """What entry `seq` has sealed. `data` is set only if its `state` is `opened`."""

    seq: int
    part: str
    """`input`, `output`, or `body` for an entry that is neither an intent nor an outcome."""
    state: Literal["opened", "no_key", "missing", "altered"]
    data: bytes | None = None


class Opener:
    """Uses only the `exported` keys if there are any, and otherwise the keys directory."""

    def __init__(self, handle: Handle, exported: Sequence[Export] = ()) -> None:
        self._handle, self._is_exported = handle, bool(exported)
        self._exported: dict[str | None, list[Export]] = {}
        for each in exported:
            if each.stream == handle.id:
                self._exported.setdefault(each.subject, []).append(each)
        self._keys = lru_cache(1024)(self._find_keys)

    def open(self, entries: Iterable[Json]) -> list[Body]:
        return [self._open(entry) for entry in entries if entry.get("body")]

    def _open(self, entry: Json) -> Body:
        seq, part = entry["seq"], _PARTS.get(entry.get("phase") or "", "body")
        blob = self._handle.store.read(names.blob(entry["body"]), 0, secrecy.MAX_BLOB_BYTES + 1)
        if blob is None:
            return Body(seq, part, "missing")
        if secrecy.body_address(blob) != entry["body"]:
            return Body(seq, part, "altered")
        body_keys, digest_keys = self._keys(entry.get("subject"))
        for key in reversed(body_keys):
            if (data := secrecy.open_body(key, entry["stream"], blob)) is not None:
                # A writer could seal one input and pin another.
                ours = {secrecy.digest(each, data) for each in digest_keys}
                items = [item for ref in _PINNED_AS.get(part, ()) for item in pinned(entry, ref)]
                if any(item["digest"] not in ours for item in items):
                    return Body(seq, part, "altered")
                return Body(seq, part, "opened", data)
        return Body(seq, part, "no_key")

    def _find_keys(self, subject: str | None) -> tuple[list[bytes], list[bytes]]:
        """Return the subject's body keys and digest keys."""
        if self._is_exported:
            exports = self._exported.get(subject, [])
            body_keys = [bytes.fromhex(key) for each in exports for key in each.body_keys]
            return body_keys, keys_in(exports)
        keys = self._handle.data_keys.epochs(subject)
        return [*map(secrecy.body_key, keys)], [*map(secrecy.digest_key, keys)]


def parse_body_keys(exported: Sequence[bytes | str], streams: Container[str]) -> list[Export]:
    """Return the keys in these files, each of which must open bodies of one of `streams`."""
    exports = read_exports(exported)
    for each in exports:
        if each.stream not in streams:
            raise InvalidRequestError(f"the body key is of another stream, {each.stream}")
        if not each.body_keys:
            raise InvalidRequestError("a digest key opens no body: ask for `keys export --bodies`")
    return exports
