"""What our writers keep in an entry's `ext`. It is free, so anything may be found in its place."""

import re
from typing import Any, NamedTuple

from .values import Json

UNRECORDED = "tenbri.unrecorded"

_NOTHING: Json = {}
_CALLS = re.compile(r"calls:([1-9][0-9]{0,14})")


class Facts(NamedTuple):
    """The context and the recorded arguments of an intent or a note."""

    context: dict[str, str]
    arguments: dict[str, str]

    @classmethod
    def of(cls, ext: Json | None) -> Facts:
        ours = namespace(ext, "tenbri")
        return cls(texts(ours.get("context")), texts(ours.get("arguments")))

    def get(self, name: str) -> str | None:
        """Context comes first: a model writes the arguments, and must not overrule the program."""
        source, bare = split_name(name)
        if source is not None:
            return (self.context if source == "context" else self.arguments).get(bare)
        return self.context.get(name, self.arguments.get(name))


def split_name(name: str) -> tuple[str | None, str]:
    """Return `context`, `arguments` or None, and the rest of a name such as `arguments.reason`."""
    source, dot, bare = name.partition(".")
    return (source, bare) if dot and source in Facts._fields else (None, name)


def namespace(ext: Json | None, name: str) -> Json:
    found = ext.get(name) if ext else None
    return found if type(found) is dict else _NOTHING


def own(ext: Json | None) -> Json:
    """Return `ext.claude` and `ext.tenbri` as one: a decision has only the second."""
    if not ext:
        return _NOTHING
    claude, ours = ext.get("claude"), ext.get("tenbri")
    if type(ours) is not dict:
        return claude if type(claude) is dict else _NOTHING
    return ours | claude if type(claude) is dict else ours


def text_or_none(value: Any) -> str | None:
    return value if type(value) is str else None


def unrecorded(kind: str, action: str | None, target: str | None) -> int:
    """Return how many calls ran unrecorded, if this is the note that says so, and otherwise 0."""
    if kind != "note" or action != UNRECORDED:
        return 0
    return int(count[1]) if (count := _CALLS.fullmatch(target or "")) else 1


def unrecorded_in(entry: Json) -> int:
    action = entry.get("action") or _NOTHING
    return unrecorded(entry["kind"], action.get("type"), action.get("target"))


def texts(found: Any) -> dict[str, str]:
    """Return the members of `found` that are text."""
    if type(found) is not dict:
        return {}
    for value in found.values():
        if type(value) is not str:
            return {name: value for name, value in found.items() if type(value) is str}
    return found.copy()
