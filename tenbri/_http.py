"""Posting to a service that the user named: a witness, or a webhook."""

from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tenbri.errors import InvalidRequestError, StoreUnavailableError

if TYPE_CHECKING:
    from urllib.request import OpenerDirector

_MAX_ANSWER_BYTES = 1 << 17


def parse_url(url: str) -> str:
    """Return `url` if a request can be sent to it. An error never quotes it: it may be secret."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_good = False
    if not is_good or "@" in parts.netloc or not all("!" <= letter <= "~" for letter in url):
        raise InvalidRequestError(
            "expected an http:// or https:// URL in ASCII, without a password or a space"
        )
    return url


def post(url: str, body: bytes, content_type: str, timeout: float) -> tuple[int, bytes]:
    """Return the answer's status and the start of its body, or raise `StoreUnavailableError`."""
    from http.client import HTTPException  # slow to import
    from urllib.request import Request

    request = Request(url, body, {"Content-Type": content_type, "User-Agent": "tenbri"})
    try:
        with _opener().open(request, timeout=timeout) as answer:
            return answer.status, answer.read(_MAX_ANSWER_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        why = getattr(error, "reason", error)
        raise StoreUnavailableError(f"no answer from {urlsplit(url).netloc}: {why}") from None


@cache
def _opener() -> OpenerDirector:
    """It follows no redirect: urllib would drop the body, and report the GET's success."""
    from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler

    opener = OpenerDirector()
    for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
        opener.add_handler(handler)
    return opener
