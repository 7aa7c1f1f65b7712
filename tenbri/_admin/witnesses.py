"""Naming a stream's checkpoint key, so that witnesses can register the stream."""

from contextlib import closing

from tenbri._format.checkpoint import ED25519
from tenbri._format.cosignature import format_key
from tenbri._format.values import raw
from tenbri._handle import Handle
from tenbri._keys.checkpoint_key import derive, save_checkpoint_key
from tenbri._keys.data import read_only
from tenbri._keys.signers import Signers
from tenbri._log.write.composer import key_draft, new_session, now_millis
from tenbri.errors import InvalidRequestError

from .recording import record


def checkpoint_key(handle: Handle, new: bool) -> str:
    """Return the verifier key that witnesses need. A stream that names none gets a key entry."""
    if handle.writer is None:
        with closing(handle.view()) as view:
            keys = view.keys
    else:
        keys = handle.writer.keys().result(handle.timeout + 1)
    pub = keys.checkpoint_key
    if pub is None or new:
        handle.need_writer()
        signers = Signers(handle.folder)
        if (root := signers.find(keys.keys[keys.current])) is None:
            raise read_only(handle.id, handle.folder)
        key = derive(root)
        if key.pub == pub:
            raise InvalidRequestError(
                "the checkpoint key comes from the stream key: rotate the stream key first"
            )
        save_checkpoint_key(handle.folder, key)
        # Format v1 has no key event of its own for this, so it rides on a new session key's.
        session, not_after = new_session(now_millis())
        signers.save(session, not_after)
        draft = key_draft("certify", session, role="session", not_after=not_after)
        record(handle, draft | {"ext": {"tenbri": {"checkpoint_key": (pub := key.pub)}}})
    return format_key(handle.id, ED25519, raw(pub))
