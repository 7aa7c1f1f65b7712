"""Which tools a `tools=` option selects. Recording and crosscheck must agree on it."""

import re
from collections.abc import Callable, Iterable, Iterator

from tenbri._format.patterns import NameTable, check_key
from tenbri.errors import InvalidRequestError

Tools = str | Iterable[str] | Callable[[str], object]

_RULE = re.compile(r"([^\s,(]+)(\(.*?\)(?=[\s,]|\Z))?", re.DOTALL)
# A permission rule for a path covers every tool that changes files, or that reads them.
_BY_PATH = {"Edit": ("Write", "MultiEdit", "NotebookEdit"), "Read": ("Glob", "Grep")}


def parse_tools(tools: Tools | None) -> Callable[[str], object]:
    """Return a test of a tool's full name. None selects every tool.

    Each name is a key of `_format/patterns.py`, or an item of the SDK's `allowed_tools`.
    """
    if tools is None:
        return lambda _: True
    if callable(tools):
        return tools
    names = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str) else [tools]
    if not all(isinstance(name, str) and name for name in names):
        raise InvalidRequestError("tools: expected tool names, or a function of the name")
    chosen = NameTable({key: True for name in names for key in _keys(name)})
    return lambda tool: chosen.find(tool) is not None


def _keys(name: str) -> Iterator[str]:
    """Yield the keys in one item. A rule such as `Bash(git *)` selects every call of its tool."""
    rules = _RULE.findall(name)
    try:
        # What is left between the rules is a bracket that nothing closes.
        if not rules or _RULE.sub("", name).strip(", \t\r\n"):
            check_key(name)
        for key, _ in rules:
            check_key(key)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"tools: {name!r}: {error}") from None
    yield name  # a declared name may have spaces in it
    for key, content in rules:
        yield key
        yield from _BY_PATH.get(key, ()) if content else ()
