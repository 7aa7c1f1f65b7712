"""Ed25519 keys, and signing with them."""

from hashlib import sha256

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from .values import format_hash, raw

ENTRY = b"tenbri/entry/v1\0"
ATTESTATION = b"tenbri/attestation/v1\0"
HEAD = b"tenbri/head/v1\0"

_P = 2**255 - 19
_D = -121665 * pow(121666, -1, _P) % _P


class Signer:
    """A private key. Its id is that of a stream key, or of a session key made on `day`."""

    def __init__(self, seed: bytes, *, day: str | None = None, id: str | None = None) -> None:
        public, self._secret = crypto_sign_seed_keypair(seed)
        self.seed = seed
        self.pub = "ed25519:" + public.hex()
        short = short_name(self.pub)
        self.id = id or (f"sess:{day}:{short}" if day else f"stream:{short}")

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:64]

    def sign_text(self, message: bytes) -> str:
        return "ed25519:" + self.sign(message).hex()


def fingerprint(pub: str) -> str:
    return format_hash(sha256(raw(pub)).digest())


def short_name(pub: str) -> str:
    """Return the 12 hex digits that end a key's id and name its files."""
    return fingerprint(pub)[7:19]


def is_point(pub: str) -> bool:
    """Say whether a public key decodes to a point of the curve (RFC 8032, 5.1.3).

    libsodium's own test also refuses small orders, which the format leaves to the signature.
    """
    y = int.from_bytes(raw(pub), "little") & (2**255 - 1)
    return pow((y * y - 1) * (_D * y * y + 1), (_P - 1) // 2, _P) in (0, 1)
