"""Keys that are handed to an auditor. They are derived from data keys, and sign nothing."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from tenbri._format import secrecy
from tenbri._format.values import StreamId
from tenbri._handle import Handle
from tenbri.errors import InvalidRequestError, NotFoundError

MAX_EXPORT_BYTES = 1 << 28

_Key = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Export(Struct, omit_defaults=True):
    """The keys of one subject, one for each epoch. A file holds one of these, or a list."""

    v: Literal[1]
    stream: StreamId
    subject: str | None
    created: str
    """When its first epoch began, which tells the keys before an erasure from those after it."""
    digest_keys: list[_Key]
    rotated: list[str] = []
    """When each later epoch began."""
    body_keys: list[_Key] = []
    placed: str = ""
    """When a subject's key came into the keys directory that it was exported from."""

    @property
    def begun(self) -> list[str]:
        """When each epoch began, or "" where the file does not say."""
        return [self.created, *self.rotated, *[""] * len(self.digest_keys)][: len(self.digest_keys)]


def export_key(handle: Handle, subject: str | None, *, bodies: bool) -> str:
    handle.data_keys.check_held()
    return _encode(_export(handle, subject, epochs_begun(handle).get(subject, []), bodies))


def export_all_keys(handle: Handle, *, bodies: bool) -> str:
    handle.data_keys.check_held()
    subjects = epochs_begun(handle).items()
    return _encode([_export(handle, subject, begun, bodies) for subject, begun in subjects])


def epochs_begun(handle: Handle) -> dict[str | None, list[str]]:
    """Return, by subject, when each epoch in the keys directory began."""
    begun: dict[str | None, list[str]] = {}
    for key in sorted(handle.data_keys.describe(), key=lambda key: key["epoch"] or 0):
        begun.setdefault(key["subject"], []).append(key["created"] or "")
    return begun


def parse_exports(exported: Sequence[bytes | str], stream: str) -> dict[str | None, list[Export]]:
    """Return the keys in these files, by subject. They must all be of `stream`."""
    exports: dict[str | None, list[Export]] = {}
    for found in read_exports(exported):
        if found.stream != stream:
            raise InvalidRequestError(f"the digest key is of stream {found.stream}, not {stream}")
        exports.setdefault(found.subject, []).append(found)
    return exports


def read_exports(exported: Sequence[bytes | str]) -> list[Export]:
    exports: list[Export] = []
    for text in [exported] if isinstance(exported, (bytes, str)) else exported:
        try:
            found = msgspec.json.decode(text, type=Export | list[Export])
        except ValueError, TypeError, RecursionError:
            message = "not a digest key or a body key, as `tenbri keys export` writes them"
            raise InvalidRequestError(message) from None
        exports += found if isinstance(found, list) else [found]
    return exports


def keys_in(exports: Iterable[Export]) -> list[bytes]:
    """Return each digest key once: a subject may have been exported twice."""
    return [bytes.fromhex(key) for key in {key for each in exports for key in each.digest_keys}]


def no_key(subject: str | None) -> NotFoundError:
    return NotFoundError(f"{whose(subject)} has no key here: it was never used, or was erased")


def whose(subject: str | None) -> str:
    return "the tenant" if subject is None else f"subject {subject!r}"


def _export(handle: Handle, subject: str | None, begun: list[str], bodies: bool) -> Export:
    if not (keys := handle.data_keys.epochs(subject)):
        raise no_key(subject)
    created, *rotated = begun or [""]
    digest_keys = [secrecy.digest_key(key).hex() for key in keys]
    body_keys = [secrecy.body_key(key).hex() for key in keys if bodies]
    placed = "" if subject is None else handle.data_keys.placed(subject)
    return Export(1, handle.id, subject, created, digest_keys, rotated, body_keys, placed)


def _encode(exports: Export | list[Export]) -> str:
    return json.dumps(msgspec.to_builtins(exports), indent=2) + "\n"
