"""The forms that the CLI may have given an input between the transcript and its hooks. Pure.

The stream has only a digest, so "the same but for normalising" means trying each form.
"""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from tenbri._format.patterns import RENAMED
from tenbri._format.values import Json

# The built-in tools whose normalising is known, and their arguments: text, then the others.
_ARGUMENTS = {
    "Agent": ("description prompt subagent_type model effort isolation", "run_in_background"),
    "Bash": ("command description", "timeout run_in_background dangerouslyDisableSandbox"),
    "Edit": ("file_path old_string new_string", "replace_all"),
    "Glob": ("pattern path", ""),
    "Grep": (
        "pattern path glob type output_mode",
        "-A -B -C -i -n -o context head_limit offset multiline",
    ),
    "NotebookEdit": ("notebook_path cell_id new_source cell_type edit_mode", ""),
    "Read": ("file_path pages", "offset limit"),
    "WebFetch": ("url prompt", ""),
    "WebSearch": ("query", "allowed_domains blocked_domains"),
    "Write": ("file_path content", ""),
}
_PATHS = ("file_path", "notebook_path")
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")


def present_name(tool: str) -> str:
    return RENAMED.get(tool, tool)


def spellings(
    tool: str, tool_input: Any, folders: Iterable[str], targets: Iterable[str]
) -> tuple[list[Any], bool]:
    """Return the forms of `tool_input`, and whether there can be no others.

    `folders` are the working directories that it may have had. `targets` are what the stream
    shows for the call, and serve only to learn where `~` was.
    """
    if tool.startswith("mcp__") or not isinstance(tool_input, dict):
        return [tool_input], True
    if (known := _ARGUMENTS.get(present_name(tool))) is None:
        return [tool_input], False
    texts, others = known[0].split(), known[1].split()
    typed: Json = {name: tool_input[name] for name in texts if name in tool_input}
    typed |= {name: _coerced(tool_input[name]) for name in others if name in tool_input}
    is_certain = len(typed) == len(tool_input)  # any other may be an alias
    if tool == "Edit":
        typed.setdefault("replace_all", False)
    forms = [tool_input] if typed == tool_input else [tool_input, typed]
    if present_name(tool) == "Agent" and "run_in_background" in typed:  # a terminal drops it
        forms.append({name: typed[name] for name in typed if name != "run_in_background"})
    for name in _PATHS:
        if isinstance(path := typed.get(name), str):
            paths = set(_resolved(path.strip(), folders, targets))
            # A target has had its links followed, so it may not show `~` as the CLI spelt it.
            is_certain &= bool(paths) and not path.strip().startswith("~")
            paths |= {unicodedata.normalize("NFC", each) for each in paths}
            forms += [{**typed, name: each} for each in paths - {path}]
    return forms, is_certain


def _coerced(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if _NUMBER.fullmatch(text := value.strip()):
        return float(text)
    return {"true": True, "false": False}.get(text, value)


def _resolved(path: str, folders: Iterable[str], targets: Iterable[str]) -> Iterator[str]:
    if path.startswith("~/"):
        if not (rest := posixpath.normpath(path[2:])).startswith(".."):
            yield from (target for target in targets if target.endswith("/" + rest))
        return
    for folder in ["/"] if path.startswith("/") else folders:
        whole = "/" + posixpath.normpath(f"{folder}/{path}").lstrip("/")
        yield from [whole, whole + "/"] if path.endswith("/") else [whole]
