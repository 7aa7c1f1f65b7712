"""The signer's stamp on an entry, and the patterns by which a token names principals."""

from collections.abc import Iterable
from typing import Any

from .values import Json


def token_of(ext: Any) -> str | None:
    """Return the name of the token that wrote the entry with this `ext`, if a token did."""
    return _text(ext, "tenbri", "token")


def refuser_of(ext: Any) -> str | None:
    return _text(ext, "tenbri", "refused_by")


def intents_named(draft: Json) -> list[str]:
    """Return the ids of the intents that `draft` ends or approves."""
    ext = draft.get("ext")
    named = [draft.get("intent")]
    if draft.get("kind") == "approval":
        named += [_text(ext, "claude", "intent"), _text(ext, "tenbri", "intent")]
    return [name for name in named if isinstance(name, str)]


def is_among(principal: str, patterns: Iterable[str]) -> bool:
    """Say whether one of `patterns` matches. Only `*` is special, and it matches anything."""
    return any(principal == each or _matches(principal, each.split("*")) for each in patterns)


def _matches(text: str, parts: list[str]) -> bool:
    if len(parts) == 1 or not text.startswith(parts[0]):
        return False
    at = len(parts[0])
    for part in parts[1:-1]:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return text.endswith(parts[-1], at)


def _text(ext: Any, space: str, name: str) -> str | None:
    members = ext.get(space) if isinstance(ext, dict) else None
    value = members.get(name) if isinstance(members, dict) else None
    return value if isinstance(value, str) else None
