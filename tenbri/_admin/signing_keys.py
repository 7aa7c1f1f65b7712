"""Listing a stream's keys, replacing its stream key, and revoking a signing key."""

import os
from collections.abc import Iterator
from contextlib import closing

from msgspec import Struct

from tenbri._format.keyring import Key, Keyring
from tenbri._format.signing import Signer
from tenbri._format.values import Json, format_time
from tenbri._handle import Handle
from tenbri._keys.data import read_only
from tenbri._keys.signers import Signers
from tenbri._log.write.composer import key_draft, now_millis
from tenbri.errors import InvalidRequestError, NotFoundError

from .recording import record


class KeyInfo(Struct, frozen=True):
    """A key, without its secret. A signing key has an `id`; a data key has an `epoch`."""

    role: str
    """`stream`, `session`, `tenant` or `subject`."""
    id: str | None
    subject: str | None
    epoch: int | None
    state: str
    """`current`, `replaced`, `expired` or `revoked`."""
    here: bool
    """Whether its secret is in the keys directory."""
    certified: int | None = None
    """The seq of the entry that brought it in."""
    revoked_from: int | None = None
    not_after: str | None = None
    created: str | None = None


def list_keys(handle: Handle) -> list[KeyInfo]:
    with closing(handle.view()) as view:
        ring = view.keys
    signers, now = Signers(handle.folder), format_time(now_millis())
    signing = [
        KeyInfo(
            *(key.role, key.id, None, None, _state(key, ring, now), bool(signers.find(key))),
            certified=key.certified,
            revoked_from=key.revoked_from,
            not_after=key.not_after,
        )
        for key in ring.keys.values()
    ]
    return [*signing, *_data_keys(handle)]


def rotate(handle: Handle) -> Json:
    writer, signers = handle.need_writer(), Signers(handle.folder)
    ring = writer.keys().result(handle.timeout + 1)
    if signers.find(ring.keys[ring.current]) is None:
        raise read_only(handle.id, handle.folder)
    new = Signer(os.urandom(32))
    # Once the entry lands only this key can certify another, so it must not be lost in a crash.
    signers.save(new)
    return record(handle, key_draft("rotate", new))


def voided_by(handle: Handle, key_id: str, start: int | None) -> list[int]:
    with closing(handle.view()) as view:
        ring = view.keys
        if (key := ring.keys.get(key_id)) is None:
            raise NotFoundError(f"the stream has no key {key_id!r}: see `tenbri keys list`")
        if key.id == ring.current:
            message = f"{key.id} is the current stream key: rotate it first, then revoke it"
            raise InvalidRequestError(message)
        end = view.length + 1
        first = end if start is None else start
        if type(first) is not int or not 1 <= first <= end:
            raise InvalidRequestError(f"a revocation begins at a seq from 1 to {end}")
        if key.is_revoked(first):
            raise InvalidRequestError(f"{key.id} is already revoked from entry {key.revoked_from}")
        return view.signed_by(key.certified, first)


def revoke(handle: Handle, key_id: str, start: int | None, void: bool) -> Json:
    handle.need_writer()
    if (voided := voided_by(handle, key_id, start)) and not void:
        raise InvalidRequestError(
            f"this voids {len(voided)} of the entries from {voided[0]} on, and the stream will "
            "never verify past that again: pass void=True to mean it"
        )
    return record(handle, {"kind": "key", "key": {"op": "revoke", "id": key_id, "from": start}})


def _state(key: Key, ring: Keyring, now: str) -> str:
    if key.revoked_from is not None:
        return "revoked"
    if key.not_after is None:
        return "current" if key.id == ring.current else "replaced"
    return "current" if now <= key.not_after else "expired"


def _data_keys(handle: Handle) -> Iterator[KeyInfo]:
    found = sorted(
        (key["subject"] or "", key["epoch"], key["created"]) for key in handle.data_keys.describe()
    )
    newest = {subject: epoch for subject, epoch, _ in found}
    for subject, epoch, created in found:
        state = "current" if epoch == newest[subject] else "replaced"
        role = "subject" if subject else "tenant"
        yield KeyInfo(role, None, subject or None, epoch, state, True, created=created)
