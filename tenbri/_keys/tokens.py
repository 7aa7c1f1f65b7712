"""The tokens of one stream. Each is a file that holds its rights and its hash, never the token.

The file is read at each use, so a revocation reaches every signer at once. It stays after that, so
a name in the stream always means one token.
"""

import hmac
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from tenbri import _files
from tenbri._format.values import format_time
from tenbri._format.wire import MAX_PASSES, Rights, pass_for
from tenbri.errors import InvalidRequestError, NotFoundError, StoreRefusedError

from .directory import PRIVATE_FILE, PRIVATE_FOLDER

NAME = r"[a-z0-9][a-z0-9.-]{0,63}"

_TOKEN = re.compile(rf"tnb_({NAME})_[0-9a-f]{{64}}")


class Token(Struct, frozen=True, omit_defaults=True):
    rights: Rights
    sha256: str
    created: str
    expires: str | None = None
    revoked: str | None = None

    @property
    def state(self) -> str:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= _now() else "active"


_decode = msgspec.json.Decoder(Token).decode


class Tokens:
    def __init__(self, stream_folder: str) -> None:
        self._folder = os.path.join(stream_folder, "tokens")

    def create(self, rights: Rights, expires: str | None) -> str:
        """Store a new token durably, and return it. It cannot be found again."""
        text = f"tnb_{rights.name}_{secrets.token_hex(32)}"
        token = Token(rights, sha256(text.encode()).hexdigest(), _now(), expires)
        with _files.reporting(f"save a token in {self._folder}"):
            with suppress(FileExistsError):
                _files.make_inner_directory(self._folder, PRIVATE_FOLDER)
            _files.sync_name(self._folder)
            if not _files.create(self._path(rights.name), _encode(token), PRIVATE_FILE):
                raise InvalidRequestError(
                    f"there is a token named {rights.name} already, and no name is used twice"
                )
        return text

    def revoke(self, name: str) -> None:
        if (token := self.find(name)) is None:
            raise NotFoundError("this stream has no token of that name: see `tenbri token list`")
        if token.revoked is None:
            revoked = msgspec.structs.replace(token, revoked=_now())
            with _files.reporting(f"revoke a token in {self._folder}"):
                _files.replace(self._path(name), _encode(revoked), PRIVATE_FILE)

    def find(self, name: str) -> Token | None:
        if not re.fullmatch(NAME, name):
            return None
        path = self._path(name)
        try:
            data = _files.read(path, 0, 1 << 20)
            return None if data is None else _decode(data)
        except OSError as error:
            raise StoreRefusedError(f"cannot read {path}: {error.strerror}") from error
        except msgspec.DecodeError:
            raise StoreRefusedError(f"the token file {path} is damaged") from None

    def recognise(self, text: str) -> Token | None:
        """Return the token that `text` is, whatever its state, or None."""
        spelt = _TOKEN.fullmatch(text)
        token = self.find(spelt[1]) if spelt else None
        if token and hmac.compare_digest(token.sha256, sha256(text.encode()).hexdigest()):
            return token
        return None

    def recognise_pass(self, passes: str) -> Token | None:
        """Return the token that one of `passes` was made from, whatever its state, or None."""
        for text in passes.split()[:MAX_PASSES]:
            token = self.find(name := text.partition(":")[0])
            if token and hmac.compare_digest(text.encode(), pass_for(name, token.sha256).encode()):
                return token
        return None

    def __iter__(self) -> Iterator[Token]:
        with _files.reporting(f"list {self._folder}"):
            files = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        found = (self.find(file.removesuffix(".json")) for file in files if file.endswith(".json"))
        return iter(sorted(filter(None, found), key=lambda token: token.created))

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}.json"


def _encode(token: Token) -> bytes:
    return msgspec.json.format(msgspec.json.encode(token)) + b"\n"


def _now() -> str:
    return format_time(time.time_ns() // 1_000_000)
