"""A draft on its way to the store."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2s
from itertools import count
from typing import Any

from tenbri._format.values import Json, format_id, parse_principal
from tenbri.errors import InvalidEntryError, InvalidRequestError

from .pending import Pending

FILLED_BY_WRITER = frozenset(("v", "stream", "seq", "prev", "signer", "sig"))

_SEED, _DRAWN = os.urandom(32), count()


@dataclass(slots=True)
class Write:
    draft: Json
    pending: Pending[Json]
    deadline: float
    """Monotonic. If the store has not been reached by then, the write fails unsent."""
    own_id: bool = False
    """The caller chose the id, so the draft may be stored already."""
    waits_until: float = 0.0
    """Monotonic. Until then it starts no commit, but joins any that other work starts."""
    blob: bytes | None = None
    found: dict[str, tuple[bytes | None, int]] | None = None
    """For each id or approval hash that was searched for: its line, and the last seq searched."""


def new_id() -> str:
    """Return a fresh entry id. A draft that carries its own `id` can be retried safely."""
    # Not urandom each time, which gives up the GIL and sets the writer and the caller trading it.
    # The pid tells forks apart, and the nanosecond the clones of a machine's snapshot.
    now = time.time_ns()
    unique = b"%b %d %d %d" % (_SEED, os.getpid(), now, next(_DRAWN))
    return format_id(now // 1_000_000, blake2s(unique, digest_size=16).digest())


def new_write(draft: Json, timeout: float) -> Write:
    own_id = "id" in draft
    if not own_id:
        draft["id"] = new_id()
    return Write(draft, Pending(draft["id"]), time.monotonic() + timeout, own_id)


def parse_draft(fields: Mapping[str, Any], durability: str) -> Json:
    """Return a copy of `fields` with short forms spelt out and defaults filled in."""
    if not isinstance(fields, Mapping):
        raise InvalidRequestError(f"a draft is a dict, not {type(fields).__name__}")
    draft = {name: value for name, value in fields.items() if value is not None}
    if not FILLED_BY_WRITER.isdisjoint(draft):
        raise InvalidEntryError(
            f"`{min(FILLED_BY_WRITER & set(draft))}` is filled in by the writer"
        )
    for name in ("id", "ts", "intent"):
        if not isinstance(draft.get(name, ""), str):
            raise InvalidEntryError(f"`{name}` is a string")
    kind = draft.get("kind")
    if kind == "key":
        message = "key entries are the writer's own: rotate or revoke a key instead"
        raise InvalidEntryError(message, reason="signer_not_allowed")
    if kind == "decision":
        draft.setdefault("source", "sdk")
        if draft.get("phase") == "intent":
            draft.setdefault("durability", durability)
    if isinstance(draft.get("principal"), str):
        draft["principal"] = parse_principal(draft["principal"])
    action = draft.get("action")
    if isinstance(action, str):
        action = draft["action"] = {"type": action}
    if isinstance(action, dict):
        if None in action.values():
            draft["action"] = {name: value for name, value in action.items() if value is not None}
        if kind != "note" and str(action.get("type")).startswith("tenbri."):
            raise InvalidEntryError("action types that begin `tenbri.` are kept for notes")
    return draft
