"""Getting a checkpoint for someone else to hold: a new one, or one that is stored."""

from contextlib import closing
from typing import TYPE_CHECKING

from msgspec import Struct

from tenbri._format import merkle, names
from tenbri._format.checkpoint import MAX_NOTE_BYTES, check_signer, parse_checkpoint
from tenbri._handle import Handle
from tenbri._log.read.reader import broken
from tenbri._log.read.verifier import locate, newest_checkpoint
from tenbri._log.witness.stored import with_cosignatures
from tenbri._stores.abilities import ask_for_checkpoint
from tenbri.errors import InvalidEntryError, InvalidRequestError, NotFoundError, StreamBrokenError

from .timestamps import check_authority, request_timestamp

if TYPE_CHECKING:
    from tenbri._views.view import View


class Checkpoint(Struct, frozen=True):
    """A signed `note` that commits to the stream's first `size` entries."""

    note: str
    size: int
    token: bytes | None = None
    """The RFC 3161 response, if one was asked for."""
    time: str | None = None
    """When the authority says that it saw the note."""


def take_checkpoint(handle: Handle, tsa: str | None) -> Checkpoint:
    if tsa is not None:
        check_authority(tsa)
    if handle.writer is not None and not handle.closed:
        wait_for_witnesses(handle, note := seal(handle))
    else:
        note = _newest(handle)
    return stamped(handle, with_cosignatures(handle.store, note), tsa)


def wait_for_witnesses(handle: Handle, note: bytes) -> None:
    """Raise if a witness contradicts `note`. One that is only out of reach is logged."""
    witnessing = handle.need_writer().witnessing
    for failure in witnessing.wait(parse_checkpoint(note).size, handle.timeout):
        if isinstance(failure, StreamBrokenError):
            raise locate(failure, handle.store)


def seal(handle: Handle, *, may_certify: bool = True) -> bytes:
    """Move HEAD to the stream's end, and return a checkpoint of it.

    Without `may_certify` it adds no entry, even if there is no session key to sign with.
    """
    return handle.need_writer().checkpoint(may_certify=may_certify).result(2 * handle.timeout + 1)


def stamped(handle: Handle, note: bytes, tsa: str | None) -> Checkpoint:
    """Have `tsa` timestamp `note`. A writer stores the first response as the note's anchor."""
    parsed = parse_checkpoint(note)
    if tsa is None:
        return Checkpoint(note.decode(), parsed.size)
    token, time = request_timestamp(tsa, parsed.text)
    if handle.writer is not None:
        handle.store.create(names.anchor(parsed.size), token)
    return Checkpoint(note.decode(), parsed.size, token, time)


def parse_held(note: bytes | str | Checkpoint) -> bytes:
    """Return a note as it was signed. An editor or a mail client may have changed its spacing.

    What is no note at all is the holder's mistake, and says nothing of a stream or a receipt.
    """
    held = note.note if isinstance(note, Checkpoint) else note
    if not isinstance(held, (bytes, str)):
        raise InvalidRequestError("a held checkpoint is a Checkpoint, or the text of its note")
    data = held.encode(errors="replace") if isinstance(held, str) else held
    lines = data.removeprefix(b"\xef\xbb\xbf").strip().split(b"\n")
    data = b"".join(line.strip() + b"\n" for line in lines)
    try:
        parse_checkpoint(data)
    except InvalidEntryError as error:
        message = f"{error}; give a note as `tenbri checkpoint` wrote it"
        raise InvalidRequestError(message, reason=error.reason) from None
    return data


def read_stored(view: View, size: int) -> bytes | None:
    return view.store.read(names.checkpoint(size), 0, MAX_NOTE_BYTES + 1)


def check_against(view: View, note: bytes) -> int:
    """Return the size of `note`. Raise `StreamBrokenError` unless `view` is what it covers."""
    size = 0
    try:
        parsed, keys = parse_checkpoint(note), view.keys
        size = 1
        keys.check_stream(parsed.stream)
        if parsed.size > view.size:
            view.check()
            size, message = view.size + 1, f"a checkpoint covers {parsed.size} entries"
            raise InvalidEntryError(message, reason="truncated")
        size = parsed.size
        check_signer(parsed, keys)
        if merkle.range_root(0, size, view.subtree) != parsed.root:
            message = f"the first {size} entries are not those that the checkpoint covers"
            raise InvalidEntryError(message, reason="fork")
    except InvalidEntryError as error:
        raise locate(broken(size, error), view.store) from None
    return size


def _newest(handle: Handle) -> bytes:
    ask_for_checkpoint(handle.store)
    stored = newest_checkpoint(handle.store)  # first, so that a writer cannot put it past the view
    with closing(handle.view()) as view:
        view.check()
        if stored is None:
            raise NotFoundError(f"{handle.store.url} has no checkpoint, and its keys are not here")
        check_against(view, stored[0])
    return stored[0]
