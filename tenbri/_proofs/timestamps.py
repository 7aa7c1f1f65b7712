"""RFC 3161 timestamps of checkpoints: asking an authority for one, and checking one."""

from datetime import UTC, datetime
from hashlib import sha256
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tenbri.errors import InvalidEntryError, InvalidRequestError, StoreUnavailableError

from .der import sort_certificates

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

MAX_TOKEN_BYTES = 1 << 20

_SECONDS = 30


def check_authority(url: str) -> None:
    """Refuse a request that could not be sent, before anything is written for it."""
    _need_extra()
    try:
        parts = urlsplit(url)
        is_good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_good = False
    if not is_good or "@" in parts.netloc:
        raise InvalidRequestError("tsa: expected an http:// or https:// URL, without a password")


def request_timestamp(url: str, text: bytes) -> tuple[bytes, str]:
    """Return the authority's response for `text`, and its time. Only a hash of `text` is sent.

    The signature is not checked here: whose to trust is for the verifier to say.
    """
    from http.client import HTTPException  # slow to import, like the rest
    from urllib.request import Request, urlopen

    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, decode_timestamp_response

    query = TimestampRequestBuilder(text, HashAlgorithm.SHA256).build()
    headers = {"Content-Type": "application/timestamp-query"}
    try:
        with urlopen(Request(url, query.as_bytes(), headers), timeout=_SECONDS) as reply:
            token: bytes = reply.read(MAX_TOKEN_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        raise _no_timestamp(url, str(getattr(error, "reason", error))) from None
    try:
        response = decode_timestamp_response(sort_certificates(token))
        if response.status != 0:
            raise _no_timestamp(url, f"it refused, with status {response.status}")
        info = response.tst_info
        if (info.message_imprint.message, info.nonce) != (sha256(text).digest(), query.nonce):
            raise _no_timestamp(url, "its answer is for another request")
        return token, _spelt(info.gen_time)
    except ValueError:
        raise _no_timestamp(url, "its answer is not an RFC 3161 response") from None


def parse_roots(pem: bytes | str) -> list[Certificate]:
    _need_extra()
    from cryptography import x509  # slow to import

    try:
        return x509.load_pem_x509_certificates(pem.encode() if isinstance(pem, str) else pem)
    except ValueError, x509.InvalidVersion:
        raise InvalidRequestError("tsa roots: expected one or more PEM certificates") from None


def check_timestamp(token: bytes, text: bytes, roots: list[Certificate]) -> str:
    """Return the time at which an authority under one of `roots` saw `text`."""
    from cryptography import x509
    from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

    faults = (ValueError, VerificationError, x509.InvalidVersion, x509.DuplicateExtension)
    try:
        response = decode_timestamp_response(sort_certificates(token))
        VerifierBuilder(roots=roots).build().verify(response, sha256(text).digest())
        return _spelt(response.tst_info.gen_time)
    except faults as error:
        message = f"a timestamp does not verify: {str(error)[:200]}"
        raise InvalidEntryError(message, reason="bad_timestamp") from None


def _spelt(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _no_timestamp(url: str, why: str) -> StoreUnavailableError:
    message = f"no timestamp from {urlsplit(url).netloc}: {why}"
    return StoreUnavailableError(message, reason="tsa_unavailable")


def _need_extra() -> None:
    if find_spec("rfc3161_client") is None:
        raise InvalidRequestError("timestamps need the extra `tsa`: pip install rfc3161-client")
