"""Holding content against a keyed digest, with the data keys or with an exported digest key."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from tenbri._format import secrecy
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._views.filters import Filters

from .exported_keys import epochs_begun, keys_in, parse_exports, whose

if TYPE_CHECKING:
    from tenbri._views.view import View

ERASE = "tenbri.erase"
KEY_EPOCH = "tenbri.key_epoch"

_EPOCH = re.compile(r"epoch:([1-9][0-9]{0,8})")


class Digests:
    """Uses only the `exported` keys if there are any, and otherwise the keys directory."""

    def __init__(self, handle: Handle, view: View, exported: Sequence[bytes | str]) -> None:
        self._handle, self._view = handle, view
        self._exported = parse_exports(exported, handle.id)
        self.keys = cache(self._keys)

    def of(self, subject: str | None, contents: Iterable[bytes]) -> set[str]:
        """Return the digests of `contents` in each of the subject's epochs."""
        keys = self.keys(subject)
        return {secrecy.digest(key, data) for data in contents for key in keys} if keys else set()

    def why_blind(self, subject: str | None, seq: int) -> str | None:
        """Say why the key of entry `seq` may not be among ours. A mismatch then means nothing."""
        history = self._histories.get(subject, _History())
        if history.erased > seq:
            return f"{whose(subject)} was erased at entry {history.erased}"
        if not (held := len(self.keys(subject))):
            where = "was given" if self._exported else "is in the keys directory"
            return f"no key of {whose(subject)} {where}"
        if history.erased and not (held := self._held_since(subject, history.erased_at)):
            return f"the key of {whose(subject)} is from before entry {history.erased} erased it"
        began, epoch = max((each for each in history.epochs if each[0] < seq), default=(0, 1))
        if epoch > held:
            return f"{whose(subject)} got a newer key at entry {began}"
        # Keys that were restored from an old backup lack an epoch, which is then made anew.
        (match,) = self._view.at([seq])
        made = [begun[epoch - 1] for begun in self._begun(subject) if len(begun) >= epoch]
        for earlier in self._view.at(at for at, it in history.epochs if it == epoch and at < began):
            if made and max(made) <= earlier.entry["ts"]:
                return f"{whose(subject)} got another key for epoch {epoch} at entry {began}"
        return made_later(subject, min(made), match.entry) if made else None

    def why_displaced(self, subject: str | None, entry: Json) -> str | None:
        """Say why a key that is old enough may not have been the one in use for `entry`.

        The tenant's first key is as old as the stream, so every backup has it.
        """
        if subject is None:
            return None
        if self._exported:
            placed = min(each.placed for each in self._exported[subject])
        else:
            placed = self._handle.data_keys.placed(subject)
        if (why := placed_later(subject, placed, entry)) is None:
            return None
        # A key is made for the call that first needs it.
        created = min(begun[0] for begun in self._begun(subject))
        if any(pruning.newest >= created for pruning in self._view.prunings()):
            return why
        firsts = self._view.matches(Filters(subject=subject, since=created, limit=1))
        own = entry["id"], entry.get("intent")
        return None if any(first.entry["id"] in own for first in firsts) else why

    def _begun(self, subject: str | None) -> list[list[str]]:
        """Return when each epoch began, for each copy of the subject's key that we have."""
        if self._exported:
            return [each.begun for each in self._exported[subject]]
        return [self._begun_here.get(subject, [""])]

    def _keys(self, subject: str | None) -> list[bytes]:
        if self._exported:
            return keys_in(self._exported.get(subject, []))
        return [secrecy.digest_key(key) for key in self._handle.data_keys.epochs(subject)]

    def _held_since(self, subject: str | None, time: str) -> int:
        """Count our epochs of a key that began at `time` or later."""
        if self._exported:
            return len(keys_in(each for each in self._exported[subject] if each.created >= time))
        return len(self.keys(subject)) if self._begun(subject)[0][0] >= time else 0

    @cached_property
    def _begun_here(self) -> dict[str | None, list[str]]:
        return epochs_begun(self._handle)

    @cached_property
    def _histories(self) -> dict[str | None, _History]:
        histories: dict[str | None, _History] = {}
        for match in self._view.matches(Filters(action=ERASE)):
            histories[match.entry.get("subject")] = _History(match.seq, match.entry["ts"])
        for match in self._view.matches(Filters(action=KEY_EPOCH)):
            history = histories.setdefault(match.entry.get("subject"), _History())
            if match.seq > history.erased:
                named = _EPOCH.fullmatch(match.entry["action"].get("target") or "")
                epoch = int(named[1]) if named else len(history.epochs) + 2
                history.epochs.append((match.seq, epoch))
        return histories


class _History(Struct):
    """A subject's last erasure, and the seq and number of each new epoch since."""

    erased: int = 0
    erased_at: str = ""
    epochs: list[tuple[int, int]] = []


def made_later(subject: str | None, created: str, entry: Json) -> str | None:
    """Say so if a key is too young to have made the digests in `entry`."""
    if created <= entry["ts"]:
        return None
    return (
        f"this key of {whose(subject)} was made at {created}, after entry {entry['seq']}: "
        "the one that the entry used is lost, or is in another copy of the keys"
    )


def placed_later(subject: str | None, placed: str, entry: Json) -> str | None:
    """Say so if a key came back too late. No entry shows which key a subject had meanwhile."""
    if placed <= entry["ts"]:
        return None
    return (
        f"the value does not match, but this key of {whose(subject)} was copied or moved into its "
        f"keys directory at {placed}, after entry {entry['seq']}, which may have used another"
    )
