"""A stream behind a signer, as a store that can only be read. Readers check it like any other."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NoReturn
from urllib.parse import quote, urlencode

from tenbri._format.wire import MAX_READ_BYTES, About, Listing, is_passing
from tenbri.errors import NotFoundError, StoreRefusedError, StoreUnavailableError

from .abilities import Listed

_ANSWER_SECONDS = 30.0
_RETRY_SECONDS = 2.0


class SignerStore:
    """Without `token`, it takes that of `TENBRI_TOKEN` or `TENBRI_TOKEN_FILE`."""

    def __init__(self, url: str, token: str | None = None) -> None:
        from .signer_client import SignerClient  # http.client and ssl are slow to import

        self.client = SignerClient(url, token)
        self.url = self.client.url

    @cached_property
    def about(self) -> About:
        """What the signer says of the stream and of our token. None of it is verified."""
        return _retried(partial(self.client.ask, "", About, timeout=10))

    @property
    def durability(self) -> str:
        return self.about.durability

    @property
    def grows(self) -> bool:
        return self.about.appends

    def read(self, name: str, start: int, size: int) -> bytes | None:
        pieces: list[bytes] = []
        while True:
            wanted = min(size, MAX_READ_BYTES)
            path = f"/objects/{quote(name)}?start={start}&size={wanted}"
            try:
                pieces.append(_retried(partial(self.client.request, path, None, _ANSWER_SECONDS)))
            except NotFoundError as error:
                if error.reason != "no_object":
                    raise
                return None
            start, size = start + wanted, size - wanted
            if len(pieces[-1]) > wanted:
                raise StoreUnavailableError(f"{self.url} sent more than it was asked for")
            if len(pieces[-1]) < wanted or not size:
                return b"".join(pieces)

    def list(self, folder: str, after: str = "") -> Iterator[str]:
        return (listed.name for listed in self.list_tagged(folder, after))

    def list_tagged(self, folder: str, after: str = "") -> Iterator[Listed]:
        while True:
            path = "/objects?" + urlencode({"folder": folder, "after": after})
            page = _retried(partial(self.client.ask, path, Listing, timeout=_ANSWER_SECONDS))
            if len(page.tags) == len(page.names):
                pairs = zip(page.names, page.tags, strict=True)
                yield from (Listed(name, tag.size, tag.etag) for name, tag in pairs)
            else:
                yield from (Listed(name, None, "") for name in page.names)
            if not page.more:
                return
            if not page.names or page.names[-1] <= after:
                raise StoreUnavailableError(f"{self.url} lists its objects out of order")
            after = page.names[-1]

    def create(self, name: str, data: bytes) -> bool:
        self._refuse()

    def replace(self, name: str, old: bytes, new: bytes) -> bool:
        self._refuse()

    def ask_for_checkpoint(self) -> None:
        """Have the signer move HEAD to the stream's end, and store a checkpoint of it."""
        _retried(partial(self.client.request, "/checkpoint", b"", _ANSWER_SECONDS))

    def _refuse(self) -> NoReturn:
        raise StoreRefusedError(f"only the signer writes the objects of {self.url}")


def _retried[T](request: Callable[[], T]) -> T:
    """Wait out a signer that is starting, restarting or busy."""
    deadline = time.monotonic() + _RETRY_SECONDS
    while True:
        try:
            return request()
        except StoreUnavailableError as error:
            if not is_passing(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.1)
