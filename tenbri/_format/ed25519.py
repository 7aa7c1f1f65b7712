"""Checking an Ed25519 signature. libsodium does it strictly, as the format requires."""

from collections.abc import Iterable
from itertools import starmap

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

Claim = tuple[bytes, bytes, bytes]
"""A public key, a signature and a message."""


def is_signed(public: bytes, signature: bytes, message: bytes) -> bool:
    if len(signature) != 64:
        return False
    try:
        crypto_sign_open(signature + message, public)
    except BadSignatureError:
        return False
    return True


def all_signed(claims: Iterable[Claim]) -> bool:
    return all(starmap(is_signed, claims))
