"""A stream's URL at a signer, and where its routes are. Pure."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from tenbri._format.wire import STREAM_NAME
from tenbri.errors import InvalidRequestError

_SHAPES = "https://HOST/NAME, http://127.0.0.1:PORT/NAME or unix:///path/to/socket/NAME"
_ROUTES = "/v1/streams/"


class SignerAddress(NamedTuple):
    scheme: str
    host: str
    port: int | None
    folder: str
    """What comes between the host and the name: a proxy's prefix, or the path of a socket."""
    name: str

    @classmethod
    def parse(cls, url: str) -> SignerAddress:
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            raise InvalidRequestError(f"a signer's URL is {_SHAPES}") from None
        folder, _, name = parts.path.rstrip("/").rpartition("/")
        address = cls(parts.scheme, parts.hostname or "", port, folder, name)
        # The URL is not quoted, because a token may have been put in it.
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InvalidRequestError(
                "a signer's URL has no user, password or query: put the token in TENBRI_TOKEN"
            )
        if parts.scheme == "unix":
            has_place = bool(folder and not parts.netloc)
        else:
            is_plain = re.fullmatch(r"[!-~]*", folder)
            has_place = bool(parts.scheme in ("http", "https") and address.host and is_plain)
        if not (has_place and re.fullmatch(STREAM_NAME, name)):
            raise InvalidRequestError(f"a signer's URL is {_SHAPES}")
        if parts.scheme == "http" and not is_loopback(address.host):
            raise InvalidRequestError(
                f"{address.url}: plain HTTP would show the token and the tools' inputs to the "
                "network, so it is only for loopback: use https://"
            )
        return address

    @classmethod
    def of_http_url(cls, http_url: str, socket: str | None) -> SignerAddress:
        """The reverse of `http_url` and `socket`."""
        start, _, name = http_url.rpartition(_ROUTES)
        return cls.parse(f"{start if socket is None else 'unix://' + socket}/{name}")

    @property
    def url(self) -> str:
        return f"{self._origin}{self.folder}/{self.name}"

    @property
    def socket(self) -> str | None:
        return self.folder if self.scheme == "unix" else None

    @property
    def path(self) -> str:
        """The path of the stream's routes in a request."""
        return f"{'' if self.socket else self.folder}{_ROUTES}{self.name}"

    @property
    def http_url(self) -> str:
        return ("http://localhost" if self.socket else self._origin) + self.path

    @property
    def _origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}{'' if self.port is None else f':{self.port}'}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
