"""Hiding the parts of a URL's path that look like secrets. Pure.

A target is plain text and survives erasure, so a doubtful id is hidden too.
"""

import re
from urllib.parse import unquote

MASK = "<masked>"
"""A parsed URL spells `<` as `%3C`, so no path can pass itself off as masked."""

_KNOWN = re.compile(
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|(?=[0-9]{0,15}[a-fA-F])[0-9a-fA-F]{16}|[0-9]{24}|[A-Z]{24}|[a-z]{28}"
    r"|(?<![A-Za-z0-9])(?:(?:[sr]k_(?:live|test)_|sk-(?:ant|proj)-|whsec_|gh[pousr]_|github_pat_"
    r"|glpat-|xox[a-z]-|AKIA|ASIA|AIza|eyJ)[\w-]{8})"
)
_RUN = re.compile(r"[A-Za-z0-9_+=-]{16,}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{20,}")
_SWITCH = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9]|[A-Z][a-z])|[0-9](?=[A-Za-z])")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")
_ANNOUNCES = re.compile(r"hook|token|secret|passw|(?<![a-z])(?:api)?key(?![a-z])", re.IGNORECASE)


def mask_path(host: str, path: str) -> str:
    """Return `path` with `MASK` in place of each segment that may be a secret."""
    is_announced = _ANNOUNCES.search(host) is not None
    segments = []
    for segment in path.split("/"):
        text = unquote(segment)
        # A webhook's token can be short.
        is_announced |= "=" in text and _ANNOUNCES.search(text) is not None
        is_secret = _is_random(text) or (is_announced and _is_code(text))
        segments.append(MASK if is_secret else segment)
        is_announced |= _ANNOUNCES.search(text) is not None
    return "/".join(segments)


def _is_random(text: str) -> bool:
    """Words seldom switch between capitals, small letters and digits. Random text often does."""
    return (
        _KNOWN.search(text) is not None
        or any(len(_SWITCH.findall(run)) * 4 >= len(run) for run in _RUN.findall(text))
        or any(_is_wordless(run) for run in _UNBROKEN.findall(text))
    )


def _is_wordless(run: str) -> bool:
    if run.isdigit():
        return False
    is_one_case = not run.isalpha() and (run.islower() or run.isupper())
    return is_one_case or sum(map(len, _WORD.findall(run))) * 4 < len(run) * 3


def _is_code(text: str) -> bool:
    return len(text) >= 6 and _SWITCH.search(text) is not None
