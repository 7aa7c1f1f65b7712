"""The targets of Claude Code's built-in file and web tools."""

import os
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from tenbri._calls.describe import MAX_TARGET, working_directory

from .masking import mask_path

_PATHS = {
    "Edit": "file_path",
    "Glob": "path",
    "Grep": "path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
    "Read": "file_path",
    "Write": "file_path",
}
_WILDCARD = re.compile(r"[*?[{]")
_LONGEST_PATH = 4096


def default_describe(tool: str, tool_input: Any) -> dict[str, Any] | None:
    """Return `{"target": ...}` for a built-in file or web tool, and None for any other.

    A URL loses its user, password, query and fragment, and what looks secret in its path.
    """
    if not isinstance(tool_input, Mapping):
        return None
    if tool == "WebFetch":
        target = _url(tool_input.get("url"))
    else:
        target = _file(tool, tool_input) if tool in _PATHS else None
    return {"target": target} if target else None


def _url(text: object) -> str | None:
    """Parse it as the CLI does, by the WHATWG standard."""
    if not isinstance(text, str):
        return None
    from ada_url import URL  # only an agent that fetches needs it

    try:
        url = URL(text.encode(errors="replace").decode())
    except ValueError:
        return None
    if not url.host:
        return None
    return f"{url.protocol}//{url.host}{mask_path(url.host, url.pathname[: 2 * MAX_TARGET])}"


def _file(tool: str, tool_input: Mapping[str, Any]) -> str | None:
    """The CLI trims a path and drops each `..` as text. Then the system follows links."""
    path, pattern = tool_input.get(_PATHS[tool]), tool_input.get("pattern")
    folder = working_directory.get()
    if tool == "Glob" and isinstance(pattern, str) and pattern.startswith("/"):
        path = posixpath.dirname(_WILDCARD.split(pattern, maxsplit=1)[0])  # `path` is ignored
    elif tool in ("Glob", "Grep") and not path:
        path = folder
    if not isinstance(path, str) or not (path := path.strip()):
        return None
    if path == "~" or path.startswith("~/"):
        return path  # the CLI's home need not be ours
    path = posixpath.normpath(re.sub("^/+", "/", posixpath.join(folder or "", path)))
    # Without that folder, the CLI is on another machine, whose links we cannot see.
    if folder is None or len(path) > _LONGEST_PATH or not os.path.isdir(folder):
        return path
    try:
        return os.path.realpath(path)
    except OSError, ValueError:  # no file has such a name
        return path
