"""Which name or pattern stands for a tool, in `tools=`, `actions=` and `tenbri.toml`.

Claude Code calls an MCP tool `mcp__SERVER__TOOL`, and writes `_` for each character of either
part that is not a letter, a digit or `-`. A key may be that whole name or the tool's own, in
either spelling. `*` stands for any text, and `mcp__SERVER` for all the tools of a server.
"""

import re
from collections.abc import Mapping

from tenbri.errors import InvalidRequestError

_MCP = "mcp__"
_LONGEST_NAME = 256
# The CLI still accepts these older names, and lists `Task` among its tools.
RENAMED = {"Task": "Agent", "KillShell": "TaskStop", "KillBash": "TaskStop"}
_NOT_A_PATTERN = re.compile(r"[|?\[\]^$\\(),]|(?:^|__)\.\*")


def fits(pattern: str, text: str) -> bool:
    """Say whether `text` fits `pattern`, in which each `*` stands for any text at all.

    The leftmost place of each literal is always a right one, so nothing is tried twice.
    """
    first, *rest = pattern.split("*")
    if not rest:
        return text == first
    at, end = len(first), len(text) - len(rest[-1])
    if at > end or not text.startswith(first) or not text.endswith(rest[-1]):
        return False
    for literal in rest[:-1]:
        at = text.find(literal, at, end)
        if at < 0:
            return False
        at += len(literal)
    return True


def check_key(key: str) -> None:
    """Refuse a key that is meant as some other kind of pattern, and so would match nothing."""
    if not key.strip() or _NOT_A_PATTERN.search(key):
        raise InvalidRequestError("expected one name, in which only * is special")


def _is_pattern(key: str) -> bool:
    return "*" in key or _is_server(key)


class NameTable[T]:
    """Finds the most specific key for a name.

    1. A key without `*`: in the first of `layers` that has one, the whole name before its end.
    2. The pattern with the most fixed characters. Of equals, the one that was given first.
    """

    def __init__(self, *layers: Mapping[str, T]) -> None:
        self._exact: list[tuple[dict[str, tuple[str, T]], dict[str, tuple[str, T]]]] = []
        self._patterns: list[tuple[str, str, T]] = []
        for layer in layers:
            written: dict[str, tuple[str, T]] = {}
            for key, value in layer.items():
                key = key.strip()
                if _is_pattern(key):
                    pattern = f"{key}__*" if _is_server(key) else key
                    self._patterns.append((pattern, _respell(pattern), value))
                else:
                    written[key] = key, value
            for old, new in RENAMED.items():
                if old in written:
                    written.setdefault(new, written[old])
            respelt = {_respell(key): found for key, found in written.items()}
            self._exact.append((written, respelt | written))
        self._patterns.sort(key=lambda item: item[0].count("*") - len(item[0]))

    def find(self, name: str) -> tuple[str | None, T] | None:
        """Return the key that names `name` (None if a pattern matched it) and the key's value."""
        is_mcp, names = name.startswith(_MCP), _names(name)
        for written, either in self._exact:
            keys = either if is_mcp else written
            for each in names:
                if each in keys:
                    return keys[each]
        for pattern, respelt, value in self._patterns:
            if any(fits(pattern, each) or (is_mcp and fits(respelt, each)) for each in names):
                return None, value
        return None


def _names(name: str) -> list[str]:
    """Return `name`, then what follows each `__`: a server or a tool may have `__` in its name."""
    start = max(len(name) - _LONGEST_NAME, len(_MCP) if name.startswith(_MCP) else 0)
    names = [name]
    while start := name.find("__", start) + 1:
        names.append(name[start + 1 :])
    return names


def _is_server(key: str) -> bool:
    return key.startswith(_MCP) and "*" not in key and "__" not in key[len(_MCP) :]


def _respell(key: str) -> str:
    # The CLI counts in UTF-16, where a character past U+FFFF is two.
    return re.sub(r"[^A-Za-z0-9_*-]", lambda found: "__" if found[0] > "\uffff" else "_", key)
