"""The file of `--pins`, and the locations that it names."""

import os
from collections.abc import Mapping
from pathlib import PurePath

from tenbri._config import Config
from tenbri._format.values import parse_pin
from tenbri.errors import InvalidRequestError

from .saved import read_text

_MAX_PINS_BYTES = 1 << 24


def read_pins(path: str, config: Config) -> tuple[list[str], dict[str, str]]:
    """Return the pins without a location, and the others by location."""
    listed, placed = [], {}
    for number, line in enumerate(read_text(path, _MAX_PINS_BYTES).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            *location, text = line.strip().rsplit(None, 1)
            try:
                pin = parse_pin(text)
            except InvalidRequestError:
                problem = "expected [LOCATION] sha256:<64 hex digits>"
                raise InvalidRequestError(f"{path}, line {number}: {problem}") from None
            if not location:
                listed.append(pin)
            elif location[0].startswith("file://"):
                placed[config.open_store(location[0]).url] = pin
            elif "://" in location[0]:
                placed[location[0].rstrip("/")] = pin
            else:
                placed[os.path.abspath(os.path.join(os.path.dirname(path), location[0]))] = pin
    if not listed and not placed:
        raise InvalidRequestError(f"{path} holds no pins")
    return listed, placed


def respelt(pins: Mapping[str, str], root: str) -> dict[str, str]:
    """Add the name under `root` of each location that reaches `root` through other links.

    Links below it are not resolved: one could stand in for a stream that was deleted.
    """
    real, found = os.path.realpath(root), {}
    for url, pin in pins.items():
        if os.path.isabs(url) and os.path.isabs(root):
            for folder in (PurePath(url), *PurePath(url).parents):
                if os.path.realpath(folder) == real:
                    found[str(root / PurePath(url).relative_to(folder))] = pin
    return found | dict(pins)
