"""What a stream keeps in `witnessed/`: each checkpoint that was submitted, and its cosignatures.

A submission is stored before it is sent. So whatever size a witness holds, an honest stream has
the checkpoint of that size, and a verifier with no keys can show it to the witness again.
"""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from tenbri._format.checkpoint import MAX_NOTE_BYTES, parse_checkpoint
from tenbri._format.cosignature import WitnessKey
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidEntryError

_FOLDER = "witnessed/"
_NAME = re.compile(r"witnessed/([0-9]{12,16})\.(?:json|([0-9a-f]{8})\.sig)")


class Submission(Struct, frozen=True):
    checkpoint: str
    """The note, signed by a session key and by the checkpoint key."""
    peaks: list[bytes]
    """The tree's right edge, from which the next consistency proof begins."""


def store_submission(store: Store, size: int, submission: Submission) -> None:
    store.create(_submission(size), msgspec.json.encode(submission) + b"\n")


def read_submission(store: Store, size: int) -> Submission | None:
    data = store.read(_submission(size), 0, MAX_NOTE_BYTES)
    try:
        return msgspec.json.decode(data or b"", type=Submission)
    except ValueError, RecursionError:
        return None


def store_cosignature(store: Store, size: int, key: WitnessKey, line: bytes) -> None:
    store.create(_cosignature(size, key.id.hex()), line)


def read_cosignature(store: Store, size: int, key_id: str) -> bytes:
    return store.read(_cosignature(size, key_id), 0, MAX_NOTE_BYTES) or b""


def list_submissions(store: Store, least: int = 0, most: int | None = None) -> dict[int, list[str]]:
    """Return the first `most` sizes from `least`, each with the ids of the keys that cosigned."""
    found: dict[int, list[str]] = {}
    for name in store.list(_FOLDER, f"{_FOLDER}{least:012d}"):
        if match := _NAME.fullmatch(name):
            size = int(match[1])
            if size not in found and len(found) == most:
                break
            found.setdefault(size, []).extend(filter(None, [match[2]]))
    return found


def with_cosignatures(store: Store, note: bytes) -> bytes:
    """Return `note` with the stored cosignatures of its size. Their verifier has the keys."""
    parsed = parse_checkpoint(note)
    submission = read_submission(store, parsed.size)
    if submission is not None and submission.checkpoint.startswith(parsed.text.decode()):
        for key_id in list_submissions(store, parsed.size, 1).get(parsed.size, ()):
            if (line := read_cosignature(store, parsed.size, key_id)) not in note:
                with suppress(InvalidEntryError):  # a damaged line must not spoil the note
                    parse_checkpoint(note + line)
                    note += line
    return note


def _submission(size: int) -> str:
    return f"{_FOLDER}{size:012d}.json"


def _cosignature(size: int, key_id: str) -> str:
    return f"{_FOLDER}{size:012d}.{key_id}.sig"
