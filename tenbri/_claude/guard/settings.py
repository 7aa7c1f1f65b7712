"""The permission rules with which Claude Code itself guards a place.

A hook can only refuse a whole call. These rules also make a search leave the place out, and the
sandbox turns them into mounts that stop scripts.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .places import Place, spellings


def deny_rules(places: Iterable[Place]) -> list[str]:
    return [
        f"{tool}({_pattern(path)}{below})"
        for place in places
        for path in spellings(place)
        for tool in (("Read", "Edit") if place.secret else ("Edit",))
        for below in ("", "/**")
    ]


def with_rules(settings: Mapping[str, Any], rules: Sequence[str]) -> dict[str, Any]:
    """Return a copy of `settings` that denies `rules` too."""
    permissions = settings.get("permissions") or {}
    theirs = permissions.get("deny") or []
    deny = [*theirs, *(rule for rule in rules if rule not in theirs)]
    return {**settings, "permissions": {**permissions, "deny": deny}}


def _pattern(path: str) -> str:
    # An absolute path starts with two slashes. With one, the rule silently matches nothing.
    pattern = "/" + re.sub(r"[\\*\[\]]", r"\\\g<0>", path)
    return re.sub(r"[\\()]", r"\\\g<0>", pattern)  # again, for the "Tool(...)" around it
