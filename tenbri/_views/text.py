"""Text that a model may have written, made safe to look at."""

import json
import re
from collections.abc import Callable

import msgspec

_BEYOND_ASCII = re.compile(r"[^ -~]+")

_encode = msgspec.json.Encoder().encode


def visible(text: str) -> str:
    """Spell out controls, direction overrides and other characters that cannot be seen."""
    return text if text.isprintable() else _escaped(text, ascii)


def json_line(value: object) -> bytes:
    """Return `value` as JSON, with `\\u` escapes for the characters that `visible` spells out."""
    line = _encode(value)
    if line.isascii() and b"\x7f" not in line:
        return line + b"\n"
    return _escaped(line.decode(), json.dumps).encode() + b"\n"


def _escaped(text: str, quote: Callable[[str], str]) -> str:
    def escape(run: re.Match[str]) -> str:
        return "".join(c if c.isprintable() else quote(c)[1:-1] for c in run[0])

    return _BEYOND_ASCII.sub(escape, text)
