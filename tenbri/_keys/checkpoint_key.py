"""The one long-lived key by which witnesses know a stream.

Session keys change daily, and the witness protocol has no rotation. This key is derived from a
stream key, so every machine that can write the stream has it without being sent anything.
"""

import hmac
import os

from tenbri import _files
from tenbri._format.keyring import Key, Keyring
from tenbri._format.signing import Signer, short_name
from tenbri._format.values import raw

from .directory import PRIVATE_FILE
from .signers import Signers


def derive(stream_key: Signer) -> Signer:
    seed = hmac.digest(stream_key.seed, b"tenbri/checkpoint-key/v1", "sha256")
    return Signer(seed, id="checkpoint")


def save_checkpoint_key(folder: str, key: Signer) -> None:
    """Keep it beside the signing keys, so that it outlasts the stream key that it came from."""
    with _files.reporting(f"save a key in {folder}"):
        path = os.path.join(folder, short_name(key.pub) + ".secret")
        _files.create(path, key.seed.hex().encode(), PRIVATE_FILE)


def find_checkpoint_key(signers: Signers, keys: Keyring) -> Signer | None:
    """Return the private half of the key that the stream names, if it can be had here."""
    if keys.checkpoint_key is None:
        return None
    saved = signers.find(Key("checkpoint", raw(keys.checkpoint_key), "checkpoint", 0))
    if saved is not None:
        return saved
    held = (signers.find(key) for key in keys.keys.values() if key.role == "stream")
    derived = map(derive, filter(None, held))
    return next((key for key in derived if key.pub == keys.checkpoint_key), None)
