"""Claude Code's settings files: where each is, and reading and writing them."""

import json
import os
import sys
from pathlib import Path

from tenbri import _files
from tenbri._format.canonical import MAX_DEPTH, is_deeper
from tenbri._format.values import Json
from tenbri.errors import InvalidRequestError

SCOPES = ("user", "project", "local", "managed")
"""Where two of them give one setting, the later wins."""
MANAGED_FILES = {
    "darwin": "/Library/Application Support/ClaudeCode/managed-settings.json",
    "linux": "/etc/claude-code/managed-settings.json",
    "win32": r"C:\Program Files\ClaudeCode\managed-settings.json",
}
_MAX_BYTES = 2 << 20


def file_of(scope: str) -> Path:
    """The project is the current folder."""
    if scope == "managed":
        return Path(MANAGED_FILES.get(sys.platform, MANAGED_FILES["linux"]))
    if scope == "user":
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")
    return Path.cwd() / ".claude" / f"settings{'.local' if scope == 'local' else ''}.json"


def read_all() -> list[tuple[str, Path, Json]]:
    """Return the scope, path and content of each file that exists, the weakest first."""
    files = {file_of(scope): scope for scope in SCOPES}
    drop_ins = file_of("managed").with_suffix(".d").glob("*.json")
    files |= dict.fromkeys(sorted(drop_ins), "managed")
    return [(scope, path, read(path)) for path, scope in files.items() if path.exists()]


def read(path: Path) -> Json:
    with _files.reporting(f"read {path}"):
        data = _files.read(str(path), 0, _MAX_BYTES + 1) or b""
    if len(data) > _MAX_BYTES:
        raise InvalidRequestError(f"{path}: longer than the limit of {_MAX_BYTES:,} bytes")
    try:
        settings = json.loads(data, parse_constant=_no_constant) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise InvalidRequestError(f"{path}: expected a JSON object")
    if is_deeper(settings, MAX_DEPTH):
        raise InvalidRequestError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels")
    return settings


def _no_constant(name: str) -> None:
    raise ValueError(f"it has {name}")


def write(path: Path, settings: Json) -> None:
    """Replace the file at once, keeping its mode and any symlink that leads to it."""
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    with _files.reporting(f"write {path}"):
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
        _files.replace(str(path), text.encode(errors="backslashreplace"), mode)
