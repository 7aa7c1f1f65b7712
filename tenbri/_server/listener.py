"""The socket that the signer listens on."""

import os
import re
import socket
import ssl
import stat
from contextlib import closing, suppress
from typing import NamedTuple

from tenbri._stores.signer_address import is_loopback
from tenbri.errors import InvalidRequestError

_BACKLOG = 2048


class Listener(NamedTuple):
    socket: socket.socket
    url: str
    """A stream's URL is this, a slash and its name."""
    certificate: str | None = None
    private_key: str | None = None

    def close(self) -> None:
        self.socket.close()
        if self.url.startswith("unix://"):
            _remove_if_dead(self.url.removeprefix("unix://"))


def listen(address: str, certificate: str | None, private_key: str | None) -> Listener:
    """Bind `HOST:PORT` or `unix:PATH`. Anything but loopback needs a certificate."""
    if private_key and not certificate:
        raise InvalidRequestError("--tls-key needs --tls-cert")
    try:
        if address.startswith(("unix:", "/", "./")):
            if certificate:
                raise InvalidRequestError("a Unix socket takes no --tls-cert")
            return _unix(os.path.abspath(re.sub(r"^unix:(//(?=/))?", "", address)))
        spelt = re.fullmatch(r"(?:\[(.+)\]|([^:/]+)):([0-9]{1,5})", address)
        if spelt is None or int(spelt[3]) > 65535:
            raise InvalidRequestError("--listen: expected HOST:PORT, [IPV6]:PORT or unix:PATH")
        return _tcp(spelt[1] or spelt[2], int(spelt[3]), certificate, private_key)
    except (OSError, UnicodeError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", 0) or 0) > 0 else error
        raise InvalidRequestError(f"cannot listen on {address}: {cause}") from None


def _tcp(host: str, port: int, certificate: str | None, private_key: str | None) -> Listener:
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, private_key, "")
        except OSError as error:
            raise InvalidRequestError(
                "--tls-cert and --tls-key: expected a PEM certificate and its key, "
                f"with no passphrase: {error.strerror}"
            ) from None
    elif not is_loopback(host):
        raise InvalidRequestError(
            f"plain HTTP on {host} would show tokens and the tools' inputs to the network: "
            "give --tls-cert and --tls-key, or listen on 127.0.0.1 or unix:PATH"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # each connection inherits it
    where = f"{f'[{host}]' if ':' in host else host}:{bound.getsockname()[1]}"
    return Listener(bound, f"http{'s' * bool(certificate)}://{where}", certificate, private_key)


def _unix(path: str) -> Listener:
    _remove_if_dead(path)
    bound = socket.socket(socket.AF_UNIX)
    try:
        bound.bind(path)
        os.chmod(path, 0o666)  # agents run as other users, and tokens say what each may do
        bound.listen(_BACKLOG)
    except OSError:
        bound.close()
        raise
    return Listener(bound, f"unix://{path}")


def _remove_if_dead(path: str) -> None:
    with suppress(FileNotFoundError), closing(socket.socket(socket.AF_UNIX)) as probe:
        if stat.S_ISSOCK(os.lstat(path).st_mode):
            try:
                probe.connect(path)
            except ConnectionRefusedError:
                os.unlink(path)
