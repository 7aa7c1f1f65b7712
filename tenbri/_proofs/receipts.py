"""Making a receipt: one call, the key entries, and their proofs under one checkpoint."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING

from tenbri._format import merkle, names
from tenbri._format.receipt import check_receipt, encode_receipt
from tenbri._handle import Handle
from tenbri._log.witness.stored import list_submissions, with_cosignatures
from tenbri._stores.abilities import ask_for_checkpoint
from tenbri._views.rows import Match
from tenbri.errors import InvalidRequestError, NoSessionKeyError, StreamBrokenError

from .checkpoints import check_against, read_stored, seal, stamped, wait_for_witnesses
from .stories import whole_story
from .timestamps import MAX_TOKEN_BYTES, check_authority

if TYPE_CHECKING:
    from tenbri._views.view import View

_COMPARED = 400
"""An hour of a busy stream's checkpoints, so that a witness that was away is still found."""
_SIZE = re.compile(r"[a-z]+/([0-9]{12,16})\.(?:note|tsr)")


def make_receipt(handle: Handle, entry: int | str, held: bytes | None, tsa: str | None) -> bytes:
    if tsa is not None:
        check_authority(tsa)
    if held is None and handle.writer is not None and handle.writer.witnesses and not handle.closed:
        _see_witnessed(handle, entry)
    with closing(handle.view()) as view:
        story = whole_story(view, entry)
        if (note := held or _covering(view, _reach(story))) is not None:
            return prove(handle, view, story, note, tsa)
        view.check()
    if ask_for_checkpoint(handle.store):
        with closing(handle.view()) as view:
            if (note := _covering(view, _reach(story))) is not None:
                return prove(handle, view, story, note, tsa)
    if handle.writer is None:
        raise NoSessionKeyError(
            f"no checkpoint covers entry {_reach(story)} yet, and one cannot be signed here: "
            "run `tenbri checkpoint` where the stream's keys are"
        )
    note = seal(handle, may_certify=False)  # on a copy, a new entry would be a fork
    with closing(handle.view()) as view:
        return prove(handle, view, story, note, tsa)


def _see_witnessed(handle: Handle, entry: int | str) -> None:
    with closing(handle.view()) as view:
        if _cosigned(view, _reach(whole_story(view, entry))):
            return
    with suppress(NoSessionKeyError):  # a stored checkpoint may still cover the call
        wait_for_witnesses(handle, seal(handle, may_certify=False))


def _reach(story: list[Match]) -> int:
    return max(match.seq for match in story)  # an approval may come before the intent that cites it


def _covering(view: View, seq: int) -> bytes | None:
    """Return the earliest good checkpoint that covers `seq`: cosigned, or else timestamped."""
    plain = (_sizes(view, folder, seq) for folder in (names.ANCHORS, names.CHECKPOINTS))
    for size in chain(_cosigned(view, seq), *plain):
        if (note := read_stored(view, size)) is not None:
            try:
                check_against(view, note)
                return note
            except StreamBrokenError as error:
                if error.reason != "key_revoked":
                    raise
    return None


def _cosigned(view: View, seq: int) -> list[int]:
    """Return the sizes of a few cosigned checkpoints that cover `seq`, the best first."""
    found = list_submissions(view.store, seq, _COMPARED)
    if not found:
        return []
    anchored = list(islice(_sizes(view, names.ANCHORS, seq), 1))
    for size in anchored:
        found |= list_submissions(view.store, size, 1)
    if not any(found.values()):
        found = list_submissions(view.store, seq)
    sizes = [size for size, ids in found.items() if ids and size <= view.size]
    return sorted(sizes, key=lambda size: (-len(found[size]), size not in anchored, size))


def _sizes(view: View, folder: str, least: int) -> Iterator[int]:
    for name in view.store.list(folder, f"{folder}{least:012d}"):
        if match := _SIZE.fullmatch(name):
            if int(match[1]) > view.size:
                return
            yield int(match[1])


def prove(handle: Handle, view: View, story: list[Match], note: bytes, tsa: str | None) -> bytes:
    size = check_against(view, note)
    if _reach(story) > size:
        message = f"the checkpoint covers {size} entries, and this call reaches {_reach(story)}"
        raise InvalidRequestError(message)
    shown = {match.seq: match.entry for match in [*view.key_entries(size), *story]}
    subtree = cache(view.subtree)  # the proofs share most of their nodes
    proofs = [(shown[seq], merkle.inclusion_path(seq - 1, size, subtree)) for seq in sorted(shown)]
    token = stamped(handle, note, tsa).token
    token = token or handle.store.read(names.anchor(size), 0, MAX_TOKEN_BYTES)
    receipt = encode_receipt(
        with_cosignatures(handle.store, note), proofs, [token] if token else []
    )
    check_receipt(receipt, handle.pin)  # the proofs came from a cache
    return receipt
