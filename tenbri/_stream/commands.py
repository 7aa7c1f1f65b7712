"""What the `tenbri` command needs of an open stream, beyond the public methods.

A command shows the sound part of a broken stream, and checks before it asks "are you sure?".
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tenbri._admin import data_keys
from tenbri._format.entry import Link
from tenbri._log.read.verifier import Broken, Progress
from tenbri._proofs import exported_keys, succession
from tenbri._proofs.exported_keys import Export
from tenbri._proofs.receipts import prove
from tenbri._proofs.reveal import Opener
from tenbri._proofs.sampling import widest_checkpoint

from .synchronous import Tenbri

if TYPE_CHECKING:
    from tenbri._format.wire import Rights
    from tenbri._views.view import View


def view_of(log: Tenbri, progress: Progress | None = None) -> View:
    """Return the entries that verify, even if the stream breaks later. The caller closes it."""
    return log._view(progress)


def opener_of(log: Tenbri, exported: Sequence[Export] = ()) -> Opener:
    """Return what opens the sealed bodies of entries that a view has already verified."""
    return Opener(log._handle, exported)


def export_all_keys(log: Tenbri, *, bodies: bool) -> str:
    """Return the exported keys of the tenant and of every subject, as one file."""
    return exported_keys.export_all_keys(log._handle, bodies=bodies)


def checkpoint_for_sample(log: Tenbri) -> bytes:
    """Return the widest checkpoint that can be had without adding an entry."""
    return widest_checkpoint(log._handle)


def receipt_in(log: Tenbri, view: View, call: int, note: bytes) -> bytes:
    """Return a receipt under the checkpoint `note`, for a call as `view` has it."""
    return prove(log._handle, view, view.story(call), note, None)


def predecessors_of(log: Tenbri) -> list[Link]:
    """Return the links to the streams that `log` follows."""
    return succession.predecessors(log._handle)


def verify_reach_of(log: Tenbri, link: Link, successor: str) -> Broken | None:
    """Say how `log` lacks the entry that the stream at `successor` links to."""
    return succession.verify_reach(log._handle, link, successor)


def create_token(log: Tenbri, rights: Rights, expires: str | None) -> str:
    """Return a new token for the signer, once the stream has a note of it."""
    from tenbri._admin import tokens  # only this command needs it

    return tokens.create_token(log._handle, rights, expires)


def check_has_keys(log: Tenbri) -> None:
    """Raise `NoSessionKeyError` if the stream cannot be written to from here."""
    log._handle.need_writer()


def check_erasure(log: Tenbri, subject: str, reason: str, by: str | None) -> None:
    """Raise whatever would make `erase()` fail, and change nothing."""
    data_keys.check_erasure(log._handle, subject, reason, by)


def other_holders(log: Tenbri, subject: str) -> list[str]:
    """Return the other streams that have a key of `subject` in the same keys directory."""
    return data_keys.other_holders(log._handle, subject)
