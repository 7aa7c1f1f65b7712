"""What a data key does: keyed digests, and sealed bodies."""

import hmac
from hashlib import sha256

from nacl.bindings import (
    crypto_aead_xchacha20poly1305_ietf_decrypt,
    crypto_aead_xchacha20poly1305_ietf_encrypt,
)
from nacl.exceptions import CryptoError

from tenbri.errors import InvalidRequestError

NONCE_BYTES = 24
MAX_BODY_BYTES = 1 << 28
MAX_BLOB_BYTES = NONCE_BYTES + MAX_BODY_BYTES + 16

_BLOB = b"tenbri/blob/v1"


def digest_key(data_key: bytes) -> bytes:
    """Return the key that confirms digests, and cannot open bodies."""
    return _derive(data_key, b"tenbri/digest/v1")


def body_key(data_key: bytes) -> bytes:
    """Return the key that seals and opens bodies."""
    return _derive(data_key, _BLOB)


def digest(key: bytes, content: bytes) -> str:
    return "hmac-sha256:" + hmac.new(key, content, "sha256").hexdigest()


def check_body(body: bytes) -> None:
    if len(body) > MAX_BODY_BYTES:
        message = f"a body is longer than the limit of {MAX_BODY_BYTES:,} bytes"
        raise InvalidRequestError(message, reason="too_large")


def seal_body(data_key: bytes, stream: str, nonce: bytes, body: bytes) -> bytes:
    key, context = body_key(data_key), _BLOB + b"\0" + stream.encode()
    return nonce + crypto_aead_xchacha20poly1305_ietf_encrypt(body, context, nonce, key)


def open_body(key: bytes, stream: str, blob: bytes) -> bytes | None:
    """Return the body, or None if it was not sealed under the `body_key` that is given."""
    context = _BLOB + b"\0" + stream.encode()
    nonce, sealed = blob[:NONCE_BYTES], blob[NONCE_BYTES:]
    try:
        return crypto_aead_xchacha20poly1305_ietf_decrypt(sealed, context, nonce, key)
    except CryptoError:
        return None


def body_address(blob: bytes) -> str:
    return "blob:ct-sha256:" + sha256(blob).hexdigest()


def _derive(data_key: bytes, info: bytes) -> bytes:
    """HKDF-SHA-256 (RFC 5869) with no salt and 32 bytes of output: extract, then one block."""
    return hmac.digest(hmac.digest(bytes(32), data_key, "sha256"), info + b"\x01", "sha256")
