"""From what the user names to a store, or to the streams that a folder holds."""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from tenbri._format import names
from tenbri.errors import InvalidRequestError

from .abilities import folders
from .bucket import BucketStore
from .disk import DiskStore
from .protocol import Store
from .signer import SignerStore

Location = str | os.PathLike[str] | Store

FLEET_DEPTH = 4

_UNFIT_FOR_PINS = re.compile(r"[\x00-\x1f\ud800-\udfff]|\s\Z")  # a pin is one line of text


def open_store(location: Location, settings: Mapping[str, str] | None = None) -> Store:
    """Return the store at `location`. `settings` are a `BucketStore`'s options."""
    store = _store_at(location, settings)
    if _UNFIT_FOR_PINS.search(store.url):
        raise InvalidRequestError(
            f"{store.url!r} is not a stream's location: "
            "it ends with a space, or has a control character or bytes that are not UTF-8"
        )
    return store


def names_signer(location: str) -> bool:
    return location.startswith(("https://", "http://", "unix://"))


def _store_at(location: Location, settings: Mapping[str, str] | None) -> Store:
    if not isinstance(location, (str, os.PathLike)):
        if not isinstance(location, (SignerStore, Store)):  # its members would ask the signer
            kind = type(location).__name__
            raise InvalidRequestError(f"a stream is a path, a URL or a Store, not {kind}")
        return location
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if not text.strip():
        raise InvalidRequestError(f"{text!r} is not a stream's location")
    if not is_url:
        return DiskStore(os.path.expanduser(text))
    if scheme in ("s3", "r2"):
        return BucketStore(text, **(settings or {}))
    if names_signer(text):
        return SignerStore(text)
    if scheme == "file" and urlsplit(text).netloc in ("", "localhost"):
        from urllib.request import url2pathname  # slow to import

        return DiskStore(url2pathname(urlsplit(text).path))
    raise InvalidRequestError(
        f"cannot store a stream at this {scheme}:// URL: "
        "use a directory, file:///path, s3://bucket/prefix, r2://bucket/prefix "
        "or a signer's https://host/name"
    )


def holds_stream(store: Store) -> bool:
    """Say whether `store` holds a stream, or the remains of one."""
    return store.read(names.HEAD, 0, 1) is not None or any(
        names.number(name) for name in store.list(names.BATCHES)
    )


def find_streams(store: Store, depth: int = FLEET_DEPTH) -> Iterator[Store]:
    """Give `store` if it is a stream, and otherwise the streams in the folders below it."""
    if holds_stream(store):
        yield store
    elif depth:
        for folder in folders(store):
            yield from find_streams(folder, depth - 1)
